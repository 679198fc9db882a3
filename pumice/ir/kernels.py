"""Kernels from the builder and from IR text, and each target's pipeline."""

from __future__ import annotations

from typing import Any

from pumice.codegen.target import get_target
from pumice.dialects.function import kernels
from pumice.frontend import methods
from pumice.frontend.builder import Builder
from pumice.jit.arguments import conform, declaration, spec_of
from pumice.jit.compiler import PipelineChoice
from pumice.jit.definitions import ModuleDefinition
from pumice.jit.inspection import as_example
from pumice.jit.kernel import Kernel
from pumice.jit.states import map_parts
from pumice.language.errors import CompileError, Diagnostic, Location
from pumice.language.signature import WARP_SIZES, Options, Parameter
from pumice.passes.base import Compilation
from pumice.passes.pipeline import Pipeline
from pumice.passes.validation import Validate
from pumice.plan.arguments import argument_node
from pumice.runtime import devices


class KernelBuilder(Builder):
    """Writes a kernel call by call. The options are those of `@pm.kernel`.

    Its warp operations are for one `warp_size`: by default, that of the chosen device, or else 32.
    """

    def __init__(
        self,
        name: str,
        *,
        fastmath: bool = False,
        checked: bool = True,
        float: Any = None,
        lanes: int | None = None,
        lineinfo: bool = False,
        pipeline: PipelineChoice = None,
        warp_size: int | None = None,
    ) -> None:
        if warp_size is None:
            warp_size = devices.warp_size()
        if warp_size not in WARP_SIZES:
            raise ValueError(f"`warp_size=` takes one of {WARP_SIZES}, not {warp_size!r}")
        options = Options.of(fastmath, checked, float, lanes, lineinfo)
        super().__init__(name, options, warp_size=int(warp_size))
        self._pipeline, self._float = pipeline, self._trace.float_type

    def state(self, name: str, like: object) -> Any:
        """Add a parameter for a tuple, a dataclass or a dict with the types that `like` has.

        An `ArraySpec` in it stands for an array. Its parts and its methods work on the result.
        """
        parameter = Parameter(name)
        given = spec_of(parameter, map_parts(as_example, parameter, like), is_example=True)
        spec = conform(parameter, given, self._float)
        declared = [*self._declared, declaration(name, spec)]
        state = self._declare(argument_node(name, spec))
        self._declared = declared  # in place of one for each of its leaves
        return methods.for_user(self._trace, state)

    def build(self) -> Kernel[...]:
        """The kernel so far. It is validated when it is compiled for a launch."""
        return Kernel(
            ModuleDefinition(self._module(), Options(float=self._float), self._declared),
            self._pipeline,
        )


def load(text: str, *, pipeline: PipelineChoice = None, file: str = "<ir>") -> Kernel[...]:
    """The kernel in a module of IR text, such as the first of `compile(...).stages`.

    `file` is the name that errors give the text.
    """
    if not isinstance(text, str):
        raise TypeError(f"`load` takes the text itself, not a {type(text).__name__}")
    context = Compilation()
    module = context.parse(text, file)
    Validate().apply(context, module)
    if len(found := kernels(module)) != 1:
        message = f"the text must hold one kernel, not {len(found)}"
        raise CompileError([Diagnostic("malformed-ir", message, Location(file, 1))])
    found[0].lacking = ()  # what one launch lacked, the next may have
    return Kernel(ModuleDefinition(module, Options()), pipeline)


def pipeline(target: str) -> Pipeline:
    """The passes that "cuda", "cuda:sm_NN", "cpu" or "vulkan" runs."""
    return get_target(target).pipeline
