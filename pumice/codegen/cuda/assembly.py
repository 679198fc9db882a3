"""Prints instructions of PTX as inline `asm` statements of C++."""

import json
import textwrap
from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import f32, f64

from pumice.codegen.c.expressions import Expression
from pumice.codegen.cuda.syntax import SYNTAX
from pumice.dialects.types import bit_width

_INTEGER_CLASSES = {16: "h", 32: "r", 64: "l"}


def _class_of(value: Expression) -> str:
    return {f32: "f", f64: "d"}.get(value.type) or _INTEGER_CLASSES[bit_width(value.type)]


def statement(
    text: str, outputs: Sequence[Expression], tied: int, inputs: Sequence[Expression]
) -> Iterator[str]:
    """Yield the lines of an `asm` statement. The first `tied` outputs are read too."""
    written = (
        f'"{"+" if n < tied else "="}{_class_of(x)}"({x.text})' for n, x in enumerate(outputs)
    )
    # A cast gives a literal, or a sum that C++ has promoted, the size of its register.
    read = (f'"{_class_of(x)}"({SYNTAX.cast(x, x.type).text})' for x in inputs)
    *first, last = (json.dumps(line) for line in text.splitlines(keepends=True) or [""])
    ending = f': {", ".join(written)} : {", ".join(read)} : "memory");'
    if not first and len(last + ending) < 120:
        yield f"asm volatile({last} {ending}"
        return
    yield "asm volatile("
    lines = *first, last, *textwrap.wrap(ending, 96, break_long_words=False, break_on_hyphens=False)
    yield from (f"    {line}" for line in lines)
