"""An exported kernel, with all that the build must know of it settled: types, constants, launch."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, SupportsIndex

from pumice.aot.export import Export, exports
from pumice.aot.extents import ArrayStandIn, Extent, evaluate, formula_of
from pumice.aot.profiles import Profile
from pumice.dialects.function import kernels
from pumice.dialects.types import ArrayType
from pumice.jit import geometry
from pumice.jit.arguments import conform
from pumice.jit.compiler import PipelineChoice
from pumice.jit.cpp import CppDefinition
from pumice.jit.definitions import Definition, FunctionDefinition, ModuleDefinition
from pumice.jit.kernel import Kernel
from pumice.language import dtypes
from pumice.language.captures import Captures
from pumice.language.errors import CompileError, Diagnostic, LaunchError, Location, PumiceError
from pumice.language.python.lazy import cached_property
from pumice.language.signature import (
    MAX_RANK,
    WARP_SIZE,
    ArraySpec,
    Bundle,
    Fixed,
    Form,
    Group,
    Parameter,
    Scalar,
    Spec,
)
from pumice.plan.arguments import ArgumentTree
from pumice.plan.formulas import Formula, leaf


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    doc: str
    definition: Definition
    pipeline: PipelineChoice
    specs: dict[Parameter, Spec]
    """The parameters' types as they are annotated, whatever the options make of them."""
    form: Form
    geometry: dict[Formula, Formula]
    """What each `size`, `grid` and `shared_bytes` is, in terms of the arguments."""

    @cached_property
    def tree(self) -> ArgumentTree:
        """The arguments with the types that the kernel sees."""
        return self._tree(self.definition.options.float)

    @cached_property
    def declared_tree(self) -> ArgumentTree:
        """The same leaves with the types that the caller passes, which `float=` does not change."""
        return self._tree(None)

    def _tree(self, float_type: dtypes.DType | None) -> ArgumentTree:
        return ArgumentTree([x.name for x in self.specs], list(self.specs.values()), float_type)

    @property
    def arrays(self) -> dict[str, ArraySpec]:
        return {x.name: x.spec for x in self.tree.leaves if isinstance(x.spec, ArraySpec)}

    @property
    def scalars(self) -> dict[str, Scalar]:
        """Every number that the kernel is passed, with the type that it has there."""
        return {x.name: x.spec for x in self.tree.leaves if isinstance(x.spec, Scalar)}


@contextmanager
def blaming(definition: Definition) -> Iterator[None]:
    """Turn an error about an export into a `CompileError` at its kernel."""
    try:
        yield
    except (TypeError, ValueError, LaunchError) as error:
        if isinstance(error, CompileError):
            raise
        code = definition.function.__code__ if isinstance(definition, FunctionDefinition) else None
        place = code and Location(code.co_filename, code.co_firstlineno)
        message = f"`{definition.name}` cannot be exported: {error}"
        raise CompileError([Diagnostic("export", message, place)]) from None


def _names(parameters: Sequence[Parameter], kind: type) -> list[str]:
    return [x.name for x in parameters if x.kind is kind]


def _only(known: list[str], given: Mapping[str, Any], where: str, what: str) -> None:
    if unknown := [name for name in given if name not in known]:
        raise ValueError(f"{where} names `{unknown[0]}`, which is not one of its {what}")


def _spec(x: Parameter, ndim: int, constants: Mapping[str, Any]) -> Spec:
    if x.kind is Fixed:
        if x.name not in constants:
            raise ValueError(
                f"`{x.name}` has no value. Give it a default, or put it among the `constants` of "
                "`pm.export` or of a profile"
            )
        return conform(x, Fixed(constants[x.name]), None)
    if x.kind is Group:
        raise TypeError(f"`{x.name}` is a tuple, which C cannot pass: give each item a parameter")
    if x.dtype is None:
        raise TypeError(
            f"`{x.name}` needs an annotation that gives its type, such as `pm.Array[pm.float32]`, "
            "`pm.In[pm.float32]`, `pm.float32`, `int` or `pm.Const[int]`"
        )
    if x.kind is ArraySpec:
        return ArraySpec(x.dtype, ndim if x.ndim is None else x.ndim)
    return Bundle(x.dtype, x.weak) if x.kind is Bundle else Scalar(x.dtype, x.weak)


def _parameters(definition: Definition) -> Sequence[Parameter]:
    """Of a kernel that is IR already, only the types there say which arrays are read-only."""
    if not isinstance(definition, ModuleDefinition):
        return definition.parameters
    (function,) = kernels(definition.module((), None, WARP_SIZE, Captures()))
    types = {name: value.type for name, value in function.parameters.items()}
    frozen = {name for name, x in types.items() if isinstance(x, ArrayType) and x.read_only}
    return [replace(x, read_only=x.name in frozen) for x in definition.parameters]


