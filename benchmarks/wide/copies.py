"""The families that compute nothing: they fill, move or view elements."""

from functools import partial

from benchmarks.wide.case import floats, integers, large, lopsided, middling, pixels, small


def creation(scale):
    def made(size, name, call):
        """CuPy's functions take no device, and NumPy's need none."""
        return size(name, f"xp.{call}, device=device)", numpy=f"xp.{call})")

    n, side = scale.large, scale.square[0]
    yield made(small, "zeros", "zeros((32, 32), dtype=xp.float32")
    yield made(small, "full", "full((1000,), 2.5, dtype=xp.float32")
    yield made(small, "arange", "arange(1000, dtype=xp.int64")
    yield made(small, "eye", "eye(32, dtype=xp.float32")
    yield made(middling, "linspace", f"linspace(0, 1, {scale.middling}, dtype=xp.float64")
    yield made(large, "ones", f"ones({scale.square}, dtype=xp.float32")
    yield made(large, "arange", f"arange({n}, dtype=xp.int32")
    yield large("zeros_like", "xp.zeros_like(a)", a=floats(n))
    yield large("full_like uint8", "xp.full_like(a, 7)", a=pixels(n))
    yield small("triu", "xp.triu(a)", a=floats(32, 32))
    yield large("tril", "xp.tril(a)", a=floats(*scale.square))
    yield large(
        "meshgrid",
        "xp.meshgrid(a, b)",
        torch="[x.contiguous() for x in xp.meshgrid(a, b, indexing='xy')]",
        a=floats(side),
        b=floats(side),
    )


def _permuted(size, name, order, a):
    return size(
        name,
        f"xp.permute_dims(a, {order}).copy()",
        torch=f"a.permute{order}.contiguous()",
        numpy=f"a.transpose{order}.copy()",
        a=a,
    )


def shapes(scale):
    n, square, side = scale.large, scale.square, scale.square[0]

    def joined(size, name, function, axis, *data):
        operands = dict(zip("abcdefgh", data, strict=False))
        code = f"xp.{function}([{', '.join(operands)}], axis={axis})"
        return size(name, code, **operands)

    yield joined(small, "concat", "concat", 0, floats(1000), floats(500))
    yield joined(small, "stack of 4", "stack", 0, *[floats(256)] * 4)
    yield joined(middling, "concat of 8", "concat", 0, *[floats(scale.middling // 512, 64)] * 8)
    yield joined(large, "concat columns", "concat", 1, *[floats(side, side // 2)] * 2)
    yield joined(lopsided, "append a column", "concat", 1, floats(n // 16, 15), floats(n // 16, 1))
    yield joined(lopsided, "stack x, y, z", "stack", 1, *[floats(n // 4)] * 3)

    rolled = {"code": "xp.roll(a, 3, axis=0)", "torch": "a.roll(3, 0)"}
    yield small("roll", **rolled, a=floats(1000))
    yield large(
        "roll two axes",
        "xp.roll(a, (5, -7), axis=(0, 1))",
        torch="a.roll((5, -7), (0, 1))",
        a=floats(*square),
    )
    yield middling("tile", "xp.tile(a, (4, 4))", a=floats(*(x // 4 for x in scale.middling_square)))
    yield lopsided(
        "repeat 4 times", "xp.repeat(a, 4)", torch="a.repeat_interleave(4)", a=floats(n // 4)
    )
    yield middling(
        "repeat by counts",
        "xp.repeat(a, b)",
        torch="a.repeat_interleave(b)",
        waits=True,
        a=floats(scale.middling),
        b=integers(scale.middling, below=4),
    )

    copied = {"code": "a.copy()", "torch": "a.clone()"}
    yield small("copy", **copied, a=floats(1000))
    yield large("copy", **copied, a=floats(n))
    yield large("flipped copy", "xp.flip(a, axis=1).copy()", torch="a.flip(1)", a=floats(*square))
    yield large(
        "every other copied", "a[::2, ::2].copy()", torch="a[::2, ::2].clone()", a=floats(*square)
    )
    turned = partial(_permuted, order=(1, 0))
    yield turned(small, "transposed copy", a=floats(32, 32))
    yield turned(large, "transposed copy", a=floats(*square))
    yield turned(large, "transposed odd uint8", a=pixels(side - 1, side + 3))
    yield turned(lopsided, "transposed rows of 4", a=floats(*scale.rows_of(4)))
    yield _permuted(lopsided, "HWC to CHW uint8", (2, 0, 1), pixels(side, side // 2, 3))
    half = floats(*scale.images(64, 32), dtype="float16")
    yield _permuted(large, "NCHW to NHWC float16", (0, 2, 3, 1), half)
    yield _permuted(large, "swap heads float16", (0, 2, 1, 3), half)


def views(_):
    a = floats(32, 32)
    yield small("slice", "a[1:-1, ::2]", a=a)
    yield small("row", "a[3]", a=a)
    yield small("new axis", "a[:, None]", a=a)
    yield small("transpose", "a.T", a=a)
    yield small("reshape", "a.reshape(16, 64)", a=a)
    yield small("broadcast_to", "xp.broadcast_to(a, (4, 32, 32))", torch="a.expand(4, 32, 32)", a=a)


def assignment(scale):
    square, side = scale.square, scale.square[0]
    yield small("set a row", "a[3] = b", a=floats(32, 32), b=floats(32))
    yield small("set an element", "a[3, 4] = 1.5", a=floats(32, 32))
    yield small("clear a column", "a[:, 0] = 0", a=floats(32, 32))
    yield middling(
        "set with a cast",
        "a[...] = b",
        a=floats(scale.middling),
        b=floats(scale.middling, dtype="float64"),
    )
    yield large(
        "set the interior", "a[1:-1, 1:-1] = b", a=floats(*square), b=floats(side - 2, side - 2)
    )
    yield large("set every row", "a[...] = b", a=floats(*square), b=floats(side))
    yield lopsided("set a channel uint8", "a[..., 1] = 255", a=pixels(side, side // 2, 3))
    yield lopsided(
        "set 3 columns of 8",
        "a[:, :3] = b",
        a=floats(*scale.rows_of(8)),
        b=floats(scale.large // 8, 3),
    )
