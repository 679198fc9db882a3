import numpy as np
import pytest

import pumice as pm
from pumice import graphics as gfx
from tests.graphics import references

SHAPE = (48, 64)
f32 = np.float32
V4 = pm.vec[pm.float32, 4]


@pm.struct
class Vertex:
    position: V4
    color: V4
    number: pm.int32


def vertex(clip, colors):
    i = gfx.vertex_id()
    return Vertex(pm.vec(clip[i, k] for k in range(4)), pm.vec(colors[i, k] for k in range(4)), i)


def color(v: Vertex):
    return v.color


def color_and_triangle(v: Vertex):
    return v.color, v.number // 3 + 1


def whole_screen():
    i = gfx.vertex_id()
    return pm.vec(4 * (i & 1) - 1, 2 * (i & 2) - 1, 0.5, 1)


def triangles(rng, count=12):
    """Some cross the near and far planes, and the edges of the screen."""
    seen = rng.uniform((-1.2, -1.2, -0.2, 1), (1.2, 1.2, 1.2, 1), (count, 3, 4))
    clip = seen * rng.uniform(0.5, 3, (count, 3, 1))
    return clip.astype(f32), rng.random((count, 3, 4), f32)


def flat(*arrays):
    return [x.reshape(-1, 4) for x in arrays]


def with_numbers():
    return gfx.Framebuffer(SHAPE, (pm.float32, gfx.Texture(np.zeros(SHAPE, np.int32))))


def interpolated(picture, colors):
    found = (picture.weights[..., None] * colors[picture.triangle]).sum(-2)
    return np.where(picture.triangle[..., None] < 0, 0, found)


def assert_shows(frame, clip, colors):
    wanted = references.rasterize(clip, SHAPE)
    sure = wanted.sure
    assert sure.mean() > 0.8 and (wanted.triangle[sure] >= 0).mean() > 0.1
    assert np.allclose(frame.color.numpy()[sure], interpolated(wanted, colors)[sure], atol=0.01)
    assert np.allclose(frame.depth.numpy()[sure], wanted.depth[sure], atol=0.002)
    return wanted


def test_coverage_depth_and_interpolation_are_those_of_the_reference(rng):
    (clip, colors), frame = triangles(rng), with_numbers()
    gfx.Pipeline(vertex, color_and_triangle).draw(frame, 36)(*map(pm.asarray, flat(clip, colors)))
    wanted = assert_shows(frame, clip, colors)
    assert np.array_equal(frame.colors[1].numpy()[wanted.sure], wanted.triangle[wanted.sure] + 1)


@pytest.mark.parametrize("cull", ["back", "front"])
def test_culling_goes_by_the_way_that_corners_run(rng, cull):
    (clip, colors), frame = triangles(rng), gfx.Framebuffer(SHAPE, pm.float32)
    gfx.Pipeline(vertex, color, cull=cull).draw(frame, 36)(*flat(clip, colors))
    kept = references.cover(clip, SHAPE).is_front == (cull == "back")
    assert 0 < kept.sum() < len(kept)
    assert_shows(frame, clip[kept], colors[kept])


def test_built_ins_of_a_fragment(rng):
    def fragment(v):
        return gfx.frag_coord(), (gfx.primitive_id(), gfx.front_facing())

    (clip, colors), numbers = triangles(rng), gfx.Texture(np.zeros((*SHAPE, 2), np.uint32))
    frame = gfx.Framebuffer(SHAPE, (pm.float32, numbers))
    gfx.Pipeline(vertex, fragment).draw(frame, 36)(*flat(clip, colors))
    wanted = references.rasterize(clip, SHAPE)
    seen = wanted.sure & (wanted.triangle >= 0)
    (rows, columns), which = np.nonzero(seen), wanted.triangle[seen]
    w = (wanted.weights[seen] * clip[which, :, 3]).sum(-1)
    places = np.stack([columns + 0.5, rows + 0.5, wanted.depth[seen], 1 / w], -1)
    assert np.allclose(frame.color.numpy()[seen], places, atol=0.005)
    facing = references.cover(clip, SHAPE).is_front[which]
    assert np.array_equal(numbers.numpy()[seen], np.stack([which, facing], -1))


