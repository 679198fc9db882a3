"""Builds diagnostics that point at the source line of an operation or a value."""

from xdsl.ir import Operation, SSAValue

from pumice.dialects.locations import location_of
from pumice.language.errors import Diagnostic, Note


def finding(
    op: Operation, code: str, message: str, help: str | None = None, *notes: Note
) -> Diagnostic:
    return Diagnostic(code, message, location_of(op), help, notes)


def note(value: SSAValue, message: str) -> Note:
    """Return a note at the place where a value is defined."""
    owner = value.owner
    return Note(message, location_of(owner if isinstance(owner, Operation) else owner.parent_op()))
