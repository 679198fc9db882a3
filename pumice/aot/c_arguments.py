"""How C declares a kernel's arguments, and how it reaches each array and number in them.

    def step(fluid: Fluid, n: int)    ->    typedef struct lib_Fluid {
                                              float *density; int64_t density_length;
                                              double dt;
                                            } lib_Fluid;
                                            lib_step(context, lib_Fluid fluid, int64_t n)

A struct's members are declared exactly as parameters are. What is compiled in is left out.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pumice.aot import names
from pumice.aot.c_types import Types, is_narrow
from pumice.aot.entries import Entry
from pumice.language import dtypes
from pumice.language.dtypes import DType
from pumice.language.python.classes import origin_of
from pumice.language.records import spell_path
from pumice.language.signature import ArraySpec, Fixed, Group, Scalar, Spec, steps_into
from pumice.plan.arguments import Branch, Leaf, Node, leaves_of


@dataclass(frozen=True)
class Variable:
    """A parameter of a C function, or a member of a struct."""

    name: str
    spec: Spec
    node: Node
    shape: Sequence[str] = ()
    """For an array, the names of the variables that follow it and give its shape."""
    members: Sequence[Variable] = ()

    @property
    def has_arrays(self) -> bool:
        return any(isinstance(x.spec, ArraySpec) for x in leaves_of(self.node))


def parameters_of(entry: Entry) -> list[Variable]:
    specs = list(entry.specs.values())
    return _variables([x.name for x in entry.specs], specs, entry.declared_tree.roots)


def _variables(
    steps: Sequence[str | int], specs: Sequence[Spec], nodes: Sequence[Node]
) -> list[Variable]:
    spelled = [x if isinstance(x, str) else f"item{x}" for x in steps]
    taken, found = set(spelled), []
    for name, spec, node in zip(spelled, specs, nodes, strict=True):
        if all(isinstance(x.spec, Fixed) for x in leaves_of(node)):
            continue
        if isinstance(spec, Group):
            assert isinstance(node, Branch)
            members = _variables(steps_into(spec.kind, len(spec.items)), spec.items, node.children)
            found.append(Variable(name, spec, node, members=members))
        else:
            rank = spec.leading_ndim if isinstance(spec, ArraySpec) else 0
            axes = ["length"] if rank == 1 else [f"shape{axis}" for axis in range(rank)]
            shape = [names.unused(f"{name}_{x}", taken) for x in axes]
            found.append(Variable(name, spec, node, shape))
    return found


@dataclass(frozen=True)
class Declarations:
    """Declares the variables of one of an entry's two functions."""

    entry: Entry
    types: Types
    is_resident: bool

    def of(self, variable: Variable, mark: str = "", hint: str | None = None) -> list[str]:
        """Return the declarations of a variable and of its shape. `mark` comes before each name.

        `hint` names what holds the variable, if that is a struct.
        """
        spec, name, is_member = variable.spec, mark + variable.name, hint is not None
        hint = f"{hint or self.entry.name}_{variable.name}"
        if isinstance(spec, Group):
            return [f"{self._struct(variable, spec, hint)} {name}"]
        if isinstance(spec, ArraySpec):
            assert isinstance(variable.node, Leaf)
            const = "const " * self.entry.is_read_only(variable.node)
            pointer = f"{const}{self.types.of(spec.dtype, hint)} *{name}"
            first = f"{self.types.prefix}_buffer {name}" if self.is_resident else pointer
            return [first, *(f"int64_t {mark}{x}" for x in variable.shape)]
        assert not isinstance(spec, Fixed)
        if isinstance(spec, Scalar) and is_narrow(spec.dtype):
            return [f"double {name}"]
        declared = self.types.declaration(spec.dtype, name, hint)
        return [f"const {declared}" if spec.dtype.shape and not is_member else declared]

    def _struct(self, variable: Variable, spec: Group, hint: str) -> str:
        own = hint if origin_of(spec.kind) in (tuple, dict) else spec.kind.__name__
        for member in variable.members:
            names.check_alone(member.name, f"in `{own}`, the field")
        lines = ["; ".join(self.of(member, hint=hint)) for member in variable.members]
        suffix = "_resident" * (self.is_resident and variable.has_arrays)
        # One class may hold other types in another kernel, or in another parameter.
        return self.types.struct([own + suffix, hint + suffix], lines)


class Place(NamedTuple):
    """Where a C function finds one of the kernel's arrays or numbers."""

    leaf: Leaf
    text: str
    shape: Sequence[str] = ()
    """For an array, the length of each axis."""
    held: DType | None = None
    """For a number, the type that C has it in. A float of under 32 bits is then its bits."""


def places(variables: Sequence[Variable], start: str, depth: int = 1) -> Iterator[Place]:
    """Yield the place of each leaf that is not compiled in. `start` comes before each name."""
    for variable in variables:
        spec, node, text = variable.spec, variable.node, start + variable.name
        if isinstance(spec, Group):
            yield from places(variable.members, f"{text}.", depth + 1)
        elif isinstance(spec, ArraySpec):
            assert isinstance(node, Leaf)
            shape = [*(start + x for x in variable.shape), *map(str, spec.item_shape)]
            yield Place(node, text, shape)
        elif isinstance(spec, Scalar):
            assert isinstance(node, Leaf)
            yield Place(node, text, held=dtypes.FLOAT64 if is_narrow(spec.dtype) else spec.dtype)
        else:  # C spells the way into a record or a vector as Python does.
            for leaf in leaves_of(node):
                assert isinstance(leaf.spec, Scalar)
                yield Place(leaf, text + spell_path(leaf.path[depth:]), held=leaf.spec.dtype)
