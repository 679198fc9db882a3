"""An exported kernel, with all that the build must know of it settled: types, constants, launch."""

from __future__ import annotations

import copy
import inspect
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, SupportsIndex

from pumice.aot.arguments.examples import Examples, Undeclared, parts_of
from pumice.aot.arguments.hidden import Arguments, Specs, arguments_like
from pumice.aot.export import Export, exports
from pumice.aot.extents import ArrayStandIn, Unusable, evaluate, formula_of, stand_in
from pumice.aot.profiles import Profile, for_kernel
from pumice.dialects.function import kernels
from pumice.dialects.types import ArrayType
from pumice.jit import geometry
from pumice.jit.compiler import PipelineChoice
from pumice.jit.cpp import CppDefinition
from pumice.jit.definitions import Definition, FunctionDefinition, ModuleDefinition
from pumice.jit.kernel import Kernel
from pumice.language import dtypes
from pumice.language.captures import Captures
from pumice.language.errors import CompileError, Diagnostic, LaunchError, PumiceError
from pumice.language.python.lazy import cached_property
from pumice.language.signature import (
    MAX_RANK,
    WARP_SIZE,
    ArraySpec,
    Form,
    Parameter,
    Scalar,
)
from pumice.plan.arguments import ArgumentTree, Leaf
from pumice.plan.formulas import Formula, leaf


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    doc: str
    definition: Definition
    pipeline: PipelineChoice
    arguments: Arguments
    form: Form
    geometry: dict[Formula, Formula]
    """What each `size`, `grid` and `shared_bytes` is, in terms of the arguments."""
    examples: Examples
    """What gave those types. It knows each part by its label."""
    namespaces: Sequence[Mapping[str, Any]]
    """Where the names of its records may be found."""

    @property
    def specs(self) -> Specs:
        return self.arguments.specs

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

    def is_read_only(self, array: Leaf) -> bool:
        return array.read_only or any(x.read_only and x.name == array.path[0] for x in self.specs)

    def label_of(self, name: str) -> str:
        return self.tree.leaves[self.tree.numbers[name]].label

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
        place = definition.location if isinstance(definition, FunctionDefinition) else None
        reason = _remedy(error) if isinstance(error, Undeclared) else error
        message = f"`{definition.name}` cannot be exported: {reason}"
        raise CompileError([Diagnostic("export", message, place)]) from None


def _only(known: list[str], given: Mapping[str, Any], where: str, what: str) -> None:
    if unknown := [name for name in given if name not in known]:
        raise ValueError(f"{where} names `{unknown[0]}`, which is not one of its {what}")


def _remedy(error: Undeclared) -> str:
    if error.is_constant:
        return (
            f"`{error.label}` has no value. Give it a default, or put it among the `constants` of "
            "`pm.export` or of a profile"
        )
    return (
        f"`{error.label}` needs an annotation that gives its type, such as "
        "`pm.Array[pm.float32]`, `pm.In[pm.float32]`, `pm.float32`, `int`, `pm.Const[int]` or a "
        "dataclass of those, or a place among the `types` of `pm.export` or of a profile"
    )


def _parameters(definition: Definition) -> Sequence[Parameter]:
    """Of a kernel that is IR already, only the types there say which arrays are read-only."""
    if not isinstance(definition, ModuleDefinition):
        return definition.parameters
    (function,) = kernels(definition.module((), None, WARP_SIZE, Captures()))
    types = {name: value.type for name, value in function.parameters.items()}
    frozen = {name for name, x in types.items() if isinstance(x, ArrayType) and x.read_only}
    return [replace(x, read_only=x.name in frozen) for x in definition.parameters]


def _examples(marked: Export, name: str, profile: Profile, scope: Mapping[str, Any]) -> Examples:
    ranks = marked.ndim if isinstance(marked.ndim, Mapping) else {}
    usual = 1 if isinstance(marked.ndim, Mapping) else marked.ndim
    if not all(isinstance(x, SupportsIndex) for x in (usual, *ranks.values())):
        raise TypeError(f"`ndim=` takes an integer, or a dict of them by name, not {marked.ndim!r}")
    types = ChainMap(*reversed(for_kernel(profile.types, name)), dict(marked.types))
    constants = ChainMap(*reversed(for_kernel(profile.constants, name)), dict(marked.constants))
    return Examples(types, constants, ranks, usual, scope)


