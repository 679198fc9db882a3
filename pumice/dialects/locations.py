"""Python locations as xDSL attributes: `loc("a[i]"("blur.py":14:9))`, and `callsite` for calls."""

from functools import lru_cache

from xdsl.dialects.builtin import (
    CallSiteLoc,
    FileLineColLoc,
    IntAttr,
    LocationAttr,
    NameLoc,
    StringAttr,
    UnknownLoc,
)
from xdsl.ir import Attribute, Operation

from pumice.language.errors import Location


@lru_cache(maxsize=4096)
def to_attribute(location: Location) -> LocationAttr:
    place = FileLineColLoc(
        StringAttr(location.file), IntAttr(location.line), IntAttr(location.column)
    )
    named = NameLoc(StringAttr(location.text), place) if location.text else place
    return CallSiteLoc(named, to_attribute(location.caller)) if location.caller else named


def called_from(location: Attribute, call: LocationAttr) -> LocationAttr:
    """Return a location in a function as seen through a call. An unknown one becomes the call's."""
    if type(location) is UnknownLoc:
        return call
    if type(location) is CallSiteLoc:
        return CallSiteLoc(location.callee, called_from(location.caller, call))
    return CallSiteLoc(location, call)


def _read(attribute: Attribute, text: str = "", caller: Location | None = None) -> Location | None:
    match attribute:
        case FileLineColLoc(filename=file, line=line, column=column):
            return Location(file.data, line.data, column.data, text, caller)
        case NameLoc():
            return _read(attribute.location, attribute.desc.data, caller)
        case CallSiteLoc():
            return _read(attribute.callee, text, _read(attribute.caller))
        case _:
            return None


_recent: dict[int, tuple[Attribute, Location | None]] = {}
"""A cache of decoded locations, keyed by `id` since hashing an attribute is slower than reading it.

Each entry keeps its attribute alive.
"""


def _recall(attribute: Attribute) -> Location | None:
    if (entry := _recent.get(id(attribute))) is None:
        if len(_recent) >= 4096:
            _recent.clear()
        entry = _recent[id(attribute)] = attribute, _read(attribute)
    return entry[1]


def location_of(op: Operation | None) -> Location | None:
    """Return the location of `op` or, if it has none, of the nearest operation around it."""
    while op is not None:
        if location := _recall(op.location):
            return location
        op = op.parent_op()
    return None
