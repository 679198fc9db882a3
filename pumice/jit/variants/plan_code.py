"""A plan as Python expressions: its conditions, its grid, and the values that are packed.

    size(0) <= shape(out, 0)    ->    (geometry.size[0] <= a0.layout.shape[0])

The leaf with the number `n` is in the variable `a{n}`. No name of the user's goes into the text.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, Protocol

from pumice.jit.variants.script import compiled
from pumice.plan.arguments import ArgumentTree
from pumice.plan.artifact import Plan
from pumice.plan.formulas import Formula


class LaunchSize(Protocol):
    """What a plan reads of a launch's geometry."""

    @property
    def size(self) -> Sequence[int] | None: ...
    @property
    def grid(self) -> Sequence[int] | None: ...
    @property
    def shared_bytes(self) -> int: ...


class Access(NamedTuple):
    """The expressions that read a leaf. All but the first are for an array."""

    value: str
    layout: str
    address: str
    low_address: str
    high_address: str


@cache
def as_view(number: int) -> Access:
    """Return the access to a leaf whose variable holds a `View`, or a number."""
    x = f"a{number}"
    return Access(x, f"{x}.layout", f"{x}.address", f"{x}.low_address", f"{x}.high_address")


@cache
def as_guarded_view(number: int) -> Access:
    """Return the access to a `View` whose layout has a variable of its own."""
    return as_view(number)._replace(layout=f"layout{number}")


@cache
def as_numpy_array(number: int) -> Access:
    """Return the access to a NumPy array, whose layout and address have variables of their own."""
    layout, address = f"layout{number}", f"address{number}"
    low, high = f"{address} + {layout}.below", f"{address} + {layout}.above"
    return Access(f"a{number}", layout, address, low, high)


_FORMULA_LEAVES = {
    "number": "{0}",
    "scalar": "{0.value}",
    "shape": "{0.layout}.shape[{1}]",
    "stride": "{0.layout}.steps[{1}]",
    "address": "{0.address}",
    "span": "{0.layout}.span",
    "apart": "({0.high_address} <= {1.low_address} or {1.high_address} <= {0.low_address})",
    "size": "geometry.size[{0}]",
    "grid": "geometry.grid[{0}]",
    "shared_bytes": "geometry.shared_bytes",
}


def _expression(formula: Formula, tree: ArgumentTree, access: Callable[[int], Access]) -> str:
    def spell(part: Formula) -> str:
        operands = (access(tree.numbers[x]) if isinstance(x, str) else x for x in part.args)
        return _FORMULA_LEAVES[part.head].format(*operands)

    return f"({formula.render(spell)})"


def meets(
    condition: Formula, tree: ArgumentTree, values: Sequence[Any], geometry: LaunchSize | None
) -> bool:
    """Return whether a launch meets a condition. `values` has a view or a number for each leaf."""
    variables = {as_view(n).value: value for n, value in enumerate(values)}
    code = compiled(_expression(condition, tree, as_view), "<plan>", "eval")
    return eval(code, {"geometry": geometry, **variables})


class PlanCode(NamedTuple):
    """Writes the expressions of one plan. They may use the variant's `encoders` by that name."""

    plan: Plan
    tree: ArgumentTree
    encoders: Sequence[object]
    """For each slot and then each tensor map, the function that gives its bits, or `None`."""
    access: Callable[[int], Access] = as_view

    @property
    def variables(self) -> list[str]:
        return [self.access(n).value for n in range(len(self.tree.leaves))]

    def expression(self, formula: Formula) -> str:
        return _expression(formula, self.tree, self.access)

    def is_right(self, among: Callable[[Formula], bool] | None = None) -> list[str]:
        """Return the conditions under which the variant gives the right results."""
        return [self.expression(x) for x in filter(among, self.plan.requires)]

    def is_fastest(self, among: Callable[[Formula], bool] | None = None) -> list[str]:
        """Return the conditions under which no other variant would be faster."""
        return [f"not {self.expression(x)}" for x in filter(among, self.plan.lacks)]

    def slot(self, number: int) -> str:
        value = self.expression(self.plan.slots[number].formula)
        return f"encoders[{number}]{value}" if self.encoders[number] else value

    def packed(self, slot: Callable[[int], str] | None = None) -> list[str]:
        """Return all the values to pack, in order. `slot` may write each slot in another way."""
        count = len(self.plan.slots)
        arrays = (self.access(self.tree.numbers[x.array]) for x in self.plan.tensor_maps)
        maps = [f"encoders[{n}]({x.address}, {x.layout})" for n, x in enumerate(arrays, count)]
        return [*maps, *map(slot or self.slot, range(count))]
