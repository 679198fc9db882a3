"""A kernel in CUDA C++, which is launched and tracked as any other is."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from pumice.jit.geometry import Geometry, form_of
from pumice.jit.kernel import Extents, Kernel
from pumice.jit.specialization import Specialization
from pumice.jit.variants.plan_code import meets
from pumice.jit.variants.variant import Prepared, Variant
from pumice.language.captures import Captured
from pumice.language.errors import CompileError, Diagnostic, LaunchError
from pumice.language.python.lazy import cached_property
from pumice.language.signature import ArraySpec, Form, Options, Parameter, Scalar, Spec
from pumice.plan.artifact import Artifact, Plan, Slot
from pumice.plan.formulas import Formula, binary, chain, leaf
from pumice.runtime import devices
from pumice.runtime.device import Device

if TYPE_CHECKING:
    from pumice.codegen.cuda.written import Declared, Written
    from pumice.explain.compiled import Compiled


class CppDefinition:
    def __init__(self, source: str, name: str, flags: Sequence[str]) -> None:
        self.source, self.name, self.flags = source, name, tuple(flags)
        self.options = Options.of(False, True, None, None, False)
        self._built: dict[tuple[str, bool], Written] = {}

    def built(self, target: str, with_assembly: bool = False) -> Written:
        from pumice.codegen.cuda.written import build

        if (key := (target, with_assembly)) not in self._built:
            architecture = target.removeprefix("cuda:")
            self._built[key] = build(
                self.source, self.name, architecture, self.flags, with_assembly
            )
        return self._built[key]

    @cached_property
    def declared(self) -> Sequence[Declared]:
        target = devices.device().target
        return self.built(target if target.startswith("cuda:") else "cuda:sm_90").parameters

    @cached_property
    def parameters(self) -> Sequence[Parameter]:
        return [self._parameter(f"argument_{n}", x) for n, x in enumerate(self.declared, 1)]

    def _parameter(self, name: str, x: Declared) -> Parameter:
        if not x.is_pointer and x.dtype is None:
            message = f"`{name}` of `{self.name}` is neither a number nor a pointer"
            raise CompileError([Diagnostic("parameter", message, help="pass it through an array")])
        kind = ArraySpec if x.is_pointer else Scalar
        return Parameter(name, kind, x.dtype, read_only=x.is_read_only)

    @cached_property
    def signature(self) -> inspect.Signature:
        kind = inspect.Parameter.POSITIONAL_ONLY
        return inspect.Signature([inspect.Parameter(x.name, kind) for x in self.parameters])

    def module(self, *args: Any, **keywords: Any) -> NoReturn:
        raise LaunchError(f"`{self.name}` is CUDA C++, so it has no IR and runs only on CUDA")


def _example(parameter: Parameter) -> Spec:
    """A pointer to `void` or to a struct has no dtype, and takes any array."""
    dtype = np.dtype(np.uint8) if parameter.dtype is None else parameter.dtype
    return ArraySpec(dtype) if parameter.kind is ArraySpec else Scalar(dtype)


def _is_contiguous(name: str, rank: int) -> Iterator[Formula]:
    step = leaf("number", 1)
    for axis in reversed(range(rank)):
        length = leaf("shape", name, axis)
        yield binary("or", length.at_most(1), leaf("stride", name, axis).equals(step))
        step *= length


class CppSpecialization(Specialization):
    _definition: Any

    def _conditions(self) -> Iterator[tuple[Formula, str]]:
        """What a bare pointer takes for granted, and what to say if it is not so."""
        for argument, x in zip(self.tree.leaves, self._definition.declared, strict=True):
            name, spec = argument.name, argument.spec
            if isinstance(spec, ArraySpec) and spec.ndim:
                dense = chain("and", list(_is_contiguous(name, spec.ndim)))
                is_empty = leaf("span", name).equals(0)
                yield binary("or", dense, is_empty), f"`{name}` must be contiguous, in C's order"
            if x.is_pointer and x.alignment > 1:
                aligned = leaf("address", name).multiple_of(x.alignment)
                yield aligned, f"`{name}` must begin at a multiple of {x.alignment} bytes"

    def select(
        self, values: Sequence[Any], geometry: Geometry, device: Device
    ) -> tuple[Variant, Prepared]:
        for condition, problem in self._conditions():
            if not meets(condition, self.tree, values, geometry):
                raise LaunchError(f"{problem}, since `{self._definition.name}` takes a pointer")
        return super().select(values, geometry, device)

    def _build(self, device: Device, lookup: Any, launch_meets: Callable[..., bool]) -> Artifact:
        definition = self._definition
        if not device.target.startswith("cuda:"):
            raise LaunchError(f"`{definition.name}` is CUDA C++, which cannot run on {device}")
        return self.artifact(device.target, definition.built(device.target))

    def artifact(self, target: str, written: Written) -> Artifact:
        definition, block = self._definition, self._form.block
        if block is None or self._form.cluster:
            raise LaunchError(
                f"launch `{definition.name}` by `[grid, block]`, and state any cluster in its C++"
            )
        symbol, declared, made = written
        named = {x.name: how for x, how in zip(self.tree.leaves, declared, strict=True)}
        pointers = frozenset(name for name, x in named.items() if x.is_pointer)
        plan = Plan(
            requires=tuple(condition for condition, _ in self._conditions()),
            lacks=(),
            slots=tuple(
                Slot(leaf("address", name), np.dtype(np.uint64))
                if x.is_pointer
                else Slot(leaf("scalar", name), np.dtype(x.dtype))
                for name, x in named.items()
            ),
            grid=tuple(leaf("grid", axis) for axis in range(3)),
            block=block,
            shared_bytes=0,
            pool_bytes=0,
            reads=pointers,
            writes=frozenset(name for name in pointers if not named[name].is_read_only),
            messages=(),
            prints=False,
        )
        code = definition.source, (), made.assembly, made.code, made.log, made.options
        return Artifact(target, symbol, plan, *code, warnings=(), stages=())


class CppKernel(Kernel[...]):
    definition: Any

    def compile(
        self,
        *example_args: Any,
        target: str = "cuda:sm_90",
        block: Extents | None = None,
        cluster: Extents | None = None,
        locations: bool = False,
        warps: int | None = None,
        stages: int | None = None,
    ) -> Compiled:
        """The C++ fixes the types, so examples are only counted, and no pass runs."""
        from pumice.codegen.target import get_target
        from pumice.explain.compiled import Compiled
        from pumice.explain.step import Step

        definition, target = self.definition, get_target(target).name
        if not target.startswith("cuda:"):
            raise LaunchError(f"`{self.__name__}` is CUDA C++, which cannot run on {target}")
        if example_args:
            self.bind(example_args, {})
        given = [_example(x) for x in definition.parameters]
        form = form_of(1 if block is None else block, cluster)
        written = definition.built(target, with_assembly=True)
        artifact = CppSpecialization(definition, None, form, given).artifact(target, written)
        return Compiled(
            **vars(replace(artifact, lines=(None,) * len(artifact.source.split("\n")))),
            _name=self.__name__,
            _steps=[Step("source", 0, True, "", ())],
            _annotate=lambda: [(line, None) for line in artifact.assembly.split("\n")],
        )

    def specialization(
        self, device: Device, form: Form, given: Sequence[Spec], captured: Sequence[Captured] = ()
    ) -> Specialization:
        if device.driver.properties.interprets:
            raise LaunchError(f"`{self.__name__}` is CUDA C++, which cannot run on {device}")
        return super().specialization(device, form, given)

    def _specialize(
        self, form: Form, given: Sequence[Spec], captured: Sequence[Captured]
    ) -> Specialization:
        return CppSpecialization(self.definition, None, form, given)

    def __reduce__(self) -> tuple[Any, ...]:
        return kernel, (self.definition.source, self.definition.name, self.definition.flags)


def kernel(source: str, name: str, options: Sequence[str] = ()) -> Kernel[...]:
    """The `__global__` function of this name, such as "scale" or "scale<float>", in CUDA C++.

    A pointer takes a contiguous array, and is taken to be written unless it points to `const`.
    `options` go to NVRTC, as "-I" and "-D" do.
    """
    if isinstance(options, str) or not all(isinstance(x, str) for x in (source, name, *options)):  # pyright: ignore[reportUnnecessaryIsInstance]
        raise TypeError("`cuda.kernel` takes the C++ as text, a name, and a list of options")
    return CppKernel(CppDefinition(source.removeprefix("\ufeff"), name, options))
