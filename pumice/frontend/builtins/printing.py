"""Python's `print` in a kernel."""

from xdsl.dialects.builtin import StringAttr

from pumice.dialects import kernel
from pumice.dialects.writer import type_list
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.text import joined, plain, show, within_limit
from pumice.frontend.values.trace import Trace


def print_(
    t: Trace, *values: Traced, sep: Traced = " ", end: Traced = "\n", flush: Traced = False
) -> None:
    if not isinstance(sep, str) or not isinstance(end, str):
        raise t.error("not-constant", "`sep` and `end` must be constant strings")
    text = within_limit(t, joined(sep, (show(t, x, "s") for x in values)) + plain(end))
    t.insert(
        kernel.PrintOp, text.words, template=StringAttr(text.template), types=type_list(text.types)
    )