def test_a_flat_field_is_the_first_corners(rng):
    (clip, colors), frame = triangles(rng), gfx.Framebuffer(SHAPE, pm.float32)
    gfx.Pipeline(vertex, color, flat="color").draw(frame, 36)(*flat(clip, colors))
    assert_shows(frame, clip, colors[:, [0, 0, 0]])


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32, np.int32])
def test_indexed_draws(rng, dtype):
    (clip, colors), frame = flat(*triangles(rng)), gfx.Framebuffer(SHAPE, pm.float32)
    indices = np.stack([rng.choice(36, 3, replace=False) for _ in range(9)]).astype(dtype)
    given = pm.asarray(indices.T.copy()).T if dtype is np.int32 else pm.asarray(indices)
    gfx.Pipeline(vertex, color).draw(frame, given[1:])(clip, colors)
    assert_shows(frame, clip[indices[1:]], colors[indices[1:]])


def test_instanced_draws(rng):
    def placed(clip, colors):
        return vertex(clip[gfx.instance_id()], colors[gfx.instance_id()])

    (clip, colors), frame = triangles(rng), gfx.Framebuffer(SHAPE, pm.float32)
    gfx.Pipeline(placed, color).draw(frame, 3, instances=12)(clip, colors)
    assert_shows(frame, clip, colors)


def test_a_strip_restarts_at_the_largest_index(rng):
    (clip, colors), frame = flat(*triangles(rng)), gfx.Framebuffer(SHAPE, pm.float32)
    indices = np.array([0, 1, 2, 3, -1, 4, 5, 6, 7], np.int32)
    gfx.Pipeline(vertex, color, topology="triangle_strip").draw(frame, indices)(clip, colors)
    made = np.array([[0, 1, 2], [1, 2, 3], [4, 5, 6], [5, 6, 7]])
    assert_shows(frame, clip[made], colors[made])


def at_pixels(places):
    """The clip coordinates of (row, column) pairs."""
    y, x = (np.asarray(places) / SHAPE * 2 - 1).T
    return np.stack([x, -y, 0 * x, 0 * x + 1], -1).astype(f32)


@pytest.mark.parametrize(("topology", "count"), [("lines", 1), ("line_strip", 2)])
def test_lines(topology, count):
    frame, clip = gfx.Framebuffer(SHAPE), at_pixels([(5.5, 2.5), (5.5, 20.5), (30.5, 20.5)])
    gfx.Pipeline(vertex, color, topology=topology).draw(frame, 3)(clip, np.ones((3, 4), f32))
    wanted = np.zeros(SHAPE, bool)
    wanted[5, 2:21], wanted[5:31, 20] = True, count == 2
    found, ends = frame.color.numpy()[..., 0] == 255, ((5, 5, 30), (2, 20, 20))
    found[ends] = wanted[ends]
    assert np.array_equal(found, wanted)


@pm.struct
class Point:
    position: V4
    point_size: pm.float32


def point(clip, size=4.0):
    return Point(pm.vec(clip[0, k] for k in range(4)), size)


@pytest.mark.parametrize("size", [0.2, 0.0, -3.0, np.nan])
def test_a_point_is_at_least_a_pixel(size):
    frame, pipeline = (
        gfx.Framebuffer(SHAPE),
        gfx.Pipeline(point, lambda: (1, 1, 1), topology="points"),
    )
    pipeline.draw(frame, 1)(at_pixels([(10.2, 20.8)]), size)
    assert np.argwhere(frame.color.numpy()[..., 0]).tolist() == [[10, 20]]


def test_points_have_a_size_and_coordinates():
    frame = gfx.Framebuffer(SHAPE, gfx.Texture(np.zeros((*SHAPE, 2), f32)))
    pipeline = gfx.Pipeline(point, lambda v: gfx.point_coord(), topology="points")
    pipeline.draw(frame, 1)(at_pixels([(10, 20)]))
    wanted = np.zeros((*SHAPE, 2))
    wanted[8:12, 18:22] = np.stack(np.meshgrid(*[np.arange(4) / 4 + 1 / 8] * 2), -1)
    assert np.allclose(frame.color.numpy(), wanted, atol=1e-3)


BLENDS = {
    None: lambda new, old: new,
    "alpha": lambda new, old: new * (*[new[3]] * 3, 1) + old * (1 - new[3]),
    "premultiplied": lambda new, old: new + old * (1 - new[3]),
    "add": np.add,
    "multiply": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}


def paint(_, given):
    return given


def test_each_blend_of_the_same_stages_is_a_pipeline_of_its_own():
    old, new = np.array([0.2, 0.9, 0.5, 0.6]), np.array([0.7, 0.1, 0.4, 0.25])
    frame, kept = gfx.Framebuffer((2, 2), pm.float32, depth=False), []
    for blend, formula in BLENDS.items():
        frame.clear(old)
        kept.append(gfx.Pipeline(whole_screen, paint, blend=blend))
        kept[-1].draw(frame, 3)(pm.vec(new))
        assert np.allclose(frame.color.numpy(), formula(new, old)), blend