def _check_names(marked: Export, name: str, profile: Profile, examples: Examples) -> None:
    """Refuse a setting that no part has taken, since its name is probably misspelt."""
    _only(examples.arrays, examples.ranks, "`ndim=`", "annotated arrays")
    _only(examples.compiled_in, marked.constants, "`constants=`", "`pm.Const` parameters")
    _, own = for_kernel(profile.constants, name)
    _only(examples.compiled_in, own, "the profile", "`pm.Const` parameters")
    _only(examples.labels, marked.types, "`types=`", "parameters or their fields")
    _, own = for_kernel(profile.types, name)
    _only(examples.labels, own, "the profile", "parameters or their fields")


def _launch(marked: Export, specs: Specs) -> tuple[Form, dict[Formula, Formula]]:
    tree = ArgumentTree([x.name for x in specs], list(specs.values()))
    whole = {x.name: stand_in(root) for x, root in zip(specs, tree.roots, strict=True)}
    known = {name: x for name, x in whole.items() if not isinstance(x, Unusable)}
    leaves = {x.label: stand_in(x) for x in tree.leaves}
    arrays = {label: x for label, x in leaves.items() if isinstance(x, ArrayStandIn)}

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
            usable = {x: value for x, value in leaves.items() if not isinstance(value, Unusable)}
            _only(list(usable), {name: 0}, "`over=`", "arrays and integers")
            over = (arrays[name].shape or 1) if name in arrays else usable[name]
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


def _entry(
    kernel: Kernel[...], marked: Export, profile: Profile, namespace: Mapping[str, Any]
) -> Entry:
    definition = copy.copy(kernel.definition)
    name = definition.name if marked.name is None else marked.name
    with blaming(definition):
        if isinstance(definition, CppDefinition):
            raise ValueError("it is CUDA C++, which nvcc builds")
        options = profile.options_over(definition.options)
        if options != definition.options and not isinstance(definition, FunctionDefinition):
            raise ValueError("it is IR already, so a profile cannot change its options")
        definition.options = options
        homes = (
            [definition.function.__globals__] if isinstance(definition, FunctionDefinition) else []
        )
        examples = _examples(marked, name, profile, ChainMap(*homes, dict(namespace)))
        parameters = _parameters(definition)
        values = list(map(examples.of, parts_of(kernel, parameters)))
        _check_names(marked, name, profile, examples)
        arguments = arguments_like(definition, parameters, values, lambda x: _launch(marked, x)[0])
        launch = _launch(marked, arguments.specs)
    doc = inspect.cleandoc(vars(kernel).get("__doc__") or "")
    structs = {f"_{n}": x for n, x in enumerate(examples.structs)}
    return Entry(
        name, doc, definition, kernel.pipeline, arguments, *launch, examples, [structs, *homes]
    )


def entries_of(
    values: Iterable[Any], profile: Profile, namespace: Mapping[str, Any]
) -> list[Entry]:
    """`namespace` has the names that the text of a type may use, besides each kernel's globals."""
    values = [x for y in values for x in (vars(y).values() if isinstance(y, type) else [y])]
    found = dict.fromkeys(x for x in values if isinstance(x, Kernel))
    entries = [
        _entry(x, marked, profile, namespace) for x in found for marked in exports.get(x, ())
    ]
    constants = {label for entry in entries for label in entry.examples.compiled_in}
    labels = {label for entry in entries for label in entry.examples.labels}
    for what, settings, known, wanted in (
        ("constant", profile.constants, constants, "`pm.Const` parameter"),
        ("type", profile.types, labels, "parameter or a field"),
    ):
        for name, value in settings.items() if entries else ():
            if isinstance(value, dict) and name not in (entry.name for entry in entries):
                raise PumiceError(
                    f"the profile has {what}s for `{name}`, which is not exported. "
                    f'For a field of a parameter, quote the whole key: "{name}.field"'
                )
            if not isinstance(value, dict) and name not in known:
                raise PumiceError(
                    f"the profile's {what} `{name}` is a {wanted} of no exported kernel"
                )
    return entries
