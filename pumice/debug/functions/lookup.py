"""Finds the handler of a function that a kernel calls."""

import operator
from functools import partial
from types import BuiltinMethodType
from typing import Any

from pumice.debug.functions import containers, matrices, members, numeric, parallel, reshaping, tile
from pumice.debug.machine import Handler, Machine
from pumice.debug.operations.calls import is_in
from pumice.debug.values.kinds import Refusal, is_tuple_type
from pumice.debug.values.numbers import is_number
from pumice.language import records, remedies

_HANDLERS = numeric.FUNCTIONS | containers.STRUCTURAL | parallel.ANYWHERE | parallel.IN_BLOCKS
_HANDLERS |= matrices.FUNCTIONS | members.FUNCTIONS
_HANDLERS |= reshaping.in_front_of(_HANDLERS.copy())

SEE_NEGATIVE_CONSTANTS = {pow, operator.pow, *parallel.ANYWHERE}
"""The functions to which a negative constant means something else than a run-time number."""


def handler_of(m: Machine, function: Any) -> Handler:
    if is_in(function, _HANDLERS):
        handler = _HANDLERS[function]
        return tile.lift_to_tiles(function, handler) if m.launch.is_tiled else handler
    if is_in(function, tile.FUNCTIONS):
        return tile.FUNCTIONS[function]
    if records.is_struct(function):
        return partial(containers.make_record, function)
    if isinstance(function, records.VectorType):
        return partial(matrices.make_typed, function)
    if is_tuple_type(function):
        return lambda m, /, *args, **keywords: function(*args, **keywords)
    if isinstance(function, BuiltinMethodType) and is_number(function.__self__):
        return lambda m: function()
    raise Refusal("unsupported-call", f"a kernel cannot call `{remedies.name_of(function)}` here")
