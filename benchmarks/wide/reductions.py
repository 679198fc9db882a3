"""The families that combine the elements along some axes."""

from benchmarks.wide.case import (
    floats,
    integers,
    large,
    lopsided,
    mask,
    middling,
    near_one,
    pixels,
    small,
)


def _spread(size, name, function, axis, a):
    """A variance or a standard deviation. Unless it is told, torch divides by one less."""
    return size(
        name,
        f"xp.{function}(a, axis={axis})",
        torch=f"a.{function}({axis}, correction=0)",
        numpy=f"a.{function}({axis})",
        a=a,
    )


def _maxima(size, name, axis, a):
    return size(name, f"a.max(axis={axis})", torch=f"a.amax({axis})", a=a)


def statistics(scale):
    n, square = scale.large, floats(*scale.square)
    rows, columns = "a.sum(axis=1)", "a.sum(axis=0)"
    yield small("sum", "a.sum()", a=floats(1000))
    yield small("column sums", columns, a=floats(32, 32))
    yield small("row means", "a.mean(axis=1)", a=floats(32, 32, dtype="float64"))
    yield small("max to the host", "float(a.max())", waits=True, a=floats(1000))
    yield _spread(small, "std", "std", None, floats(1000))

    yield middling("sum", "a.sum()", a=floats(scale.middling))
    yield middling("column sums", columns, a=floats(*scale.middling_square))
    yield middling("any to the host", "bool(a.any())", waits=True, a=mask(scale.middling, share=0))
    yield _spread(middling, "row variances", "var", 1, floats(*scale.middling_square))

    yield large("sum", "a.sum()", a=floats(n))
    yield large("sum int32", "a.sum()", a=integers(n, below=100, dtype="int32"))
    yield large("min float64", "a.min()", a=floats(n // 2, dtype="float64"))
    yield large("row sums", rows, a=square)
    yield large("column sums", columns, a=square)
    yield large("sum of the interior", "a[1:-1, 1:-1].sum()", a=square)
    yield large(
        "row means bfloat16",
        "a.mean(axis=1)",
        tolerance=2e-2,
        a=floats(*scale.rows_of(1024), dtype="bfloat16"),
    )
    yield _spread(large, "var", "var", None, floats(n))
    yield _spread(large, "column std", "std", 0, square)
    yield large("mean over three axes", "a.mean(axis=(0, 2, 3))", a=floats(*scale.images(64, 32)))
    yield large("sum a middle axis", rows, a=floats(n // (128 * 256), 128, 256))

    yield lopsided("sum rows of 50", rows, a=floats(*scale.rows_of(50)))
    yield lopsided("sum rows of 3", rows, a=floats(*scale.rows_of(3)))
    yield lopsided("sum 8 columns", columns, a=floats(*scale.rows_of(8)))
    yield lopsided("sum 4 long rows", rows, a=floats(*scale.columns_of(4)))
    yield lopsided("sum columns of 4", columns, a=floats(*scale.columns_of(4)))
    yield lopsided("prod rows of 16", "a.prod(axis=1)", a=near_one(*scale.rows_of(16)))
    yield lopsided("all in rows of 32", "a.all(axis=1)", a=mask(*scale.rows_of(32), share=0.98))
    yield _maxima(lopsided, "max of channels uint8", (0, 1), pixels(n // 4096, 1024, 3))
    yield _maxima(lopsided, "2x2 max pool", (1, 3), floats(n // 2048, 2, 512, 2))
    yield _spread(lopsided, "var rows of 50", "var", 1, floats(*scale.rows_of(50)))


def scans(scale):
    def sums(size, name, axis, a):
        return size(
            name,
            f"xp.cumulative_sum(a, axis={axis})",
            torch=f"a.cumsum({axis})",
            numpy=f"a.cumsum({axis})",
            a=a,
        )

    yield sums(small, "cumsum", 0, floats(1000))
    yield sums(middling, "cumsum int64", 0, integers(scale.middling, below=100))
    yield sums(large, "cumsum", 0, floats(scale.large))
    yield sums(large, "cumsum along rows", 1, floats(*scale.square))
    yield sums(large, "cumsum down columns", 0, floats(*scale.square))
    yield sums(lopsided, "cumsum rows of 50", 1, floats(*scale.rows_of(50)))
    yield sums(lopsided, "cumsum 4 long rows", 1, floats(*scale.columns_of(4)))
    yield middling(
        "cumprod rows of 256",
        "xp.cumulative_prod(a, axis=1)",
        torch="a.cumprod(1)",
        numpy="a.cumprod(1)",
        a=near_one(scale.middling // 256, 256),
    )
    yield large("diff", "xp.diff(a)", a=floats(*scale.square))
