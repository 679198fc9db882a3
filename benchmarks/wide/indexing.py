"""The families in which the data decide which elements are read, or where they go."""

from functools import partial

from benchmarks.wide.case import (
    ascending,
    floats,
    integers,
    large,
    lopsided,
    mask,
    middling,
    permutation,
    pixels,
    small,
)


def indexing(scale):
    n, m, side = scale.large, scale.middling, scale.square[0]

    def gather(size, name, a, count):
        return size(
            name,
            "a[i]",
            torch="a.index_select(0, i)",
            numpy="a.take(i, 0)",
            waits=True,
            a=a,
            i=integers(count, below=a.shape[0]),
        )

    def scatter(size, name, length, *row):
        """No index repeats, since the peers do not say which value would stay."""
        a = floats(length, *row)
        return size(name, "a[i] = b", waits=True, a=a, i=permutation(length), b=a)

    def masked(size, name, a, share=0.5):
        return size(name, "a[c]", waits=True, a=a, c=mask(a.shape[0], share=share))

    yield small("element to the host", "float(a[3, 4])", waits=True, a=floats(32, 32))
    yield gather(small, "gather", floats(4096), 1000)
    yield gather(middling, "gather", floats(m), m)
    yield gather(large, "gather", floats(n // 4), n // 4)
    yield gather(large, "gather rows of 256", floats(*scale.rows_of(256)), n // 256)
    yield gather(large, "embedding float16", floats(side, 1024, dtype="float16"), n // 1024)
    yield gather(lopsided, "gather rows of 3", floats(n // 16, 3), n // 4)
    yield gather(lopsided, "table of 256 uint8", pixels(256), n // 2)
    yield large(
        "gather columns",
        "xp.take(a, i, axis=1)",
        torch="a.index_select(1, i)",
        waits=True,
        a=floats(side, side),
        i=integers(side // 2, below=side),
    )
    pairs = dict.fromkeys("ij", integers(n // 8, below=side))
    yield large("gather by two indices", "a[i, j]", waits=True, a=floats(side, side), **pairs)
    yield large(
        "take_along_axis",
        "xp.take_along_axis(a, i, axis=1)",
        torch="a.gather(1, i)",
        waits=True,
        a=floats(n // 4096, 1024),
        i=integers(n // 4096, 1024, below=1024),
    )
    yield scatter(small, "scatter", 1000)
    yield scatter(large, "scatter", n // 4)
    yield scatter(large, "scatter rows of 128", n // 256, 128)
    yield masked(small, "mask", floats(1000))
    yield masked(middling, "mask", floats(m))
    yield masked(large, "mask", floats(n))
    yield masked(lopsided, "mask 1% of rows of 16", floats(*scale.rows_of(16)), share=0.01)
    for size, length in (small, 1000), (large, n):
        yield size(
            "clear under a mask",
            "a[c] = 0",
            torch="a.masked_fill_(c, 0)",
            cupy="xp.copyto(a, 0, where=c) or a",
            a=floats(length),
            c=mask(length),
        )


def searching(scale):
    n, m = scale.large, scale.middling
    yield small("argmax", "a.argmax()", a=floats(1000))
    yield middling("argmin", "a.argmin()", a=floats(m))
    yield large("argmax", "a.argmax()", a=floats(n))
    yield large("argmax of rows", "a.argmax(axis=1)", a=floats(*scale.rows_of(1000)))
    yield large("argmin of columns", "a.argmin(axis=0)", a=floats(*scale.square))
    yield lopsided("argmax rows of 10", "a.argmax(axis=1)", a=floats(*scale.rows_of(10)))

    nonzero = {"code": "xp.nonzero(a)", "torch": "a.nonzero(as_tuple=True)", "waits": True}
    yield small("nonzero", **nonzero, numpy="a.nonzero()", a=mask(1000))
    yield large("nonzero", **nonzero, a=mask(n))
    yield large("nonzero 1% of a matrix", **nonzero, a=mask(*scale.square, share=0.01))
    yield large("count_nonzero", "xp.count_nonzero(a)", a=mask(n))
    search = "xp.searchsorted(a, b)"
    yield small("searchsorted", search, a=ascending(1000), b=floats(100))
    yield large("searchsorted", search, a=ascending(m), b=floats(n // 8))
    yield lopsided("searchsorted 100 bins", search, a=ascending(100), b=floats(n // 4))


def sorts(scale):
    def order(size, name, a):
        """CuPy's sorts are always stable."""
        return size(name, "xp.argsort(a, stable=True)", cupy="xp.argsort(a)", a=a)

    def values(size, name, a, axis=-1):
        return size(name, f"xp.sort(a, axis={axis})", torch=f"a.sort({axis}).values", a=a)

    n = scale.large // 4
    yield values(small, "sort", floats(1000))
    yield order(small, "argsort", floats(1000))
    yield values(middling, "sort 100,000", floats(100_000))
    yield order(middling, "argsort int32", integers(scale.middling, below=1 << 30, dtype="int32"))
    yield values(large, "sort", floats(n))
    yield values(large, "sort int64", integers(n, below=1 << 50))
    yield order(large, "argsort", floats(n))
    yield values(large, "sort rows of 1,024", floats(n // 1024, 1024))
    yield values(large, "sort columns", floats(512, n // 512), axis=0)
    yield order(lopsided, "argsort rows of 32", floats(n // 32, 32))


def sets(scale):
    def unique(size, name, a, kind="values"):
        extra = "" if kind == "values" else f", return_{kind}=True"
        peers = dict.fromkeys(("torch", "numpy"), f"xp.unique(a{extra})")
        return size(name, f"xp.unique_{kind}(a)", **peers, waits=True, a=a)

    n, m, labels = scale.large // 4, scale.middling, partial(integers, dtype="int32")
    yield unique(small, "unique", integers(1000, below=100))
    yield unique(middling, "unique_inverse", integers(m, below=m // 4), "inverse")
    yield unique(large, "unique", floats(n))
    yield unique(large, "unique_counts", labels(n, below=1000), "counts")
    yield large("isin", "xp.isin(a, b)", a=labels(n, below=100_000), b=labels(1000, below=100_000))
