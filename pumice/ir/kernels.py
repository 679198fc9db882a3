"""Kernels from the builder and from IR text, and each target's pipeline."""

from __future__ import annotations

from typing import Any

from pumice.codegen.target import get_target
from pumice.dialects.function import kernels
from pumice.frontend.builder import Builder
from pumice.jit.compiler import PipelineChoice
from pumice.jit.definitions import ModuleDefinition
from pumice.jit.kernel import Kernel
from pumice.language.errors import CompileError, Diagnostic, Location
from pumice.language.signature import WARP_SIZES, Options
from pumice.passes.base import Compilation
from pumice.passes.pipeline import Pipeline
from pumice.passes.validation import Validate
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
