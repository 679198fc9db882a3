"""What to write in a kernel in place of a function or a method of NumPy's that it lacks."""

_OF_TILES = {
    **{name: f"use `tile.{name}(x, axis)`" for name in ("sum", "min", "max")},
    **dict.fromkeys(("prod", "any", "all"), "use `tile.reduce(x, op)`"),
    **dict.fromkeys(("zeros", "ones", "empty", "full"), "use `tile.zeros` or `tile.full`"),
    "mean": "divide `tile.sum(x, axis)` by the length",
    "dot": "use `tile.dot(a, b)`",
    "arange": "use `tile.arange`",
    "transpose": "use `x.T`",
}
_IN_NUMPY = "sum prod min max mean std var any all argmin argmax count_nonzero dot eye asarray"
_OF_OTHERS = {
    **{name: f"use `np.{name}`" for name in _IN_NUMPY.split()},
    **dict.fromkeys(
        ("zeros", "ones", "empty", "full"),
        "use `pm.local(shape, dtype)`, or `np.zeros(shape)` for a vector or a matrix",
    ),
    **dict.fromkeys(("eig", "eigvals"), "for a symmetric matrix, use `np.linalg.eigh`"),
    **dict.fromkeys(("pinv", "lstsq"), "use `np.linalg.svd`, or `np.linalg.qr` and `solve`"),
    "matrix_power": "multiply with `@`",
    "arange": "use `range`",
    "flatten": "use `ravel()`, which gives a view",
    "astype": "cast what you read, as in `a[i].astype(dtype)`",
}

_NUMPY = ("numpy", "numpy.linalg")

ROWS = (
    "a row is a vector only if its length is known, so take `a[i, :3]` or `pm.vec(a[i, :3])`, "
    "annotate the array as `pm.Array[pm.vec[pm.float32, 3]]`, or pass "
    "`pm.asarray(a, pm.vec[pm.float32, 3])`"
)

NO_AXES = "it has no axes, so read its one element as `a[()]`"


def how_to_call(function: object) -> str | None:
    """For arguments that do not fit. CUDA's atomics take an address, where ours take two things."""
    name = getattr(function, "__qualname__", "")
    if not name.startswith("atomic."):
        return None
    return f"give the array and then one index, as in `pm.{name}(a, (i, j), ...)`"


def instead_of(name: str, of_tiles: bool) -> str | None:
    return (_OF_TILES if of_tiles else _OF_OTHERS).get(name.rpartition(".")[2])


def name_of(function: object) -> str:
    """NumPy's functions keep their module, since `sum` alone would be Python's."""
    name = getattr(function, "__name__", None) or type(function).__name__
    module = str(getattr(function, "__module__", None))
    return f"np{module.removeprefix('numpy')}.{name}" if module in _NUMPY else name
