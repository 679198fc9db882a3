"""Translates a Python function of elements to a region of the `array` dialect."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from xdsl.ir import Block

from pumice.dialects import array
from pumice.dialects.locations import location_of, to_attribute
from pumice.frontend.syntax.inlining import call_with_source
from pumice.frontend.translate import Translator
from pumice.frontend.values.compound.aggregates import conform, numbers
from pumice.frontend.values.scalars.conversions import cast
from pumice.language import records
from pumice.language.captures import Captures
from pumice.language.dtypes import DType
from pumice.language.errors import Location
from pumice.language.signature import Options
from pumice.passes.lowering.lower_views import lower_views

_OURS = str(Path(__file__).parents[1]) + os.sep


def _call(function: Callable[..., object], arguments: Sequence[object]) -> Any:
    return function(*arguments)


def region_of(
    function: Callable[..., object],
    types: Sequence[DType | type],
    dtype: DType,
    caller: Location,
    captures: Captures,
) -> Block:
    """Return a block that takes the parts of some elements, and yields those of the result.

    Each of `types` is a dtype, or a class of Python number.
    """
    b = Translator("region", Options())
    t = b.trace
    t.source = caller
    given = tuple(b.scalar(chr(ord("a") + n % 26) * (1 + n // 26), x) for n, x in enumerate(types))
    value = conform(t, call_with_source(t, _call, [function, given], {}, captures), dtype)
    parts = zip(numbers(value), records.leaves(dtype), strict=True)
    t.insert(array.YieldOp, [cast(t, x, part) for x, (_, part, _) in parts])
    lower_views(t.function)  # since a function of arrays is read before any pass runs on it
    for op in t.function.body.walk():
        op.location = to_attribute(_users(location_of(op)) or caller)
    return t.function.body.detach_block(0)


def _users(location: Location | None) -> Location | None:
    """Return a location without the steps through Pumice's own functions."""
    if location is None:
        return None
    caller = _users(location.caller)
    return caller if location.file.startswith(_OURS) else replace(location, caller=caller)
