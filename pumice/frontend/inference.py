"""Finds the type of what a function returns, by translating a call of it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pumice.frontend.growth import Attempt, translate_within_limit
from pumice.frontend.syntax.inlining import call_with_source
from pumice.frontend.translate import Translator
from pumice.frontend.values.compound.aggregates import Complex, Record, lift
from pumice.frontend.values.scalars.conversions import type_of
from pumice.frontend.values.scalars.value import describe, is_numeric
from pumice.language.captures import Captures
from pumice.language.dtypes import DType
from pumice.language.signature import Options


def _call_on(function: Callable[..., object], arrays: Sequence[tuple[Any, bool]]) -> Any:
    return function(*(x[()] if is_array else x for x, is_array in arrays))


def result_dtype(
    function: Callable[..., object], arguments: Sequence[DType | type], captures: Captures
) -> DType:
    """Return the dtype of a function's result.

    Each of `arguments` is the dtype of an array's element, or a class of Python number.
    """
    return translate_within_limit(partial(_result_dtype, function, arguments, captures))


def _result_dtype(
    function: Callable[..., object],
    arguments: Sequence[DType | type],
    captures: Captures,
    attempt: Attempt,
) -> DType:
    b = Translator("inference", Options())
    given = tuple(
        (b.scalar(f"x{n}", x), False) if isinstance(x, type) else (b.array(f"x{n}", x, 0), True)
        for n, x in enumerate(arguments)
    )
    t = b.trace
    result = lift(t, call_with_source(t, _call_on, [function, given], {}, captures, attempt.growth))
    if isinstance(result, Complex | Record):
        return result.dtype
    if not is_numeric(result):
        name = getattr(function, "__name__", "the function")
        raise TypeError(f"`{name}` must return a number or a record, not {describe(result)}")
    return type_of(t, result).dtype
