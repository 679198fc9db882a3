"""The signatures of the names that a kernel uses. The front end gives them their meaning."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, NoReturn, Protocol

import numpy as np

from pumice.language.errors import PumiceError
from pumice.language.items import as_item, check_ends_with, item_type
from pumice.language.signature import ArraySpec

MAX_CONSTANT_BYTES = 1 << 20

OPERATION = "__pumice_operation__"
"""The attribute of a function that stands for an operation of another package's."""

Order = Literal["relaxed", "acquire", "release", "acq_rel", "seq_cst"]
Scope = Literal["block", "device", "system"]


def _outside_a_kernel(name: str) -> NoReturn:
    raise PumiceError(f"`pm.{name}` has a meaning only inside a `@pm.kernel` function")


def _in_a_builder(function: Callable[..., Any], *args: Any) -> Any:
    """Write a call if an argument is a value of an `ir.KernelBuilder`."""
    for x in args:
        if hasattr(type(x), "__pumice_call__"):
            return x.__pumice_call__(function, *args)
    _outside_a_kernel(function.__name__)


def global_id(axis: int = 0) -> int:
    """The index of this work item along an axis of the launch."""
    _outside_a_kernel("global_id")


class Ids(NamedTuple):
    """What `global_ids()` gives in a launch by blocks."""

    x: Any
    y: Any
    z: Any


def global_ids(ndim: int | None = None) -> tuple[int, ...]:
    """The index of this work item along each axis: those of `over`, or by blocks (x, y, z).

    By blocks, `x, y = global_ids()` leaves z out, and so does `global_ids(2)`.
    """
    _outside_a_kernel("global_ids")


def global_size(axis: int = 0) -> int:
    """The number of work items along an axis of the launch."""
    _outside_a_kernel("global_size")


class Axes:
    """`x`, `y` and `z` of one of `thread_idx`, `block_idx`, `block_dim` and `grid_dim`."""

    x: Any
    y: Any
    z: Any

    def __init__(self, name: str, read: Callable[[str, str], Any] | None = None) -> None:
        self.name = name
        self._read = read

    def __getattr__(self, axis: str) -> Any:
        if axis not in ("x", "y", "z"):
            raise AttributeError(axis)
        return self._read(self.name, axis) if self._read else _outside_a_kernel(self.name)

    def __reduce__(self) -> str:
        return self.name


thread_idx, block_idx = Axes("thread_idx"), Axes("block_idx")
block_dim, grid_dim = Axes("block_dim"), Axes("grid_dim")


def shared(shape: int | tuple[int, ...], dtype: Any) -> Any:
    """An array that the threads of a block share. It starts with unspecified values."""
    _outside_a_kernel("shared")


def dynamic_shared(dtype: Any) -> Any:
    """The launch's `shared_bytes`, as a 1-D array. Every call sees the same bytes."""
    _outside_a_kernel("dynamic_shared")


def local(shape: int | tuple[int, ...], dtype: Any) -> Any:
    """An array of this work item's own, filled with zeros."""
    _outside_a_kernel("local")


def barrier() -> None:
    """Wait for every thread of the block, and see what each of them wrote before."""
    _outside_a_kernel("barrier")


def fence(scope: Scope = "device") -> None:
    """Order this work item's earlier accesses before its later ones, for all in `scope`."""
    _outside_a_kernel("fence")


def uniform(x: Any) -> Any:
    """Assert that the whole block holds the same `x`, so that it may decide on a barrier."""
    _outside_a_kernel("uniform")


class _Update(Protocol):
    def __call__(
        self, array: Any, index: Any, value: Any, *, order: Order = ..., scope: Scope = ...
    ) -> Any: ...


def _update(name: str, meaning: str) -> _Update:
    def update(
        array: Any, index: Any, value: Any, *, order: Order = "relaxed", scope: Scope = "device"
    ) -> Any:
        _outside_a_kernel(f"atomic.{name}")

    update.__name__, update.__qualname__ = name, f"atomic.{name}"  # by which pickle finds it
    update.__doc__ = f"Replace `old = array[index]` with `{meaning}`, and return `old`."
    return staticmethod(update)


