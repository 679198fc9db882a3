"""The text of a kernel's faults and `print`s, as the tables that the glue's `text.h` formats."""

import re
import string
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pumice.aot import names
from pumice.aot.c_types import float_constant
from pumice.language import dtypes
from pumice.language.errors import CompileError, Diagnostic, Location
from pumice.plan.artifact import IMAGINARY, PYTHON_TYPES, Message
from pumice.plan.texts import CHOICE

_SPEC = re.compile(
    r"(?:(?P<fill>[ -~])?(?P<align>[<>^=]))?(?P<sign>[-+ ])?(?P<zero>0)?(?P<width>\d{1,3})?"
    r"(?:(?:\.(?P<precision>\d{1,2}))?(?P<real>[eEfFgG])|(?P<integer>[doxX])|s)?"
)
_KINDS = {"signed": "PM_SIGNED", "float": "PM_REAL"}


def _character(text: str) -> str:
    return f"'{names.string(text)[1:-1]}'" if text != "'" else r"'\''"


def _plain(dtype: dtypes.DType, is_own: bool) -> dict[str, Any]:
    """How a number looks with no format: as its own type has it, or as a Python number."""
    if not dtypes.is_float(dtype):
        return {"style": "?" if dtype == dtypes.BOOL else "u"}
    if is_own and dtype.type.__module__ != "numpy":
        return {"style": "g", "precision": 6}
    shown = dtype if is_own else dtypes.FLOAT64
    # This differs between types, and between releases of NumPy.
    digits = next(n for n in range(1, 17) if "e" in str(dtypes.cast(10.0**n, shown)))
    least = float(dtypes.cast(10.0**digits, shown))
    return {"style": "r", "shown": float_constant(shown), "exponent_from": least}


def _field(type: str, is_complex: bool, conversion: str | None, spec: str) -> tuple[Any, ...]:
    """The members of a `pm_field`, and the text on either side of it. If C cannot do as Python
    does, this raises a `ValueError`."""
    dtype = np.dtype(PYTHON_TYPES.get(type) or type.removeprefix("numpy."))
    kind = _KINDS.get(dtypes.KINDS[dtype], "PM_UNSIGNED")
    members: dict[str, Any] = {"kind": kind, "bits": 8 * dtype.itemsize}
    members |= {"type": float_constant(dtype)} if kind == "PM_REAL" else {}
    members |= _plain(dtype, conversion is not None)

    types = (type, IMAGINARY)[: 1 + is_complex]
    marked, bare = (Message(x, types, None).format([0, 0]) for x in ("{!r}", "{!s}"))
    before, _, after = marked.partition(bare) if conversion in ("r", "a") else ("", "", "")
    found = _SPEC.fullmatch(spec)
    if not found or (spec and (is_complex or before)):
        raise ValueError(spec)
    if is_complex:
        return members | {"style": "J" if before else "j"}, before, after
    if found["real"]:
        members |= {"style": found["real"], "precision": int(found["precision"] or 6)}
    elif found["integer"] or (spec and dtype == dtypes.BOOL and not conversion):
        members["style"] = (found["integer"] or "d").replace("d", "u")
    if found["sign"] in ("+", " "):
        members["sign"] = _character(found["sign"])
    if found["width"]:
        align = found["align"] or ("<" if conversion else "=" if found["zero"] else ">")
        fill = found["fill"] or found["zero"] or " "
        members |= {"align": _character(align), "fill": _character(fill), "width": found["width"]}
    return members, before, after


def _fields(message: Message) -> Iterator[str]:
    types, text = list(message.types), ""
    for literal, name, spec, conversion in string.Formatter().parse(message.template):
        text += literal
        if name is None:
            continue
        type = types.pop(0)
        is_complex = types[:1] == [IMAGINARY]
        del types[:is_complex]
        members, before, after = _field(type, is_complex, conversion, spec or "")
        members = {"before": names.string(text + before), **members}
        members["style"], text = _character(members["style"]), after
        yield "{" + ", ".join(f".{key} = {value}" for key, value in members.items()) + "}"
    yield f"{{.before = {names.string(text)}}}"


def _place(location: Location, home: Path) -> str:
    """With no path of the machine that builds, so that every machine makes the same bytes."""
    path = Path(location.file).resolve()
    file = path.relative_to(home) if path.is_relative_to(home) else path.name
    return f"{file}:{location.line}:{location.column}: "


def site(message: Message, home: Path) -> str:
    """A `pm_site`. `home` is the folder of the file that is being built."""
    location, place, after = message.location, "", []
    if any(x.startswith(CHOICE) for x in message.types):
        said = "a library cannot print a member of an enum that is chosen at run time"
        raise CompileError([Diagnostic("export", said, location, "print its `.value`")])
    try:
        if "\0" in message.template:
            raise ValueError("\\0")
        fields = ",".join(f"\n        {x}" for x in _fields(message))
    except ValueError as error:
        said = f"a library cannot format a message with `{error}`"
        help = "use a fill, an alignment, a sign, a width, and `d`, `o`, `x`, `.Ne`, `.Nf` or `.Ng`"
        raise CompileError([Diagnostic("export", said, location, help)]) from None
    if location:
        place, after = _place(location, home), list(location.excerpt())
        while location := location.caller:
            after.append(f"{_place(location, home)}note: called from here")
    excerpt = "".join(f"\n{x}" for x in after)
    return (
        f"{{(const pm_field[]){{{fields}}},\n"
        f"     {len(message.types)}, {names.string(place)},\n     {names.string(excerpt)}}}"
    )
