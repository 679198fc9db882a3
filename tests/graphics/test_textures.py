import numpy as np
import pytest

import pumice as pm
from pumice import graphics as gfx

f32 = np.float32


def whole_screen():
    i = gfx.vertex_id()
    return pm.vec(4 * (i & 1) - 1, 2 * (i & 2) - 1, 0.5, 1)


def look_up(_, image, places, level=None):
    k = int(gfx.frag_coord().x)
    return gfx.sample(image, (places[k, 0], places[k, 1]), level)


LOOK_UP = gfx.Pipeline(whole_screen, look_up)


def sampled(image, places, like, level=None):
    target = gfx.Texture(np.full((1, len(places), *like.shape[2:]), 7, like.dtype))
    frame = gfx.Framebuffer(target.shape[:2], target, depth=False)
    LOOK_UP.draw(frame, 3)(image, np.asarray(places, f32), level)
    return target.numpy()[0]


WRAPS = {
    "clamp": lambda k, n: k.clip(0, n - 1),
    "repeat": lambda k, n: k % n,
    "mirror": lambda k, n: np.minimum(k % (2 * n), 2 * n - 1 - k % (2 * n)),
}


def filtered(values, places, filter="linear", wraps=("clamp", "clamp")):
    (height, width), (u, v) = values.shape[:2], np.moveaxis(places, -1, 0)

    def texel(y, x):
        return values[WRAPS[wraps[1]](y.astype(int), height), WRAPS[wraps[0]](x.astype(int), width)]

    if filter == "nearest":
        return texel(np.floor(v * height), np.floor(u * width))
    (y, down), (x, across) = np.divmod(v * height - 0.5, 1), np.divmod(u * width - 0.5, 1)
    return sum(
        texel(y + dy, x + dx) * (abs(1 - dy - down) * abs(1 - dx - across))[..., None]
        for dy in (0, 1)
        for dx in (0, 1)
    )


def centres(height, width):
    axes = ((np.arange(n) + 0.5) / n for n in (width, height))
    return np.stack(np.meshgrid(*axes), -1)


@pytest.mark.parametrize("channels", [(), (1,), (2,), (3,), (4,)])
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float16", "float32", "int32", "uint32"])
def test_each_kind_of_texture_reads_back_and_can_be_sampled_and_drawn_into(rng, dtype, channels):
    values = rng.integers(-200, 200, (3, 5, *channels)).astype(dtype)
    texture = gfx.Texture(values)
    assert (texture.shape, texture.dtype) == (values.shape, values.dtype)
    assert np.array_equal(texture.numpy(), values)
    found = sampled(gfx.Sampler(texture, "nearest"), centres(3, 5).reshape(-1, 2), values)
    assert np.array_equal(found, values.reshape(found.shape))


@pytest.mark.parametrize("filter", ["nearest", "linear"])
@pytest.mark.parametrize("wrap", [*WRAPS, ("repeat", "clamp")])
def test_filters_and_wraps(rng, filter, wrap):
    values, places = rng.random((5, 7, 4), f32), rng.uniform(-2, 3, (200, 2))
    places = places[(abs(places * (7, 5) % 1 - 0.5) < 0.48).all(-1)]
    found = sampled(gfx.Sampler(gfx.Texture(values), filter, wrap), places, values)
    wraps = wrap if isinstance(wrap, tuple) else (wrap, wrap)
    assert np.allclose(found, filtered(values, places, filter, wraps), atol=0.01)


def test_a_texture_takes_any_view_and_follows_the_kernels_before_it(rng):
    values = rng.random((9, 9, 5), f32)
    given = pm.asarray(values)
    texture = gfx.Texture(given[1::2, ::-2, 1:])
    assert np.array_equal(texture.numpy(), values[1::2, ::-2, 1:])
    given += 1
    texture.write(given.reshape(-1)[1:81].reshape(4, 5, 4))
    given += 1
    assert np.array_equal(texture.read().numpy().ravel(), values.ravel()[1:81] + 1)


