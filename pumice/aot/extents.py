"""Runs a user's function of sizes on stand-ins, to learn the formula that C is to compute."""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from pumice.language import dtypes
from pumice.language.signature import ArraySpec, Fixed, Scalar
from pumice.plan.arguments import GroupBranch, Leaf, Node, leaves_of
from pumice.plan.formulas import Formula, binary, leaf


def formula_of(size: Any) -> Formula:
    if isinstance(size, Extent):
        return size.formula
    if isinstance(size, str):
        raise TypeError(
            f"{size!r} is a name, which only `over=` takes, and only alone. Give a function of "
            "the parameters, such as `lambda h, w: (h, w)`"
        )
    if abs(number := operator.index(size)) >= 2**63:
        raise ValueError(f"{number} does not fit 64 bits")
    return leaf("number", number)


def _arithmetic(symbol: str) -> tuple[Callable[[Any, Any], Extent], ...]:
    def apply(left: Any, right: Any) -> Extent:
        return Extent(binary(symbol, formula_of(left), formula_of(right)))

    return apply, lambda right, left: apply(left, right)


class Extent:
    """An integer that is known only when the kernel is called."""

    def __init__(self, formula: Formula) -> None:
        self.formula = formula

    __add__, __radd__ = _arithmetic("+")
    __sub__, __rsub__ = _arithmetic("-")
    __mul__, __rmul__ = _arithmetic("*")
    __floordiv__, __rfloordiv__ = _arithmetic("//")
    __mod__, __rmod__ = _arithmetic("%")

    def __neg__(self) -> Extent:
        return Extent(binary("-", 0, self.formula))

    def __repr__(self) -> str:
        return str(self.formula)

    def _refuse(self, *_: Any) -> NoReturn:
        raise TypeError(f"`{self}` is not known until the call, so it takes only + - * // and %")

    def __truediv__(self, other: Any) -> NoReturn:
        raise TypeError("a size cannot be divided with `/`: `-(-a // b)` divides and rounds up")

    __bool__ = __index__ = __rtruediv__ = __pow__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse  # pyright: ignore


class ArrayStandIn:
    def __init__(self, name: str, label: str, spec: ArraySpec) -> None:
        """`name` is the array's in the IR. As in a kernel, the axes of its vectors are left out."""
        self._label, self.dtype, self.ndim = label, spec.item_type, spec.leading_ndim
        self.itemsize = self.dtype.itemsize
        self.shape = tuple(Extent(leaf("shape", name, axis)) for axis in range(self.ndim))
        self.size: Any = math.prod(self.shape[1:], start=self.shape[0]) if self.shape else 1

    def __len__(self) -> NoReturn:
        raise TypeError(f"`len` must give a number at once: write `{self._label}.shape[0]`")

    def __repr__(self) -> str:
        return f"the array `{self._label}`"


class Unusable:
    """Stands for a number of a state that no size may depend on, such as a float."""

    def __init__(self, label: str) -> None:
        self._label = label

    def _refuse(self, *_: Any) -> NoReturn:
        raise TypeError(f"a size may depend on shapes and integers, but not on `{self._label}`")

    __bool__ = __index__ = __int__ = __float__ = __getattr__ = __getitem__ = __neg__ = _refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = _refuse
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse  # pyright: ignore


def stand_in(node: Node) -> Any:
    """Return what a function of sizes is given for an argument."""
    match node:
        case GroupBranch():
            return node.join([stand_in(child) for child in node.children])
        case Leaf(spec=ArraySpec() as spec):
            return ArrayStandIn(node.name, node.label, spec)
        case Leaf(spec=Fixed(value)):
            return value
        case Leaf(spec=Scalar(dtype)) if dtypes.is_integer(dtype):
            return Extent(leaf("scalar", node.name))
        case _:
            return Unusable(leaves_of(node)[0].label)


def evaluate(sizes: Any, known: Mapping[str, Any]) -> Any:
    """`sizes` itself or, if it is a function, its result for the values that it names."""
    if not callable(sizes):
        return sizes
    parameters = inspect.signature(sizes).parameters.values()
    for x in parameters:
        if x.name not in known and x.default is x.empty:
            raise TypeError(
                f"`{x.name}` is not one of the kernel's arrays, integers, states and constants, "
                f"which are {', '.join(f'`{name}`' for name in known)}"
            )
    return sizes(**{x.name: known[x.name] for x in parameters if x.name in known})