class atomic:
    """Accesses to one element that no other work item can come between."""

    add = _update("add", "old + value")
    sub = _update("sub", "old - value")
    min = _update("min", "min(old, value)")
    max = _update("max", "max(old, value)")
    and_ = _update("and_", "old & value")
    or_ = _update("or_", "old | value")
    xor = _update("xor", "old ^ value")
    exchange = _update("exchange", "value")

    @staticmethod
    def compare_exchange(
        array: Any,
        index: Any,
        expected: Any,
        new: Any,
        *,
        order: Order = "relaxed",
        scope: Scope = "device",
    ) -> Any:
        """Write `new` if `array[index]` has the bits of `expected`. Return what was there."""
        _outside_a_kernel("atomic.compare_exchange")

    @staticmethod
    def load(array: Any, index: Any, *, order: Order = "relaxed", scope: Scope = "device") -> Any:
        _outside_a_kernel("atomic.load")

    @staticmethod
    def store(
        array: Any, index: Any, value: Any, *, order: Order = "relaxed", scope: Scope = "device"
    ) -> None:
        _outside_a_kernel("atomic.store")


class warp:
    """Operations among `size` neighbouring threads of a block, which must reach them together.

    A shuffle from a lane that does not exist gives the thread its own value.
    """

    size: ClassVar[int]

    @staticmethod
    def lane() -> int:
        """This thread's place in its warp."""
        _outside_a_kernel("warp.lane")

    @staticmethod
    def shuffle(x: Any, lane: Any) -> Any:
        """`x` of the thread at `lane % size`."""
        _outside_a_kernel("warp.shuffle")

    @staticmethod
    def shuffle_xor(x: Any, mask: Any) -> Any:
        """`x` of the thread at `lane() ^ mask`."""
        _outside_a_kernel("warp.shuffle_xor")

    @staticmethod
    def shuffle_up(x: Any, delta: Any) -> Any:
        """`x` of the thread at `lane() - delta`."""
        _outside_a_kernel("warp.shuffle_up")

    @staticmethod
    def shuffle_down(x: Any, delta: Any) -> Any:
        """`x` of the thread at `lane() + delta`."""
        _outside_a_kernel("warp.shuffle_down")

    @staticmethod
    def ballot(condition: Any) -> Any:
        """A uint64 with a bit set for each lane whose condition holds."""
        _outside_a_kernel("warp.ballot")

    @staticmethod
    def match_any(x: Any) -> Any:
        """A uint64 with a bit set for each lane that has the same `x`. NaN matches NaN."""
        _outside_a_kernel("warp.match_any")

    @staticmethod
    def barrier() -> None:
        """Wait for every thread of the warp, and see what each of them wrote before."""
        _outside_a_kernel("warp.barrier")

    @staticmethod
    def any(condition: Any) -> bool:
        _outside_a_kernel("warp.any")

    @staticmethod
    def all(condition: Any) -> bool:
        _outside_a_kernel("warp.all")

    @staticmethod
    def sum(x: Any) -> Any:
        _outside_a_kernel("warp.sum")

    @staticmethod
    def min(x: Any) -> Any:
        _outside_a_kernel("warp.min")

    @staticmethod
    def max(x: Any) -> Any:
        _outside_a_kernel("warp.max")


def is_warp(thing: object) -> bool:
    """Whether `thing` is the namespace `warp`, or `pm.warp`, which extends it for the host."""
    return isinstance(thing, type) and issubclass(thing, warp)


class block:
    """Operations among all the threads of a block, which must reach them together.

    Threads count in the order of `thread_idx`, x fastest. Every thread gets a reduction's result.
    """

    @staticmethod
    def sum(x: Any) -> Any:
        """Bools and narrow integers are summed in 32 bits, and narrow floats in float32."""
        _outside_a_kernel("block.sum")

    @staticmethod
    def min(x: Any) -> Any:
        """NaN, if any thread has it."""
        _outside_a_kernel("block.min")

    @staticmethod
    def max(x: Any) -> Any:
        _outside_a_kernel("block.max")

    @staticmethod
    def reduce(x: Any, op: Callable[[Any, Any], Any]) -> Any:
        """Combine every thread's `x`, in order, with an associative function."""
        _outside_a_kernel("block.reduce")

    @staticmethod
    def scan(
        x: Any, op: Callable[[Any, Any], Any], exclusive: bool = False, init: Any = None
    ) -> Any:
        """Combine `init`, the `x` of each earlier thread and, unless `exclusive`, its own."""
        _outside_a_kernel("block.scan")