def test_mipmaps_are_averages_and_follow_every_change(rng):
    values = rng.random((4, 4, 4), f32)
    texture, places = gfx.Texture(values * 0, mipmaps=True), centres(2, 2).reshape(-1, 2)
    for change in (texture.write, lambda x: gfx.blit(texture, x)):
        change(values := rng.random((4, 4, 4), f32))
        halved = values.reshape(2, 2, 2, 2, 4).mean((1, 3))
        assert np.allclose(sampled(texture, places, values, 1.0), halved.reshape(-1, 4), atol=0.01)
        assert np.allclose(sampled(texture, places, values, 2.0), values.mean((0, 1)), atol=0.01)
    texture.clear((0.25, 0.5, 0.75))
    assert np.allclose(sampled(texture, places, values, 2.0), (0.25, 0.5, 0.75, 1))


def test_a_fragment_chooses_the_level_from_its_neighbours():
    def fragment(_, image):
        at = gfx.frag_coord()
        return gfx.sample(image, (at.x / 4 + 0.5 / image.shape[1], at.y / 4 + 0.5 / image.shape[0]))

    checks = (np.indices((32, 64)).sum(0) % 2).astype(f32)
    frame = gfx.Framebuffer((4, 4), gfx.Texture(np.zeros((4, 4), f32)))
    for mipmaps, wanted in ((False, 0), (True, 0.5)):
        frame.clear()
        gfx.Pipeline(whole_screen, fragment).draw(frame, 3)(gfx.Texture(checks, mipmaps=mipmaps))
        assert np.allclose(frame.color.numpy(), wanted, atol=0.01)


def test_a_vertex_stage_samples_another_framebuffers_depth():
    def vertex(depths):
        return whole_screen() + pm.vec(0, 0, gfx.sample(depths, (0.5, 0.5)), 0)

    first, second = gfx.Framebuffer((4, 4), None), gfx.Framebuffer((1, 1), None)
    first.clear(depth=0.25)
    gfx.Pipeline(vertex, lambda: None).draw(second, 3)(first.depth)
    assert np.allclose(second.depth.numpy(), 0.75)


def test_two_framebuffers_share_their_depth():
    first = gfx.Framebuffer((2, 2))
    second, white = gfx.Framebuffer((2, 2), depth=first.depth), lambda: (1, 1, 1)
    for frame in (first, second):
        gfx.Pipeline(whole_screen, white).draw(frame, 3)()
    assert first.color.numpy().all() and not second.color.numpy().any()


@pytest.mark.parametrize("filter", ["nearest", "linear"])
@pytest.mark.parametrize("kind", [np.asarray, pm.asarray, gfx.Texture])
@pytest.mark.parametrize("shape", [(5, 7), (15, 21), (3, 3)])
def test_blitting_stretches_a_picture(rng, filter, kind, shape):
    values, frame = rng.integers(0, 256, (5, 7, 4), np.uint8), gfx.Framebuffer(shape)
    gfx.blit(frame, kind(values), filter)
    wanted = filtered(values.astype(float), centres(*shape), filter)
    assert np.allclose(frame.color.numpy(), wanted, atol=2 * (shape != (5, 7)))
    assert (frame.depth.numpy() == 1).all()


@pytest.mark.parametrize("kind", [np.asarray, gfx.Texture])
def test_blitting_makes_one_channel_a_grey_and_three_opaque(kind):
    frame = gfx.Framebuffer((1, 2))
    gfx.blit(frame, kind(np.array([[0.2, 7]], f32)))
    assert frame.color.numpy().tolist() == [[[51, 51, 51, 255], [255] * 4]]
    gfx.blit(frame, kind(np.array([[[0, 0.2, 1]]], f32)))
    assert frame.color.numpy().tolist() == [[[0, 51, 255, 255]] * 2]


def test_clearing_follows_the_type():
    numbers = gfx.Texture(np.zeros((1, 1, 2), np.int32))
    numbers.clear((-3, 2**31 - 1))
    assert numbers.numpy().tolist() == [[[-3, 2**31 - 1]]]
    frame = gfx.Framebuffer((1, 1))
    frame.clear((1, 0.2, 0), depth=None)
    frame.clear(None, depth=0.5)
    assert (frame.color.numpy().tolist(), frame.depth.numpy()) == ([[[255, 51, 0, 255]]], 0.5)
