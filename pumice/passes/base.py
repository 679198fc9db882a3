"""The base class and context of passes, and `assume`, by which a pass asks about the launch."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pumice.dialects.calls import functions
from pumice.dialects.extension import defined_extensions
from pumice.dialects.function import FuncOp, kernels
from pumice.dialects.text import load_dialects, parse_module
from pumice.language.dtypes import DType
from pumice.language.errors import Diagnostic
from pumice.passes import plugins
from pumice.plan.formulas import Formula

Library = Callable[[str, DType, bool], FuncOp | None]
"""Looks up the target's own code for an operation, by its name, its type and `fastmath`."""


def no_library(operation: str, dtype: DType, fastmath: bool) -> None:
    return None


class Compilation(Context):
    """xDSL's context, with our dialects, the launch that is being compiled for, and warnings."""

    def __init__(
        self,
        launch_meets: Callable[[Formula], bool] = lambda _: True,
        float64_is_meant: bool = False,
    ) -> None:
        super().__init__()
        load_dialects(self)
        self.launch_meets = launch_meets
        self.float64_is_meant = float64_is_meant
        self.library: Library = no_library
        self.warnings: list[Diagnostic] = []
        self.remarks: dict[Diagnostic, None] | None = None
        self.running = ""
        """The name of the pass that is running."""
        self.leaves_reproducers = True

    def parse(self, text: str, file: str) -> ModuleOp:
        """Read IR text, which may use the dialects of plugins, and any `Extension` defined."""
        for name, get in plugins.dialects().items():
            if name not in self.registered_dialect_names:
                self.register_dialect(name, get)
        for kind in defined_extensions():
            if self.get_optional_op(kind.name) is None:
                self.load_op(kind)
        return parse_module(self, text, file)


def assume(context: Context, function: FuncOp, condition: Formula | bool) -> bool:
    """Ask whether the launch meets a condition, and record the answer on the kernel.

    A pass may rely on a yes: the launcher runs this code only for launches that give the same
    answers, and compiles another variant for the rest. A pass must also work if every answer is
    no. With no launch at hand the answer is yes, so word a condition as the common case.
    A condition that a proof has already settled is its own answer.
    """
    if isinstance(condition, bool):
        return condition
    if not function.is_kernel:  # A function of numbers serves every launch.
        return False
    answer = function.answer(condition)
    if answer is None:
        answer = context.launch_meets(condition) if isinstance(context, Compilation) else True
        function.record(condition, answer)
    return answer


def prefer(context: Context, function: FuncOp, condition: Formula) -> bool:
    """Ask whether the launch meets some inequalities that decide only what is fastest.

    A launch that answers differently gets another variant, as with `assume`. But the code is
    right for it too, so it can still be used once a kernel has all the variants that it may have.
    """
    if function.answer(condition) is False:
        return False
    if function.answer(opposite := condition.negated()) is False:
        return True
    holds = context.launch_meets(condition) if isinstance(context, Compilation) else True
    function.record(opposite if holds else condition, False)
    return holds


@dataclass(frozen=True)
class KernelPass(ModulePass):
    """A pass that works on one kernel at a time."""

    takes_functions: ClassVar[bool] = False
    """Whether `run` is also given each function of numbers that stays out of line.

    Every call is inlined before a user's pass that leaves this false.
    """

    @abstractmethod
    def run(self, context: Context, function: FuncOp) -> None: ...

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in (*kernels(op), *(functions(op).values() if self.takes_functions else ())):
            self.run(ctx, function)
