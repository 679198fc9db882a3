"""Remarks, warnings and errors from a pass, at the Python line of an operation."""

from xdsl.context import Context
from xdsl.ir import Operation

from pumice.language.errors import CompileError, Diagnostic
from pumice.passes.base import Compilation
from pumice.passes.finding import finding


def _diagnostic(context: Context, op: Operation, message: str, help: str | None) -> Diagnostic:
    return finding(op, context.running if isinstance(context, Compilation) else "", message, help)


def wants_remarks(context: Context) -> bool:
    """Return whether remarks are being collected. A plain launch pays nothing for them."""
    return isinstance(context, Compilation) and context.remarks is not None


def remark(context: Context, op: Operation, message: str, help: str | None = None) -> None:
    """Record what the pass did to `op`, or why it did not. `explain` shows the remark."""
    if isinstance(context, Compilation) and context.remarks is not None:
        context.remarks[_diagnostic(context, op, message, help)] = None


def warn(context: Context, op: Operation, message: str, help: str | None = None) -> None:
    """Have the launch give a `pm.PerformanceWarning`."""
    if isinstance(context, Compilation):
        context.warnings.append(_diagnostic(context, op, message, help))


def error(context: Context, op: Operation, message: str, help: str | None = None) -> CompileError:
    """Return the error to raise for a kernel that the pass refuses."""
    return CompileError([_diagnostic(context, op, message, help)])