@pytest.mark.parametrize("writes", [True, False])
def test_each_depth_test(writes):
    tests = {"less": np.less, "less_equal": np.less_equal, "equal": np.equal}
    tests |= {"greater": np.greater, "greater_equal": np.greater_equal}
    tests |= dict.fromkeys(("always", None), lambda new, old: True)
    frame, kept = gfx.Framebuffer((2, 2)), []
    for name, passes in tests.items():
        kept.append(gfx.Pipeline(whole_screen, lambda: (1, 1, 1), depth=name, depth_write=writes))
        for old in (0.25, 0.5, 0.75):
            frame.clear(depth=old)
            kept[-1].draw(frame, 3)()
            assert (frame.color.numpy() == 255 * passes(0.5, old)).all(), (name, old)
            is_written = name and writes and passes(0.5, old)
            assert (frame.depth.numpy() == (0.5 if is_written else old)).all(), (name, old)


def test_a_fragment_may_set_its_depth_on_some_paths_and_need_have_no_colour():
    def fragment(_):
        if gfx.frag_coord().x < 3:
            gfx.set_depth(gfx.frag_coord().x / 2 - 0.5)

    frame = gfx.Framebuffer((1, 4), color=None)
    gfx.Pipeline(whole_screen, fragment).draw(frame, 3)()
    assert np.allclose(frame.depth.numpy(), [[0, 0.25, 0.75, 0.5]])


@pytest.mark.parametrize("has_derivative", [False, True])
def test_a_discarded_fragment_leaves_nothing(has_derivative):
    def fragment(_, counts):
        column = int(gfx.frag_coord().x)
        if column % 2:
            gfx.discard()
        pm.atomic.add(counts, column, 1)
        return 1, gfx.dx(gfx.frag_coord().x) if has_derivative else 1, 1

    frame, counts = gfx.Framebuffer((3, 4)), pm.zeros(4, pm.int32)
    gfx.Pipeline(whole_screen, fragment).draw(frame, 3)(counts)
    assert (frame.color.numpy() == np.array([255, 0, 255, 0])[:, None]).all()
    assert (frame.depth.numpy() == [0.5, 1, 0.5, 1]).all()
    assert counts.tolist() == [3, 0, 3, 0]


