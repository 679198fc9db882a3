"""The base of the operations that other packages add."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation

if TYPE_CHECKING:
    from pumice.dialects.writer import Writer


class Extension(IRDLOperation):
    """An operation of your own. It takes numbers and arrays, gives numbers, and has no regions.

    Without the trait `Pure`, it is taken to read and write all memory.
    """

    def lower(self, w: Writer) -> SSAValue | Sequence[SSAValue] | None:
        """Write this operation in terms of others, and return a value for each result."""
        raise NotImplementedError(f"`{self.name}` has no `lower`, and no pass has replaced it")


def defined_extensions(base: type[Extension] = Extension) -> Iterator[type[Extension]]:
    """Yield the extension operations that this process has defined, the latest first."""
    for kind in reversed(base.__subclasses__()):
        yield from defined_extensions(kind)
        if "get_irdl_definition" in vars(kind):  # which `irdl_op_definition` adds
            yield kind