class cluster:
    """Blocks that run together and can reach each other's shared memory: `configure(cluster=)`."""

    @staticmethod
    def size() -> int:
        """The number of blocks in a cluster."""
        _outside_a_kernel("cluster.size")

    @staticmethod
    def rank() -> int:
        """This block's place in its cluster, x fastest."""
        _outside_a_kernel("cluster.rank")

    @staticmethod
    def barrier() -> None:
        """Wait for every thread of the cluster, and see what each of them wrote before."""
        _outside_a_kernel("cluster.barrier")

    @staticmethod
    def shared(array: Any, rank: Any) -> Any:
        """The same shared array, as the block at `rank` has it."""
        _outside_a_kernel("cluster.shared")


class grid:
    """All the blocks of a launch."""

    @staticmethod
    def barrier() -> None:
        """Wait for every thread of the grid, and see what each of them wrote before.

        The grid must fit on the device at once: see `Kernel.max_blocks`.
        """
        _outside_a_kernel("grid.barrier")


def require(condition: bool, message: str) -> None:
    """For Pumice's own library: refuse a call unless a constant condition holds."""
    if not condition:
        raise TypeError(message)


def dot(a: Any, b: Any) -> Any:
    """The dot product of two `pm.vec`. Narrow floats are multiplied and summed in float32."""
    return _in_a_builder(dot, a, b)


def cross(a: Any, b: Any) -> Any:
    """The cross product of two `pm.vec` of three numbers."""
    return _in_a_builder(cross, a, b)


def length(a: Any) -> Any:
    """The Euclidean length of a `pm.vec`: float32 for narrow floats, and float64 for integers."""
    return _in_a_builder(length, a)


def copy(x: Any) -> Any:
    """The method `x.copy()` of a record, a vector or a number."""
    _outside_a_kernel("copy")


def fma(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, rounded once."""
    return _in_a_builder(fma, a, b, c)


def rsqrt(x: Any) -> Any:
    """`1 / math.sqrt(x)`, which is faster on a GPU."""
    return _in_a_builder(rsqrt, x)


def popcount(x: Any) -> int:
    """The number of bits that are set in an integer, at its own width."""
    return _in_a_builder(popcount, x)


def ptx(text: str, /, *values: Any, returns: Any = ()) -> Any:
    """Instructions of PTX. In the text, `%0` is the first result, and the values come last.

    `returns` is a dtype, or a tuple of them for a tuple of results.
    """
    raise PumiceError("`pm.cuda.ptx` has a meaning only inside a kernel that runs on CUDA")


def bitcast(x: Any, dtype: Any) -> Any:
    """The bits of `x`, read as another type of the same size."""
    _outside_a_kernel("bitcast")


@dataclass(frozen=True, eq=False)
class Constant:
    """A frozen array that kernels read from their own code."""

    DESCRIPTION = "a constant array"

    array: np.ndarray
    item_shape: tuple[int, ...] = ()
    """The last lengths of the array, if it holds vectors or matrices."""

    def __getitem__(self, index: Any) -> Any:
        return self.array[index]

    def __len__(self) -> int:
        return len(self.array)

    def __reduce__(self) -> tuple[Any, ...]:
        """NumPy's own pickle of the array would come back writable."""
        return constant, (self.array, item_type(self.array.dtype, self.item_shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def size(self) -> int:
        return self.array.size


def constant(array: Any, dtype: Any = None) -> Constant:
    """Copy and freeze an array, so that kernels can capture it.

    With a `dtype` such as `pm.vec[pm.int32, 2]`, it is an array of vectors.
    """
    item = None if dtype is None else as_item(dtype)
    item_shape = getattr(array, "item_shape", ()) if item is None else item.shape
    array = np.asarray(array, None if item is None else item.base)
    ArraySpec(array.dtype, array.ndim)
    check_ends_with(array.shape, item_shape)
    if array.nbytes > MAX_CONSTANT_BYTES:
        raise ValueError(
            f"a constant array holds at most {MAX_CONSTANT_BYTES} bytes, not {array.nbytes}; "
            "pass this one as an argument"
        )
    return Constant(np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape), item_shape)