def test_derivatives_are_differences_within_pairs_of_pixels():
    def fragment(_):
        at = gfx.frag_coord()
        across = gfx.dx(pm.vec(at.x * at.x, at.y))
        return across.x, across.y, gfx.dy(at.x * at.y), gfx.dy(at.y)

    frame = gfx.Framebuffer((4, 6), pm.float32)
    gfx.Pipeline(whole_screen, fragment).draw(frame, 3)()
    x = np.arange(6)
    assert np.allclose(frame.color.numpy(), np.stack([x // 2 * 4 + 2, 0 * x, x + 0.5, x**0], -1))


def test_neighbours_that_only_help_neither_fault_nor_count_nor_spin(rng):
    def fragment(v, table, total):
        row, column, slope = int(gfx.frag_coord().y), int(gfx.frag_coord().x), gfx.dx(v.color.x)
        # Outside the triangle this is out of range, and the loop would never see a 1.
        index = 0 if min(v.color.x, v.color.y, v.color.z) > -1e-3 else 99
        while table[index] != 1:
            index += 1
        pm.atomic.add(total, 0, pm.float16(1))
        return row, column, slope, 1

    clip = at_pixels([(3.2, 4.1), (30.7, 11.3), (12.4, 40.9)])
    frame, total = gfx.Framebuffer(SHAPE, pm.float32), pm.zeros(2, pm.float16)
    gfx.Pipeline(vertex, fragment).draw(frame, 3)(clip, np.eye(3, 4, dtype=f32), np.ones(1), total)
    assert total.numpy()[0] == frame.color.numpy()[..., 3].sum() > 400


def test_every_type_arrives_whole_from_stage_to_stage():
    @pm.struct
    class Inner:
        flag: pm.bool
        small: pm.int8
        half: pm.float16

    @pm.struct
    class Odd:
        position: V4
        inner: Inner
        wide: pm.int64
        unsigned: pm.uint64
        exact: pm.float64
        z: pm.complex64
        rows: pm.mat[pm.uint16, 2, 2]

    def first(given):
        made = given[0]
        made.position = whole_screen()
        return made

    def last(v: Odd, seen):
        seen[0] = v

    record = Odd(
        0, Inner(True, -5, 1.5), -(2**40) - 3, 2**64 - 2, 1 / 3, 1 - 2j, [[1, 2], [3, 65535]]
    )
    given, seen = np.array([record], Odd.dtype), pm.zeros(1, Odd)
    gfx.Pipeline(first, last, flat="exact").draw(gfx.Framebuffer((1, 1), None), 3)(given, seen)
    for name in ("inner", "wide", "unsigned", "exact", "rows"):
        assert np.array_equal(seen.numpy()[name], given[name]), name
    assert np.allclose(seen.numpy()["z"], 1 - 2j)


def pass_on(corners: tuple[Vertex, ...]):
    for corner in corners:
        gfx.emit(corner)


def test_a_geometry_stage_replaces_each_primitive(rng):
    def mirrored(corners):
        pass_on(corners)
        gfx.end_primitive()
        for k in range(3):
            corner = corners[k]
            corner.position.x *= -1
            corner.color = gfx.primitive_id() / 8
            gfx.emit(corner)

    (clip, colors), frame = triangles(rng, 5), gfx.Framebuffer(SHAPE, pm.float32)
    pipeline = gfx.Pipeline(vertex, color, geometry=gfx.Geometry(mirrored, max_vertices=6))
    pipeline.draw(frame, 15)(*flat(clip, colors))
    numbered = np.broadcast_to(np.arange(5)[:, None, None] / 8, colors.shape)
    assert_shows(frame, np.concatenate([clip, clip * (-1, 1, 1, 1)]), np.vstack([colors, numbered]))


def test_a_geometry_stage_turns_lines_into_points():
    frame, clip = gfx.Framebuffer(SHAPE), at_pixels([(5.5, 2.5), (7.5, 20.5)])
    ends = gfx.Geometry(pass_on, "points", 2)
    gfx.Pipeline(vertex, color, topology="lines", geometry=ends).draw(frame, 2)(clip, clip**0)
    assert np.argwhere(frame.color.numpy()[..., 0]).tolist() == [[5, 2], [7, 20]]


@pm.struct
class Patch:
    corners: (Vertex, 3)
    outer: pm.float32
    inner: pm.float32


def control(corners, level):
    return Patch(corners, level, level)


def blend_corners(patch: Patch):
    weights, (a, b, c) = gfx.tess_coord(), patch.corners
    position = a.position * weights.x + b.position * weights.y + c.position * weights.z
    return Vertex(position, a.color * weights.x + b.color * weights.y + c.color * weights.z)


@pytest.mark.parametrize("spacing", ["equal", "even", "odd"])
def test_tessellated_triangles_face_and_look_as_whole_ones_do(rng, spacing):
    clip, colors = triangles(rng, 6)
    clip[..., 2] = clip[..., 2].clip(0.01, clip[..., 3] * 0.99)
    frame = gfx.Framebuffer(SHAPE, pm.float32)
    cutting = gfx.Tessellation(control, blend_corners, spacing=spacing)
    pipeline = gfx.Pipeline(vertex, color, tessellation=cutting, cull="back")
    pipeline.draw(frame, 18)(*flat(clip, colors), level=3.0)
    kept = references.cover(clip, SHAPE).is_front
    assert_shows(frame, clip[kept], colors[kept])


@pm.struct
class Levels:
    outer: pm.vec[pm.float32, 4]
    inner: pm.vec[pm.float32, 2]


def on_screen(_):
    uv = gfx.tess_coord()
    return pm.vec(2 * uv.x - 1, 2 * uv.y - 1, 0, 1)


def test_all_five_stages_cut_a_quad_as_its_levels_say():
    def levels(_, across, up):
        return Levels((up, across, up, across), (across, up))

    def mark(corners, reached):
        """It may run more than once for a triangle, so it cannot count them."""
        for corner in corners:
            x, y, _, _ = corner.position
            reached[round(15 * (y + 1)), round(15 * (x + 1))] = True
            gfx.emit(corner)

    cutting = gfx.Tessellation(levels, on_screen, patch=1, domain="quad")
    stages = {"tessellation": cutting, "geometry": gfx.Geometry(mark, max_vertices=3)}
    frame, reached = gfx.Framebuffer(SHAPE), pm.zeros((31, 31), pm.bool)
    pipeline = gfx.Pipeline(whole_screen, lambda: (1, 1, 1), cull="back", **stages)
    pipeline.draw(frame, 1)(5, 3, reached)
    assert reached.numpy()[::10, ::6].all() and reached.numpy().sum() == 4 * 6
    assert (frame.color.numpy() == 255).all()


def test_no_stage_makes_a_read_that_its_branch_skips():
    def nothing(a, far):
        return a[far] if 0 <= far < a.size else 0

    def first(a, far):
        return whole_screen() + nothing(a, far)

    def levels(_, a, far):
        return Levels((1, 1, 1, 1 + nothing(a, far)), (1, 1))

    def placed(patch, a, far):
        return on_screen(patch) + nothing(a, far)

    def copied(corners, a, far):
        for corner in corners:
            gfx.emit(corner.position + nothing(a, far))

    def white(_, a, far):
        return 1, 1, 1 + nothing(a, far)

    cutting = gfx.Tessellation(levels, placed, patch=1, domain="quad")
    stages = {"tessellation": cutting, "geometry": gfx.Geometry(copied, max_vertices=3)}
    frame, a = gfx.Framebuffer(SHAPE), pm.zeros(8, pm.float32)
    for far in (10**8, 10**9, 2**31 - 1):
        gfx.Pipeline(first, white, **stages).draw(frame, 1)(a, far)
    assert (frame.color.numpy() == 255).all()


def test_isolines():
    @pm.struct
    class Lines:
        outer: pm.vec[pm.float32, 2]

    def raised(patch):
        return on_screen(patch) + pm.vec(0, 1 / 8, 0, 0)

    cutting = gfx.Tessellation(lambda _: Lines((4, 2)), raised, patch=1, domain="isolines")
    frame = gfx.Framebuffer((8, 8))
    gfx.Pipeline(whole_screen, lambda: (1, 1, 1), tessellation=cutting).draw(frame, 1)()
    assert frame.color.numpy()[:, 2:6, 0].T.tolist() == [[0, 255] * 4] * 4


def test_stages_share_arguments_by_name_and_keep_their_own_defaults():
    def first(scale, shift=0.0):
        return whole_screen() * scale + pm.vec(0, 0, shift, 0)

    def last(_, table, scale, n: pm.Const[int] = 2, shift=5.0):
        return scale, shift, table[n]

    frame, pipeline = gfx.Framebuffer((1, 1), pm.float32), gfx.Pipeline(first, last, depth="always")
    pipeline.draw(frame, 3)(2.0, table=np.arange(10, 14))
    assert (frame.color.numpy().tolist(), frame.depth.numpy()) == ([[[2, 5, 12, 1]]], 0.5)
    pipeline.draw(frame, 3)(2.0, 0.5, np.arange(10, 14), 3)
    assert (frame.color.numpy().tolist(), frame.depth.numpy()) == ([[[2, 0.5, 13, 1]]], 0.75)


def test_a_keyword_only_parameter_is_an_argument_even_as_the_first():
    frame = gfx.Framebuffer((1, 1), pm.float32)
    gfx.Pipeline(whole_screen, lambda *, shade: ((shade, 0, 0),)).draw(frame, 3)(shade=3.0)
    assert frame.color.numpy().tolist() == [[[3, 0, 0, 1]]]


def test_a_stage_prints_and_has_tables(capsys):
    table = pm.constant(np.arange(1000, dtype=f32))

    def fragment(_, at):
        print("found", table[at])
        return 0, 0, 0

    gfx.Pipeline(whole_screen, fragment).draw(gfx.Framebuffer((1, 1)), 3)(777)
    pm.device().synchronize()
    assert capsys.readouterr().out == "found 777.0\n"


def test_a_draw_of_nothing_does_nothing():
    frame, pipeline = gfx.Framebuffer((2, 2)), gfx.Pipeline(whole_screen, lambda: (1, 1, 1))
    for vertices, instances in ((0, 1), (3, 0), (np.zeros(0, np.uint16), 1), (2, 1)):
        pipeline.draw(frame, vertices, instances)()
    assert not frame.color.numpy().any()


def test_fragments_that_add_to_one_element_lose_nothing():
    def fragment(_, counts):
        counts[int(gfx.frag_coord().x) % 2] += 1
        return 1, 1, 1

    counts = pm.zeros(2, pm.int32)
    gfx.Pipeline(whole_screen, fragment).draw(gfx.Framebuffer((30, 40)), 3)(counts)
    assert counts.tolist() == [600, 600]
