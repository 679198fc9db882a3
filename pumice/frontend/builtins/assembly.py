"""`pm.cuda.ptx`, which puts inline PTX in a kernel."""

import re

from xdsl.dialects.builtin import StringAttr

from pumice.dialects import cuda
from pumice.dialects.types import VALUE_TYPES
from pumice.frontend.values.compound.arrays import ArrayValue, as_dtype
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.conversions import adopt, type_of
from pumice.frontend.values.scalars.value import Value, describe
from pumice.frontend.values.trace import Trace
from pumice.language.signature import Scalar

_REGISTERS = "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"


def ptx(t: Trace, text: Traced, /, *values: Traced, returns: Traced = ()) -> Traced:
    if not isinstance(text, str):
        raise t.error("type", f"PTX is a constant string, not {describe(text)}")
    if any(isinstance(x, ArrayValue) for x in values):
        help = "load and store in Python, or write the whole kernel with `pm.cuda.kernel`"
        raise t.error("type", "PTX takes numbers, and cannot be given an array's address", help)
    given = returns if isinstance(returns, tuple) else (returns,)
    results = [Scalar(as_dtype(t, x)) for x in given]
    types = [type_of(t, x) for x in values]
    for type in (*results, *types):
        if type.weak or type.dtype.name not in _REGISTERS:
            help = f"cast or bitcast to one of {', '.join(_REGISTERS)}"
            raise t.error("type", f"no register of PTX has the type {type}", help)
    if problem := cuda.numbering_problem(text, len(results) + len(values)):
        raise t.error("arguments", problem, "the results are numbered first, from %0")
    named = set(map(int, re.findall(r"%(\d+)", text.replace("%%", ""))))
    if unset := set(range(len(results))) - named:
        message = f"the text never gives the result %{min(unset)} a value"
        raise t.error("arguments", message, "the results are numbered first, from %0")
    if not (results or values):  # NVRTC then takes the text as it stands.
        text = text.replace("%%", "%")
    operands = [adopt(t, x, type) for x, type in zip(values, types, strict=True)]
    kinds = [VALUE_TYPES[x.dtype] for x in results]
    op = t.insert(cuda.PtxOp, operands, kinds, text=StringAttr(text))
    t.effects += 1
    found = tuple(Value(t, x, type) for x, type in zip(op.results, results, strict=True))
    return (found or None) if isinstance(returns, tuple) else found[0]
