"""Products of matrices and vectors. No library may round float32 to tf32."""

from functools import partial

from benchmarks.wide.case import complexes, floats, large, lopsided, middling, small

_OPERANDS = {"complex64": complexes}
_TOLERANCES = {"bfloat16": 2e-2, "float16": 4e-3}


def _product(size, name, left, right, dtype="float32", code="a @ b", **peers):
    data = _OPERANDS.get(dtype, partial(floats, dtype=dtype))
    tolerance = _TOLERANCES.get(dtype, 1e-4)
    return size(name, code, **peers, tolerance=tolerance, a=data(*left), b=data(*right))


def products(scale):
    n, side = scale.large, scale.product_side
    half, quarter = side // 2, side // 4

    def square(size, name, length, dtype="float32"):
        return _product(size, name, (length, length), (length, length), dtype)

    yield square(small, "matmul", 32)
    yield _product(small, "matrix times vector", (32, 32), (32,), "float64")
    yield _product(small, "dot", (1000,), (1000,))
    yield square(middling, "matmul", side // 8)
    yield square(middling, "matmul float16", quarter, "float16")

    yield square(large, "matmul", side)
    yield square(large, "matmul float64", half, "float64")
    yield square(large, "matmul complex64", half, "complex64")
    yield square(large, "matmul bfloat16", side, "bfloat16")
    yield square(large, "matmul bfloat16, half the side", half, "bfloat16")
    odd = (half + 1, half - 3), (half - 3, half + 7)
    yield _product(large, "matmul odd", *odd)
    yield _product(large, "matmul odd bfloat16", *odd, "bfloat16")
    yield _product(large, "a @ b.T", (half, half), (half, half), code="a @ b.T")
    yield _product(large, "batch of 128x64x128", (half // 4, 128, 64), (half // 4, 64, 128))
    yield _product(large, "matrix times vector", scale.square, scale.square[:1])
    yield _product(large, "vector times matrix", scale.square[:1], scale.square)
    yield _product(large, "dot", (n,), (n,))
    yield _product(
        large,
        "tensordot",
        (quarter, 32, 32),
        (32, 32, quarter),
        code="xp.tensordot(a, b, axes=2)",
        torch="xp.tensordot(a, b, 2)",
    )

    for rows in 16, 128:
        yield _product(lopsided, f"{rows} rows bfloat16", (rows, side), (side, side), "bfloat16")
    yield _product(lopsided, "8 rows", (8, side), (side, side))
    yield lopsided("a.T @ a, 64 columns", "a.T @ a", a=floats(*scale.rows_of(64)))
    yield _product(lopsided, "points times 3x3", (n // 4, 3), (3, 3))
    yield _product(lopsided, "batch of 4x4", (n // 64, 4, 4), (n // 64, 4, 4))
    yield _product(
        lopsided,
        "vecdot rows of 64",
        scale.rows_of(64),
        scale.rows_of(64),
        code="xp.vecdot(a, b)",
        torch="xp.linalg.vecdot(a, b)",
        cupy="(a * b).sum(1)",
    )
