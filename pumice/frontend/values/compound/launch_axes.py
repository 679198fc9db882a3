"""Reads `pm.thread_idx`, `pm.block_idx`, `pm.block_dim` and `pm.grid_dim`."""

from pumice.dialects import kernel
from pumice.frontend.values.scalars.value import Index, Value
from pumice.frontend.values.trace import Trace
from pumice.language.names import Axes
from pumice.language.signature import INT

_AXES: dict[str, type[kernel.LaunchIndex]] = {
    "thread_idx": kernel.ThreadIdxOp,
    "block_idx": kernel.BlockIdxOp,
    "block_dim": kernel.BlockDimOp,
    "grid_dim": kernel.GridDimOp,
}


def read_axis(t: Trace, name: str, axis: str) -> Index:
    number = "xyz".index(axis)
    if name == "block_dim" and t.block_shape:
        return t.block_shape[number]
    return Value(t, t.index(_AXES[name], number), INT)


def read_axes(t: Trace, axes: Axes) -> tuple[Index, ...]:
    return tuple(read_axis(t, axes.name, axis) for axis in "xyz")
