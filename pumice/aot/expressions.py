"""A launch's formulas as C. Arithmetic that could overflow goes through the glue's `numbers.h`."""

from collections.abc import Iterable

from pumice.aot.c_types import float_constant
from pumice.aot.entries import Entry
from pumice.language import dtypes
from pumice.plan.artifact import Slot
from pumice.plan.formulas import LEAVES, Formula

MARK = "p_"
"""Before each of the user's names."""

_LEAVES = {
    "number": "{}",
    "scalar": "{}",
    "shape": "{}->shape[{}]",
    "stride": "{}->stride[{}]",
    "address": "{}->address",
    "span": "{}->span",
    "apart": "pm_apart({}, {})",
    "size": "call->size[{}]",
    "grid": "call->grid[{}]",
    "shared_bytes": "call->shared_bytes",
}
_FUNCTIONS = {
    "+": "pm_add",
    "-": "pm_subtract",
    "*": "pm_multiply",
    "//": "pm_floor_divide",
    "%": "pm_remainder",
    "<=": "pm_at_most",
    "==": "pm_equal",
}


def leaf_text(part: Formula) -> str:
    return _LEAVES[part.head].format(*(MARK + x if isinstance(x, str) else x for x in part.args))


class Expressions:
    """Within a function that has `call`, and the variables that `declarations` gives."""

    def __init__(self, entry: Entry) -> None:
        self._arrays, self._scalars = entry.arrays, entry.scalars

    def declarations(self, formulas: Iterable[Formula]) -> list[str]:
        used = {name for x in formulas for name in x.parameters()}
        lines = {
            name: f"const pm_array *{MARK}{name} = &call->arrays[{n}];"
            for n, name in enumerate(self._arrays)
        }
        for n, (name, type) in enumerate(self._scalars.items()):
            kind, member = (
                ("double", "real") if dtypes.is_float(type.dtype) else ("int64_t", "integer")
            )
            lines[name] = f"const {kind} {MARK}{name} = call->scalars[{n}].{member};"
        return [line for name, line in lines.items() if name in used]

    def _is_unsigned(self, x: Formula) -> bool:
        return x.head == "scalar" and self._scalars[x.args[0]].dtype == dtypes.UINT64

    def _is_plain(self, x: Formula) -> bool:
        return x.head in LEAVES and x.head != "address" and not self._is_unsigned(x)

    def of(self, formula: Formula) -> str:
        match formula.head, *formula.args:
            case _ if self._is_unsigned(formula):
                return f"pm_signed((uint64_t){leaf_text(formula)})"
            case "address", _:
                return f"(int64_t){leaf_text(formula)}"
            case head, *_ if head in LEAVES:
                return leaf_text(formula)
            case "and", left, right:
                return f"{self.of(left)} && {self.of(right)}"
            case "or", left, right:
                return f"(({self.of(left)}) || ({self.of(right)}))"
            case "==", Formula("%", (x, Formula("number", (n,)))), Formula("number", (0,)) if (
                n > 0 and (self._is_plain(x) or x.head == "address")
            ):
                return f"{leaf_text(x)} % {n} == 0"
            case ("<=" | "==") as symbol, left, right if self._is_plain(left) and self._is_plain(
                right
            ):
                return f"{self.of(left)} {symbol} {self.of(right)}"
            case _:
                return f"{_FUNCTIONS[formula.head]}({', '.join(map(self.of, formula.args))})"

    def slot(self, slot: Slot) -> str:
        """A `pm_slot`."""
        formula, dtype = slot.formula, slot.dtype
        value = leaf_text(formula) if formula.head in LEAVES else self.of(formula)
        if dtypes.is_float(dtype):
            value = f"pm_bits_of({float_constant(dtype)}, {value})"
        elif formula.head != "address":
            value = f"(uint64_t){value}"
        return f"{{{dtype.itemsize}, {value}}}"
