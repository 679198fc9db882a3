import ctypes
import inspect

import numpy as np
import pytest

import pumice as pm
from pumice import graphics as gfx
from pumice.runtime.drivers.vulkan import binding as vk
from pumice.runtime.drivers.vulkan import loader
from pumice.runtime.drivers.vulkan.adapters import usable
from pumice.runtime.drivers.vulkan.driver import VulkanDriver
from tests.runtime.vulkan.pretence import saying

V4 = pm.vec[pm.float32, 4]
TRIANGLE = np.array([[-1, -1, 0], [3, -1, 0], [-1, 3, 0]], np.float32)


@pm.struct
class Vertex:
    position: V4
    shade: pm.float32


@pm.struct
class Other:
    position: V4
    shade: pm.int32


@pm.struct
class Payload:
    value: pm.float32


def vertex():
    i = gfx.vertex_id()
    return Vertex((4 * (i & 1) - 1, 2 * (i & 2) - 1, 0.5, 1), i)


def white(_):
    return 1, 1, 1


def generate(scene):
    gfx.trace(scene, (0, 0, 1), (0, 0, -1), Payload())


def drawn(first=vertex, last=white, *args, **options):
    gfx.Pipeline(first, last, **options).draw(gfx.Framebuffer((4, 4)), 3)(*args)
    pm.device().synchronize()


def traced(first=generate, *stages, boxes=False):
    shape = gfx.Boxes([[[-1] * 3, [1] * 3]]) if boxes else gfx.Mesh(TRIANGLE)
    gfx.RayPipeline(first, *stages).over(1)(gfx.Scene(shape))


def as_fragment(function):
    drawn(last=function)


def as_geometry(function):
    drawn(geometry=gfx.Geometry(function, max_vertices=200))


def as_control(function):
    drawn(tessellation=gfx.Tessellation(function, lambda _: pm.vec(0, 0, 0, 1)))


def as_kernel(function):
    pm.kernel(function).over(1, device="cpu")()


def as_hit(function):
    traced(generate, function)


def as_any_hit(function):
    traced(generate, gfx.HitGroup(any_hit=function))


def as_miss(function):
    traced(generate, (), function)


def as_intersection(function):
    traced(generate, gfx.HitGroup(intersection=function), boxes=True)


MISTAKES = []


def mistake(use, code, words):
    """The function's line that says `# here` is the one to be blamed."""
    return lambda f: MISTAKES.append(pytest.param(f, use, code, words, id=f.__name__))


@mistake(as_fragment, "wrong-stage", "`graphics.vertex_id` has no meaning in a fragment stage")
def vertex_id_in_a_fragment(_):
    return gfx.vertex_id(), 0, 0  # here


@mistake(drawn, "wrong-stage", "use it in a fragment stage")
def discard_in_a_vertex():
    gfx.discard()  # here


@mistake(as_kernel, "wrong-stage", "no meaning in a kernel")
def built_in_in_a_kernel():
    gfx.frag_coord()  # here


@mistake(as_miss, "wrong-stage", "use it in an any-hit or closest-hit stage")
def distance_of_a_miss(_):
    return Payload(gfx.hit_distance())  # here


@mistake(drawn, "wrong-stage", "a draw has no launch")
def global_id_in_a_vertex():
    return pm.vec(pm.global_id(), 0, 0, 1)  # here


@mistake(as_fragment, "wrong-stage", "needs a block")
def warp_in_a_fragment(v):
    return pm.warp.sum(v.shade), 0, 0  # here


@mistake(traced, "launch-form", "axis 1 of a 1-D launch")
def axis_that_the_launch_lacks(scene):
    print(pm.global_id(1))  # here


@mistake(as_fragment, "interface", "shade: int32}, and the vertex stage gives")
def another_struct(v: Other):  # here
    return v.shade, 0, 0


@mistake(as_geometry, "interface", "shade: int32}, and the vertex stage gives")
def several_of_another_struct(corners: tuple[Other, ...]):  # here
    gfx.emit(corners[0])


