"""Draws among kernels, streams, graphs and caches, frame after frame."""

import gc
import subprocess
import sys
import textwrap
import weakref

import numpy as np
import pytest

import pumice as pm
from pumice import graphics as gfx
from pumice.runtime.views import transfers

WIDTH = 16


@pm.kernel
def advance(columns):
    columns[pm.global_id()] = (columns[pm.global_id()] + 1) % WIDTH


def point(columns):
    return pm.vec((columns[gfx.vertex_id()] + 0.5) / WIDTH * 2 - 1, 0, 0, 1)


POINTS = gfx.Pipeline(point, lambda: (1, 1, 1), topology="points")


def step_and_draw(frame, columns, stream=None):
    advance.over(columns.size, stream=stream)(columns)
    frame.clear()
    POINTS.draw(frame, columns.size)(columns)


def lit(frame):
    return np.flatnonzero(frame.color.numpy()[0, :, 0]).tolist()


def test_a_draw_is_ordered_with_the_kernels_of_any_stream(device):
    frame, columns, other = gfx.Framebuffer((1, WIDTH)), pm.asarray([0, 5]), device.stream()
    pictures = []
    for number in range(6):
        step_and_draw(frame, columns, other if number % 2 else None)
        with other:
            pictures.append(frame.color.read())
    found = [np.flatnonzero(x.numpy()[0, :, 0]).tolist() for x in pictures]
    assert found == [[n, n + 5] for n in range(1, 7)]


def test_a_graph_replays_frames_and_rays_and_keeps_what_they_use(device):
    frame, columns = gfx.Framebuffer((1, WIDTH)), pm.asarray([0])
    corners = pm.asarray(np.float32([[-9, -9, 0], [9, -9, 0], [0, 9, 0]]))
    scene, ray = gfx.Scene(gfx.Mesh(corners)), pm.asarray(np.float32([[0, 0, 9, 0, 0, -1]]))
    copy = gfx.Framebuffer((1, WIDTH))
    with device.stream().capture() as graph:
        step_and_draw(frame, columns)
        gfx.blit(copy, frame)
        corners[:, 2] += 1
        scene.shapes[0].refit(corners)
        hits = gfx.closest_hits(scene, ray)
        with pytest.raises(pm.LaunchError, match="the making of a texture"):
            gfx.Framebuffer((1, 1))
    del frame, scene
    pm.cache.clear()
    gc.collect()
    device.trim()
    for number in (1, 2, 3):
        graph.replay()
        assert lit(copy) == [number] and np.allclose(hits.numpy()["distance"], 9 - number)


def triangle_and_ray():
    """The ray meets the triangle only once that has moved 5 along x."""
    corners = np.float32([[-1, -1, 0], [1, -1, 0], [0, 1, 0]])
    return pm.asarray(corners), pm.asarray(np.float32([[5, 0, 9, 0, 0, -1]]))


def test_a_refit_reaches_a_scene_that_only_a_graph_still_holds(device):
    corners, ray = triangle_and_ray()
    scene = gfx.Scene(mesh := gfx.Mesh(corners), instances=[0, 0])
    with device.stream().capture() as graph:
        hits = gfx.closest_hits(scene, ray)
    del scene
    corners[:, 0] += 5
    mesh.refit(corners)
    graph.replay()
    assert hits.numpy()["primitive"] == 0


def test_a_graphs_refit_reaches_a_scene_that_was_made_after_the_capture(device):
    corners, ray = triangle_and_ray()
    mesh = gfx.Mesh(corners)
    with device.stream().capture() as graph:
        corners[:, 0] += 5
        mesh.refit(corners)
    scene = gfx.Scene(mesh, instances=[0, 0])
    assert gfx.closest_hits(scene, ray).numpy()["primitive"] == -1
    graph.replay()
    assert gfx.closest_hits(scene, ray).numpy()["primitive"] == 0


def test_what_is_dropped_while_in_use_is_released_afterwards(device):
    def reserved():
        gc.collect()
        device.synchronize()
        device.trim()
        return device.memory().reserved

    def use():
        frame = gfx.Framebuffer((256, 256))
        gfx.blit(frame, gfx.Texture(np.full((64, 64), 7, np.uint8), mipmaps=True))
        mesh = gfx.Mesh(np.eye(3))
        hits = gfx.closest_hits(mesh, np.float32([[0, 0, 0, 1, 1, 1]]))
        return frame.color.read(), hits, weakref.ref(frame.color), weakref.ref(mesh)

    use()
    before = reserved()
    picture, hits, texture, mesh = use()
    assert texture() is mesh() is None
    assert picture.numpy()[..., :3].min() == 7 and hits.numpy()["primitive"] == 0
    del picture, hits
    assert reserved() == before


def test_10_000_frames_move_nothing_to_or_from_the_host_and_leave_memory_flat(device, monkeypatch):
    def census():
        device.synchronize()
        gc.collect()
        slabs = len(device.default_stream.timeline.handle._slabs)
        return device.memory().reserved, len(device.resources.owned), slabs, len(gc.get_objects())

    frame, columns = gfx.Framebuffer((1, WIDTH)), pm.asarray([0])
    with monkeypatch.context() as patch:
        for name in ("upload", "download", "copy"):
            patch.delattr(transfers, name)
        for number in range(10_000):
            step_and_draw(frame, columns)
            if number == 999:
                before = census()
        after = census()
    assert np.all(np.subtract(after, before) <= (0, 0, 2, 500)), (before, after)
    assert lit(frame) == [10_000 % WIDTH]


def test_a_captured_value_that_changes_is_compiled_in_again():
    def fragment():
        return shade, 0, 0

    frame, pipeline = gfx.Framebuffer((1, WIDTH)), gfx.Pipeline(point, fragment, topology="points")
    for shade in (0.2, 0.4):
        frame.clear()
        pipeline.draw(frame, 1)(np.array([0]))
        assert frame.color.numpy()[0, 0, 0] == 255 * shade


PROGRAM = """
    import sys
    import pumice as pm
    from pumice import graphics as gfx

    @pm.struct
    class Inner:
        shade: (pm.bfloat16, 2)

    @pm.struct
    class Vertex:
        position: pm.vec[pm.float32, 4]
        inner: Inner

    def vertex():
        return Vertex((0, 0, 0, 1), Inner(0.5))

    def fragment(v: Vertex):
        return v.inner.shade[1], 0, 0

    frame = gfx.Framebuffer((1, 1), pm.float32)
    gfx.Pipeline(vertex, fragment, topology="points").draw(frame, 1)()
    hits = gfx.closest_hits(gfx.Mesh([[3, 0, 0], [0, 3, 0], [0, 0, 3]]), [[0, 0, 0, 1, 1, 1]])
    found = frame.color.numpy()[0, 0, 0], hits.numpy()["distance"][0]
    print(*(f"{x:.3}" for x in found), "xdsl" in sys.modules)
"""


def test_a_second_process_finds_every_stage_in_the_cache(tmp_path, empty_cache):
    (program := tmp_path / "program.py").write_text(textwrap.dedent(PROGRAM))
    runs = [subprocess.run([sys.executable, program], capture_output=True, text=True) for _ in "ab"]
    assert [x.stdout + x.stderr for x in runs] == ["0.5 1.0 True\n", "0.5 1.0 False\n"]
