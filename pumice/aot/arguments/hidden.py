"""Finds the types of an exported kernel's arguments, with those that a launch would hide.

    class Wave:
        @pm.export(over="self.u")         ->    lib_step(context, lib_Wave self, float dt,
        def step(self, dt: pm.float32):                  float *damping, int64_t damping_length)
            ... damping[i] ...

`self` holds all the arrays and numbers of its object, so that a class's kernels share one struct.
Each array that the kernel captures is one more parameter.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from types import MemberDescriptorType
from typing import Any, NamedTuple

from pumice.aot.arguments.examples import Undeclared
from pumice.jit.arguments import conform
from pumice.jit.definitions import Definition, FunctionDefinition
from pumice.jit.hidden import HiddenArguments, Passed, until_learned
from pumice.jit.parameters import field_parameters
from pumice.jit.specialization import Specialization
from pumice.jit.states import is_object
from pumice.language import dtypes
from pumice.language.captures import Captured, Captures, holds_array
from pumice.language.errors import CompileError
from pumice.language.python.classes import MISSING, attributes_of, own_member
from pumice.language.records import spell_path, vec
from pumice.language.signature import (
    WARP_SIZE,
    ArraySpec,
    Bundle,
    Fixed,
    Form,
    Group,
    Parameter,
    Spec,
    steps_into,
)
from pumice.language.states import ObjectTuple
from pumice.plan.arguments import GroupBranch, argument_node
from pumice.runtime.interop import foreign
from pumice.runtime.views.view import View

Specs = dict[Parameter, Spec]


class Arguments(NamedTuple):
    specs: Specs
    """The parameters' types as they are declared, whatever the options make of them."""
    captured: Sequence[Captured]
    """The arrays that the last of those parameters stand for."""

    def translate(self, definition: Definition, form: Form, warp_size: int = WARP_SIZE) -> Any:
        """Run the front end, and return its module."""
        made = Specialization(definition, None, form, list(self.specs.values()), self.captured)
        captures = Captures(made.passed)
        return definition.module(made.explicit, form.block, warp_size, captures, form.rank)


def arguments_like(
    definition: Definition,
    parameters: Sequence[Parameter],
    examples: Sequence[Any],
    form_of: Callable[[Specs], Form],
) -> Arguments:
    """Return the types of some example arguments, and of what else the front end asks for."""
    hidden = HiddenArguments(definition)
    if parameters and parameters[0].name == "self":
        hidden.attributes = dict(_attributes(examples[0], "self", []))
    # Python has no value of every type that a parameter can have in C.
    values = [None if isinstance(x, Bundle) else x for x in examples]

    def attempt() -> Arguments:
        passed = Passed(hidden, parameters, values, _as_example, is_example=True)
        absent: list[str] = []
        specs: Specs = {}
        for n, parameter in enumerate(passed.parameters):
            is_type = n < len(examples) and isinstance(examples[n], Bundle)
            spec = conform(parameter, examples[n] if is_type else passed.specs[n], None)
            specs[parameter] = _settled(spec, passed.given[n], parameter.name, absent)
        arguments = Arguments(specs, passed.captured)
        if isinstance(definition, FunctionDefinition):
            try:
                with passed.learning():
                    arguments.translate(definition, form_of(specs))
            except CompileError as error:
                _blame_absent(error, absent)
                raise
        return arguments

    return until_learned(attempt)


def _as_example(_: Parameter, x: Any) -> Any:
    return foreign.example(x) if foreign.is_array(x) and not isinstance(x, View) else x


def _attributes(
    instance: Any, label: str, around: list[Any]
) -> Iterator[tuple[tuple[type, str], tuple[str, ...]]]:
    """Yield the attributes that hold arrays and numbers, of an object and of those inside it."""
    if not is_object(instance) or any(x is instance for x in around):
        return
    declared = {x: getattr(instance, x, MISSING) for x in field_parameters(type(instance))}
    names: list[str] = []
    for name, value in (declared | attributes_of(instance)).items():
        is_nested = name in declared or any(map(_is_array, attributes_of(value).values()))
        inner = (
            list(_attributes(value, f"{label}.{name}", [*around, instance])) if is_nested else []
        )
        yield from inner
        if inner or _is_array(value) or _is_numbers(value):
            names.append(name)
    yield (type(instance), label), tuple(names)


def _is_array(value: Any) -> bool:
    if isinstance(value, tuple | list | dict):
        return any(map(_is_array, value.values() if isinstance(value, dict) else value))
    return isinstance(value, ArraySpec) or holds_array(value)


def _is_numbers(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_is_numbers, value))
    return dtypes.is_number(value) or isinstance(value, vec) or Bundle.of(value) is not None


def _settled(spec: Spec, given: Any, label: str, absent: list[str]) -> Spec:
    """Compile in what objects get from their classes, which a launch would read each time."""
    if not isinstance(spec, Group):
        return spec
    branch = argument_node("_", spec)
    assert isinstance(branch, GroupBranch)
    is_an_object = issubclass(spec.kind, ObjectTuple)
    absent += (f"{label}.{name}" for name in vars(spec.kind).get("_absent", ()))
    items: list[Spec] = []
    steps = steps_into(spec.kind, len(spec.items))
    for step, item, value in zip(steps, spec.items, branch.split(given), strict=True):
        inner = label + spell_path((step,))
        if is_an_object and _is_of_its_class(given, str(step), inner) and not holds_array(value):
            items.append(Fixed(value))
        else:
            items.append(_settled(item, value, inner, absent))
    return replace(spec, items=tuple(items))


def _is_of_its_class(instance: Any, name: str, label: str) -> bool:
    member = own_member(type(instance), name)
    if name in attributes_of(instance) or isinstance(member, MemberDescriptorType):
        return False
    if member is MISSING or hasattr(type(member), "__get__"):
        raise TypeError(
            f"Python computes `{label}` at each launch, and a library cannot: "
            "store its value in an attribute of the instance"
        )
    return name not in field_parameters(type(instance))


def _blame_absent(error: CompileError, absent: Sequence[str]) -> None:
    """An example lacks the attributes whose types are unknown, which a real object would have."""
    for label in absent:
        name = label.rpartition(".")[2]
        if any(x.code == "attribute" and f"`{name}`" in x.message for x in error.diagnostics):
            raise Undeclared(label) from None