@mistake(as_hit, "interface", "and the generation stage gives {value: float32}")
def another_payload(payload: Other):  # here
    return payload


@mistake(as_fragment, "attribute", "normal")
def field_that_is_not_handed_on(v):
    return v.normal  # here


@mistake(drawn, "interface", "shade: int32} here, and")
def two_kinds_of_vertex():
    if gfx.vertex_id():
        return Vertex()
    return Other()  # here


@mistake(drawn, "interface", "needs a field `position`")
def no_position():
    return Payload()  # here


@mistake(drawn, "shape", "takes 4 real numbers, not 3")
def short_position():
    return pm.vec(0, 0, 0)  # here


@mistake(as_fragment, "interface", "takes 1 colours, and this gives 0")
def path_with_no_colour(v):  # here
    if v.shade > 1:
        return 1, 1, 1


@mistake(as_fragment, "shape", "takes 3 or 4 real numbers, not 1")
def number_for_a_colour(v):
    return v.shade  # here


@mistake(as_fragment, "interface", "takes 1 colours, and this gives 2")
def two_colours_for_one(v):
    return v.position, (1, 1, 1)  # here


@mistake(as_fragment, "shape", "takes 3 or 4 real numbers, not a vector")
def vector_among_a_colours_numbers(v):
    return pm.vec(1, 1, 1), v.shade  # here


@mistake(as_fragment, "divergent-derivative", "this differs between fragments")
def derivative_after_a_return(v):
    if v.shade > 1:
        return 0, 0, 0
    return gfx.dx(v.shade), 0, 0  # here


@mistake(as_control, "interface", "needs a field `outer`")
def no_levels(corners):
    return corners[0]  # here


@mistake(as_geometry, "interface", "gives nothing")
def no_vertices(corners):  # here
    pass


@mistake(as_geometry, "too-large", "room for only 64")
def too_many_vertices(corners):
    gfx.emit(corners[0])  # here


@mistake(as_hit, "interface", "the payload must be a struct, not None")
def payload_not_returned(payload):  # here
    pass


@mistake(as_any_hit, "interface", "says whether the hit counts")
def no_verdict(payload):
    return payload  # here


@mistake(as_hit, "too-deep", "depth=2")
def nested_trace(payload, scene):
    return gfx.trace(scene, (0, 0, 0), (0, 0, 1), payload)  # here


@mistake(traced, "interface", "no miss stage 1")
def unknown_miss(scene):
    gfx.trace(scene, (0, 0, 0), (0, 0, 1), Payload(), miss=1)  # here


@mistake(as_hit, "interface", "no intersection stage reports")
def attributes_of_a_triangle(_):
    return gfx.attributes()  # here


@mistake(as_intersection, "interface", "is left out elsewhere")
def attributes_only_sometimes():
    gfx.report_hit(1.0)
    gfx.report_hit(2.0, Payload())  # here


@pytest.mark.parametrize(("function", "use", "code", "words"), MISTAKES)
def test_a_mistake_in_a_stage_is_reported_at_its_line(function, use, code, words):
    with pytest.raises(pm.CompileError) as caught:
        use(function)
    (found,), (lines, first) = caught.value.diagnostics, inspect.getsourcelines(function)
    assert (found.code, found.file) == (code, __file__)
    assert lines[max(found.line - first, 1)].endswith("# here\n")
    assert words in str(caught.value)


def test_a_derivative_may_stand_under_a_flat_condition():
    def fragment(v):
        return (gfx.dx(gfx.frag_coord().x), 0, 0) if v.shade >= 0 else (0, 0, 0)

    drawn(last=fragment, flat="shade")
    with pytest.raises(pm.CompileError, match="divergent-derivative"):
        drawn(last=fragment)


def from_array(places):
    i = gfx.vertex_id()
    return pm.vec(places[i, 0], places[i, 1], places[i, 2], 1)


