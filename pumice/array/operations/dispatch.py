"""An elementwise operation: which function of its elements runs, and in what dtype."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from pumice.array.core import plans
from pumice.array.core.base import A, BaseArray
from pumice.array.core.operands import caster
from pumice.array.core.promotion import Type, kind_of, promote, rank_of, type_of
from pumice.array.engine.mapping import apply, apply_into
from pumice.language.dtypes import (
    BOOL,
    COMPLEX,
    FLOAT16,
    FLOAT64,
    INT8,
    DType,
    as_numpy_operand,
    integer_range,
    is_subclass_number,
)
from pumice.language.functions import FUNCTIONS, As
from pumice.library import body_named

Function = Callable[..., Any]
Widen = Callable[[DType, Sequence[Type]], DType]

_USUAL = frozenset([int, float])


def as_promoted(common: DType, types: Sequence[Type]) -> DType:
    return common


def bools_as_integers(common: DType, types: Sequence[Type]) -> DType:
    return INT8 if common == BOOL else common


def bools_as_floats(common: DType, types: Sequence[Type]) -> DType:
    return FLOAT16 if common == BOOL else common


def as_bools(common: DType, types: Sequence[Type]) -> DType:
    return BOOL


def integers_as_doubles(common: DType, types: Sequence[Type]) -> DType:
    return FLOAT64 if rank_of(common) < rank_of(FLOAT64) else common


def integers_as_floats(common: DType, types: Sequence[Type]) -> DType:
    """Widen integers to the narrowest float that holds each of them."""
    if rank_of(common) >= rank_of(FLOAT16):
        return common
    return promote([FLOAT16, *(common if isinstance(x, str) else x for x in types)])


class _Choice(NamedTuple):
    function: Function
    result: DType
    numbers: tuple[tuple[int, Function], ...]
    """The position of each Python number among the operands, and the cast that it needs."""


def _of_casts(function: Function, cast: Function, *operands: Any) -> Any:
    return function(*tuple(cast(x) for x in operands))


@cache
def _after_casts(function: Function, dtype: DType) -> Function:
    """Make `function` cast its operands. Unlike a closure, a `partial` can be cached on disk."""
    return partial(_of_casts, function, caster(dtype))


def _comparable(dtype: DType) -> Function:
    """Return a cast for comparisons, which makes an integer past the range an infinity."""
    valid = integer_range(dtype)
    return lambda n: (
        dtype.type(n) if int(n) in valid else np.float64(math.inf if n > 0 else -math.inf)
    )


def number_caster(dtype: DType) -> Function:
    """Return the cast of a Python number. As in NumPy, an integer must fit an integer dtype."""
    cast = dtype.type
    # ml_dtypes refuses an integer of more than 64 bits.
    return (lambda x: cast(float(x))) if kind_of(dtype) == "float" else cast


def check_update(name: str, result: DType, target: DType) -> None:
    """As in NumPy, a result may narrow in place, but not become a lower kind of number."""
    is_unsigning = (kind_of(result), kind_of(target)) == ("signed", "unsigned")
    if is_unsigning or rank_of(result) > rank_of(target):
        raise TypeError(f"`{name}` gives {result}, which cannot update an array of {target}")


@dataclass(eq=False, repr=False)
class Operation:
    """An elementwise operation, with a kernel-language function for each kind of dtype it takes."""

    name: str
    bools: Function | None = None
    integers: Function | None = None
    floats: Function | None = None
    complexes: Function | str | None = None
    """A string names a body in `pumice.library`, which is loaded when it is first needed."""
    _: KW_ONLY
    widen: Widen = as_promoted
    gives_bool: bool = False
    gives_real: bool = False
    check: Callable[[DType, Any], None] | None = None
    """Checks a last operand that is a Python integer. It is given the result's dtype too."""
    _choices: dict[tuple[Type, ...], _Choice] = field(default_factory=dict)

    def __call__(self, *operands: Any) -> Any:
        for x in operands:
            if isinstance(x, BaseArray) and x.is_uncopied:
                return x.use_in_place(self, operands)
        choice, typed = self._prepare(operands)
        return apply(choice.function, choice.result, *typed)

    def update(self, target: A, other: Any) -> A:
        """Update `target` in place. As in NumPy, `v += 1` on a value gives a new value instead."""
        if target.is_value:
            result = self(target, other)
            return result if result.ndim else result.as_value()
        (function, result, _), typed = self._prepare((target, other))
        if result != target.dtype:
            check_update(self.name, result, target.dtype)
        apply_into(target, function, *typed)
        return target

    def _prepare(self, operands: Sequence[Any]) -> tuple[_Choice, Sequence[Any]]:
        for x in operands:
            if not isinstance(x, BaseArray) and type(x) not in _USUAL and is_subclass_number(x):
                return self._prepare([*map(as_numpy_operand, operands)])
        if (choice := self._choices.get(types := tuple(map(type_of, operands)))) is None:
            choice = self._choices[types] = self._choose(types)
        return choice, self._typed(choice, operands) if choice.numbers else operands

    def _typed(self, choice: _Choice, operands: Sequence[Any]) -> list[Any]:
        typed = list(operands)
        if self.check and type(typed[-1]) is int:
            plans.convert(partial(self.check, choice.result), typed[-1])
        for position, cast in choice.numbers:
            typed[position] = plans.convert(cast, typed[position])
        return typed

    def _choose(self, types: Sequence[Type]) -> _Choice:
        dtype = self.widen(promote(types), types)
        function = (self.bools, self.integers, self.floats, self.complexes)[rank_of(dtype)]
        if function is None:
            raise TypeError(f"`{self.name}` does not take {' and '.join(map(str, types))}")
        if isinstance(function, str):
            function = body_named(function)
        strong = [x for x in types if not isinstance(x, str)]
        result = COMPLEX.get(dtype, dtype) if self.gives_real else dtype
        cast = number_caster(dtype)
        # A kernel compares integers of any two types by value, which promotion would spoil.
        is_exact = self.gives_bool and self.integers and all(rank_of(x) == 1 for x in strong)
        if is_exact and rank_of(dtype) == 1:
            cast = _comparable(dtype)
        elif not (is_exact and len(strong) == len(types)) and any(x != dtype for x in strong):
            function = _after_casts(function, dtype)
        numbers = tuple((n, cast) for n, x in enumerate(types) if isinstance(x, str))
        return _Choice(function, BOOL if self.gives_bool else result, numbers)


_WIDENINGS: dict[As, Widen] = {
    As.INTEGER: bools_as_integers,
    As.SMALL_FLOAT: integers_as_floats,
    As.DOUBLE: integers_as_doubles,
}
"""The widening for each type rule, by what that rule does with bools."""


def from_table(name: str, record: str, complexes: Function | None = None) -> Operation:
    """Make the operation that applies a function of `pumice.language.functions` to each element.

    `complexes` is its function of complex elements, if the record names no body for them.
    """
    function = FUNCTIONS[record]
    rule = function.rule
    assert rule
    spelling = function.operator or function.ufunc
    kinds = rule.on_bools, rule.on_integers, rule.on_floats
    bools, integers, floats = (spelling if kind is As.SAME else None for kind in kinds)
    return Operation(
        name,
        bools,
        integers,
        floats,
        complexes or function.on_complex,
        widen=_WIDENINGS.get(rule.on_bools, as_promoted),
        gives_bool=rule.gives_bool,
    )
