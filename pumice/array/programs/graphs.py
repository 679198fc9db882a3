"""What a program is compiled from: an `array.func` as plain data, made with no compiler."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pumice.array.programs.nodes import Outdated, Place
from pumice.language.dtypes import INT64, DType

Axes = tuple[str, ...]


class Parameter(NamedTuple):
    type: Any
    """A dtype or, for a number, perhaps its class."""
    axes: Axes | None
    """A number has `None`."""


class Places(NamedTuple):
    """Each element's place along some axes, in row-major order."""

    axes: Axes
    type: DType = INT64


class Rows(NamedTuple):
    """What a reduction is along. The dialect's `along` says what each field means."""

    axes: Axes
    most: int
    rows: int
    width: int
    in_order: bool


class Operation(NamedTuple):
    function: Callable[..., Any] | Outdated
    type: DType
    axes: Axes
    operands: tuple[int, ...]
    place: Place
    along: Rows | None


class Store(NamedTuple):
    value: int
    target: int
    overlaps: tuple[int, ...]
    place: Place


class Graph(NamedTuple):
    name: str
    fastmath: bool
    values: tuple[Parameter | Places | Operation, ...]
    stores: tuple[Store, ...]
    has_lanes: bool
    chains_blocks: bool