@pytest.mark.parametrize(
    ("vertices", "index"),
    [(6, "[345]"), (np.int32([0, 1, 7]), 7), (np.int32([0, 1, -9]), 2**32 - 9)],
)
def test_a_vertex_past_the_array_is_a_fault_at_its_line(vertices, index):
    frame, pipeline = gfx.Framebuffer((4, 4)), gfx.Pipeline(from_array, white)
    pipeline.draw(frame, vertices)(TRIANGLE)
    with pytest.raises(pm.KernelError, match=rf"index \({index}, .\) is out of range") as caught:
        frame.color.numpy()
    assert caught.value.location.text.startswith("places[i")
    pipeline.draw(frame, 3)(TRIANGLE)
    assert frame.color.numpy().all()


def test_too_many_emitted_vertices_are_a_fault():
    def again(corners, count):
        for _ in range(count):
            gfx.emit(corners[0])

    drawn(vertex, white, 2, geometry=gfx.Geometry(again, "points", 2))
    with pytest.raises(pm.KernelError, match="more than `max_vertices`, which is 2"):
        drawn(vertex, white, 3, geometry=gfx.Geometry(again, "points", 2))


def sample_itself():
    frame = gfx.Framebuffer((1, 1))
    gfx.Pipeline(vertex, lambda _, image: gfx.sample(image, (0, 0))).draw(frame, 3)(frame.color)


def scribble(_, out):
    out[0] = 1
    return 0, 0, 0


def draw_with(*args, **keywords):
    gfx.Pipeline(vertex, white).draw(gfx.Framebuffer((1, 1)), *args, **keywords)()


def whole_numbers():
    return gfx.Texture(np.zeros((1, 1), np.int32))


REFUSED = {
    "`height` must be from 1 to": lambda: gfx.Framebuffer((0, 4)),
    "`width` must be from 1 to": lambda: gfx.Texture(np.zeros((4, 0, 4), np.uint8)),
    "not 1000000": lambda: gfx.Framebuffer((4, 1_000_000)),
    "needs one or a depth": lambda: gfx.Framebuffer((4, 4), None, False),
    "the framebuffer is": lambda: gfx.Framebuffer((4, 4), whole_numbers()),
    "cannot be a colour": lambda: gfx.Framebuffer((1, 1), gfx.Framebuffer((1, 1)).depth),
    "a depth is from 0 to 1": lambda: gfx.Framebuffer((1, 1)).clear(depth=2),
    "is no colour": lambda: gfx.Framebuffer((1, 1)).clear("red"),
    r"0\) is no colour": lambda: gfx.Framebuffer((1, 1)).clear(((0, 0, 0), 0, 0)),
    "`color` is an array": lambda: gfx.Framebuffer((1, 1), pm.zeros((1, 1, 4), pm.uint8)),
    "`array`, a Texture, makes no array": lambda: gfx.Texture(whole_numbers()),
    "`places` is a framebuffer": lambda: drawn(from_array, white, gfx.Framebuffer((1, 1))),
    "not float64": lambda: gfx.Texture(np.zeros((4, 4))),
    "up to 4 channels": lambda: gfx.Texture(np.zeros((4, 4, 5), np.uint8)),
    "the texture holds int32": lambda: whole_numbers().write(np.zeros((2, 1), np.int32)),
    "nothing can filter": lambda: gfx.Sampler(whole_numbers(), "linear"),
    "`wrap` is one of": lambda: gfx.Sampler(whole_numbers(), wrap="round"),
    "cannot turn int32": lambda: gfx.blit(gfx.Framebuffer((1, 1)), whole_numbers()),
    "`topology` is one of": lambda: gfx.Pipeline(vertex, white, topology="quads"),
    "a plain Python function": lambda: gfx.Pipeline(vertex, None),
    "`flat=` names `tint`": lambda: drawn(flat="tint"),
    "not int64: use `astype`": lambda: draw_with(np.arange(3)),
    "`vertices` must be from 0": lambda: draw_with(-3),
    "`places` is missing": lambda: drawn(from_array),
    "1 are given by position": lambda: drawn(vertex, white, 5),
    "must be a `pm.Array`": lambda: drawn(vertex, scribble, np.zeros(1)),
    "`out` is on cpu": lambda: drawn(vertex, scribble, pm.zeros(1, device="cpu")),
    "`array` is on cpu": lambda: gfx.Texture(pm.zeros((1, 1), pm.uint8, device="cpu")),
    "cpu can neither draw nor trace": lambda: gfx.Framebuffer((1, 1), device="cpu"),
    "is being drawn into": sample_itself,
    r"the shape \(n, 3\), not \(2, 3, 3\)": lambda: gfx.Mesh(np.zeros((2, 3, 3))),
    "must hold integers": lambda: gfx.Mesh(TRIANGLE, np.zeros((1, 3))),
    r"the shape \(3, 3\), not \(2, 3\)": lambda: gfx.Mesh(TRIANGLE).refit(TRIANGLE[:2]),
    "a bare shape": lambda: gfx.RayPipeline(generate).over(1)(gfx.Mesh(TRIANGLE)),
    "boxes, which need an intersection": lambda: traced(boxes=True),
    "takes no intersection": lambda: traced(generate, gfx.HitGroup(intersection=lambda: None)),
    "one for each shape": lambda: traced(generate, [gfx.HitGroup()] * 2),
    "past vulkan:0's limits": lambda: gfx.RayPipeline(lambda: None).over(2**20, 2**20)(),
    "a last axis of 6": lambda: gfx.closest_hits(gfx.Mesh(TRIANGLE), TRIANGLE),
}


