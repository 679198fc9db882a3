"""The families in which each result depends on one element of each operand."""

from benchmarks.wide.case import (
    complexes,
    floats,
    integers,
    large,
    lopsided,
    mask,
    middling,
    pixels,
    positive,
    small,
)


def casts(scale):
    def cast(size, name, dtype, a):
        return size(name, f"a.astype(xp.{dtype})", torch=f"a.to(xp.{dtype})", a=a)

    yield cast(small, "to float64", "float64", floats(1000))
    yield cast(middling, "int64 to float32", "float32", integers(scale.middling, below=1000))
    yield cast(large, "to float16", "float16", floats(scale.large))
    yield cast(large, "uint8 to float32", "float32", pixels(scale.large))
    yield cast(large, "float64 to int32", "int32", positive(scale.large, dtype="float64"))


def elementwise(scale):
    n = scale.large
    clip, where = "xp.clip(a, -0.5, 0.5)", "xp.where(c, a, b)"
    yield small("exp", "xp.exp(a)", a=floats(1000))
    yield small("maximum", "xp.maximum(a, b)", a=floats(32, 32), b=floats(32, 32))
    yield small("where", where, a=floats(1000), b=floats(1000), c=mask(1000))
    yield small("clip", clip, a=floats(1000))
    yield middling("sqrt float64", "xp.sqrt(a)", a=positive(scale.middling, dtype="float64"))
    yield middling("tanh", "xp.tanh(a)", a=floats(scale.middling))
    yield large("exp", "xp.exp(a)", a=floats(n))
    yield large("sin float64", "xp.sin(a)", a=floats(n // 2, dtype="float64"))
    yield large("log float16", "xp.log(a)", tolerance=4e-3, a=positive(n, dtype="float16"))
    yield large("atan2", "xp.atan2(a, b)", numpy="xp.arctan2(a, b)", a=floats(n), b=floats(n))
    yield large("where", where, a=floats(n), b=floats(n), c=mask(n))
    yield large("clip", clip, a=floats(n))
    yield large("isnan", "xp.isnan(a)", a=floats(n))
    yield large("abs complex64", "xp.abs(a)", a=complexes(n // 2))


def operators(scale):
    n, square, side = scale.large, scale.square, scale.square[0]
    stencil = "a[2:, 1:-1] + a[:-2, 1:-1] + a[1:-1, 2:] + a[1:-1, :-2] - 4 * a[1:-1, 1:-1]"
    yield small("add", "a + b", a=floats(1000), b=floats(1000))
    yield small("times a number", "2.5 * a", a=floats(1000))
    yield small("add in place", "a += b", a=floats(1000), b=floats(1000))
    yield small("add two slices", "a[1:] + a[:-1]", a=floats(1000))
    yield small("add to a slice", "a[1:-1] += 1", a=floats(1000, dtype="float64"))
    yield small("compare", "a > 0", a=floats(32, 32))
    yield small("subtract a row", "a - b", a=floats(32, 32), b=floats(32))
    yield middling("a * b + c", "a * b + c", **dict.fromkeys("abc", floats(scale.middling)))
    yield middling("five-point stencil", stencil, a=floats(*scale.middling_square, dtype="float64"))
    yield large("add", "a + b", a=floats(n), b=floats(n))
    yield large("add bfloat16", "a + b", **dict.fromkeys("ab", floats(n, dtype="bfloat16")))
    yield large("xor uint8", "a ^ b", a=pixels(n), b=pixels(n))
    yield large("scale in place", "a *= 1.0001", a=floats(n))
    yield large("square", "a ** 2", a=floats(n))
    yield large("remainder int64", "a % 7", a=integers(n // 2, below=1 << 40))
    yield large("multiply complex64", "a * b", a=complexes(n // 2), b=complexes(n // 2))
    yield large("add two slices", "a[1:] + a[:-1]", a=floats(n))
    yield large("add a transpose", "a + b.T", a=floats(*square), b=floats(*square))
    yield large("outer difference", "a[:, None] - b", a=floats(side), b=floats(side))
    yield lopsided("subtract a row of 3", "a - b", a=floats(*scale.rows_of(3)), b=floats(3))
    yield lopsided(
        "divide rows of 10", "a / b", a=floats(*scale.rows_of(10)), b=positive(n // 10, 1)
    )
    yield lopsided("scale channels", "a * b", a=floats(*scale.images(64, 7)), b=floats(64, 1, 1))