def _specs(definition: Definition, marked: Export, name: str, profile: Profile) -> dict[Any, Spec]:
    parameters, (common, own) = _parameters(definition), profile.constants_for(name)
    ranks = marked.ndim if isinstance(marked.ndim, Mapping) else {}
    usual = 1 if isinstance(marked.ndim, Mapping) else marked.ndim
    if not all(isinstance(x, SupportsIndex) for x in (usual, *ranks.values())):
        raise TypeError(f"`ndim=` takes an integer, or a dict of them by name, not {marked.ndim!r}")
    _only(_names(parameters, ArraySpec), ranks, "`ndim=`", "arrays")
    _only(_names(parameters, Fixed), marked.constants, "`constants=`", "`pm.Const` parameters")
    _only(_names(parameters, Fixed), own, "the profile", "`pm.Const` parameters")
    declared = definition.signature.parameters.values()
    defaults = {x.name: x.default for x in declared if x.default is not x.empty}
    constants = {**defaults, **marked.constants, **common, **own}
    return {x: _spec(x, ranks.get(x.name, usual), constants) for x in parameters}


def _stand_ins(specs: dict[Parameter, Spec]) -> dict[str, Any]:
    known: dict[str, Any] = {}
    for x, spec in specs.items():
        if isinstance(spec, ArraySpec):
            known[x.name] = ArrayStandIn(x.name, spec)
        elif isinstance(spec, Fixed):
            known[x.name] = spec.value
        elif isinstance(spec, Scalar) and dtypes.is_integer(spec.dtype):
            known[x.name] = Extent(leaf("scalar", x.name))
    return known


def _launch(marked: Export, known: dict[str, Any]) -> tuple[Form, dict[Formula, Formula]]:
    arrays = {name: x for name, x in known.items() if isinstance(x, ArrayStandIn)}

    def formulas(option: str, sizes: Any, most: int) -> list[Formula]:
        try:
            found = evaluate(sizes, known)
            parts = list(map(formula_of, found if isinstance(found, tuple | list) else [found]))
        except Exception as error:  # of the user's own function
            raise ValueError(f"in `{option}=`: {error}") from None
        if not 0 < len(parts) <= most:
            raise ValueError(f"`{option}=` takes at most {most} sizes, and gave {len(parts)}")
        if negative := [x for x in parts if x.head == "number" and x.args[0] < 0]:
            raise ValueError(f"`{option}=` cannot be {negative[0]}")
        return parts

    def fixed(option: str, most: int = 3) -> Any:
        if (sizes := getattr(marked, option)) is None:
            return None
        parts = formulas(option, sizes, most)
        if any(x.head != "number" for x in parts):
            raise ValueError(f"`{option}=` is compiled in, so it may depend only on constants")
        return tuple(x.args[0] for x in parts) if most > 1 else parts[0].args[0]

    if marked.grid is None and marked.tiles is None:
        over = marked.over
        if over is None and [x.ndim for x in arrays.values()] != [1]:
            raise ValueError(
                'say how it is launched, as in `pm.export(over="out")`. That goes without saying '
                "only for a kernel on a single 1-D array"
            )
        if over is None or isinstance(over, str):
            name = next(iter(arrays)) if over is None else over
            _only(list(known), {name: 0}, "`over=`", "arrays and integers")
            over = (arrays[name].shape or 1) if name in arrays else known[name]
        sizes = formulas("over", over, MAX_RANK)
        return Form(rank=len(sizes)), {leaf("size", axis): x for axis, x in enumerate(sizes)}
    if marked.tiles is None:
        option, form = "grid", geometry.form_of(fixed("block"), fixed("cluster"))
    else:
        option, form = "tiles", geometry.tiled_form(fixed("warps", 1), fixed("stages", 1))
    grid = [*formulas(option, getattr(marked, option), 3), *[leaf("number", 1)] * 2]
    (shared_bytes,) = formulas("shared_bytes", marked.shared_bytes or 0, 1)
    axes = {leaf("grid", axis): grid[axis] for axis in range(3)}
    return form, axes | {leaf("shared_bytes"): shared_bytes}


def _entry(kernel: Kernel[...], marked: Export, profile: Profile) -> Entry:
    definition = copy.copy(kernel.definition)
    name = definition.name if marked.name is None else marked.name
    with blaming(definition):
        if isinstance(definition, CppDefinition):
            raise ValueError("it is CUDA C++, which nvcc builds")
        options = profile.options_over(definition.options)
        if options != definition.options and not isinstance(definition, FunctionDefinition):
            raise ValueError("it is IR already, so a profile cannot change its options")
        definition.options = options
        specs = _specs(definition, marked, name, profile)
        launch = _launch(marked, _stand_ins(specs))
    doc = inspect.cleandoc(vars(kernel).get("__doc__") or "")
    return Entry(name, doc, definition, kernel.pipeline, specs, *launch)


def entries_of(values: Iterable[Any], profile: Profile) -> list[Entry]:
    found = dict.fromkeys(x for x in values if isinstance(x, Kernel))
    entries = [_entry(x, marked, profile) for x in found for marked in exports.get(x, ())]
    constants = {x.name for entry in entries for x in entry.specs if x.kind is Fixed}
    for name, value in profile.constants.items() if entries else ():
        if isinstance(value, dict) and name not in (entry.name for entry in entries):
            raise PumiceError(f"the profile has constants for `{name}`, which is not exported")
        if not isinstance(value, dict) and name not in constants:
            raise PumiceError(
                f"the profile's constant `{name}` is a `pm.Const` parameter of no exported kernel"
            )
    return entries