@pytest.mark.parametrize("words", REFUSED)
def test_bad_input_is_refused_with_its_cause(words):
    with pytest.raises((TypeError, ValueError, pm.PumiceError), match=words):
        REFUSED[words]()


@pytest.fixture
def opened():
    """Opens a device of its own on an adapter."""
    made = []

    def open_device(adapter):
        made.append(pm.Device("vulkan:0", VulkanDriver(adapter)))
        return made[-1]

    yield open_device
    for device in made:
        device.close()


def test_a_device_without_ray_tracing_says_so_and_still_draws(opened):
    with opened(saying(usable(0), rayTracingPipeline=0)):
        with pytest.raises(pm.DeviceError, match="no ray tracing: it lacks rayTracingPipeline"):
            gfx.Mesh(TRIANGLE)
        drawn()


def test_nvidias_driver_is_not_asked_for_rays_on_a_gpu_that_cuda_hides(opened, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    hidden = opened(saying(usable(0), vendorID=0x10DE, deviceUUID=bytes(16)))
    with hidden, pytest.raises(pm.DeviceError, match="CUDA_VISIBLE_DEVICES hides"):
        gfx.Mesh(np.eye(3))


def test_a_device_without_a_stage_says_so(opened):
    lacking = opened(saying(usable(0), geometryShader=0))
    with lacking, pytest.raises(pm.DeviceError, match="lacks geometryShader"):
        drawn(geometry=gfx.Geometry(lambda corners: gfx.emit(corners[0])))


@pytest.mark.parametrize(
    ("extension", "lost"),
    [("VK_KHR_ray_tracing_pipeline", "ray tracing"), ("VK_KHR_swapchain", "windows")],
)
def test_a_driver_loses_only_what_it_fails_to_start(opened, monkeypatch, extension, lost):
    if lacks := usable(0).lacks_for(lost):
        pytest.skip(f"the device lacks {lacks[0]}")
    create = loader.instance().vkCreateDevice

    def fussy(adapter, asked, *rest):
        names = ctypes.c_char_p * asked.enabledExtensionCount
        if extension.encode() in names.from_address(asked.ppEnabledExtensionNames):
            raise loader.failure("vkCreateDevice", vk.VK_ERROR_INCOMPATIBLE_DRIVER)
        return create(adapter, asked, *rest)

    monkeypatch.setattr(loader.instance(), "vkCreateDevice", fussy)
    uses = {"ray tracing": traced, "windows": lambda: gfx.Window((8, 8))}
    with opened(usable(0)):
        with pytest.raises(pm.DeviceError, match=f"no {lost}: .* fails to start it"):
            uses[lost]()
        drawn()
        if lost == "windows":
            traced()
