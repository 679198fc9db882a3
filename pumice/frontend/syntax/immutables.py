"""Refuses assignments to the parts of dicts, states and named tuples, and to properties.

    hit.t = 0.0    ->    error, with the help: `hit = dataclasses.replace(hit, t=...)`

A kernel holds these by their parts, so no other name would see the change.
"""

import dataclasses

from pumice.frontend.syntax.references import InVariable, Reference
from pumice.frontend.values import objects
from pumice.frontend.values.compound.aggregates import Record
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.trace import Trace
from pumice.language.errors import CompileError
from pumice.language.python.classes import origin_of, own_member
from pumice.language.states import DictTuple


def entry_error(t: Trace) -> CompileError:
    help = 'make another, as in `d = d | {"key": value}`; for the host to see it, use an array'
    return t.error("unsupported-syntax", "a kernel cannot assign an entry of a dict", help)


def attribute_error(t: Trace, owner: Traced, name: str) -> CompileError | None:
    """Return why `owner.name` cannot be assigned, if the owner's class is the reason."""
    cls = origin_of(objects.class_of(owner))
    shown = f"`{cls.__name__}.{name}`"
    if isinstance(own_member(cls, name), property):
        message = f"a kernel cannot assign {shown}, which is a property"
        help = "assign the fields that its setter would, or have a method return a changed copy"
        return t.error("unsupported-syntax", message, help)
    if not isinstance(owner, tuple) or cls is tuple:
        return None
    help = "keep what changes in a variable or, for the host to see it, in an array"
    if dataclasses.is_dataclass(cls):
        help = f"make another, as in `x = dataclasses.replace(x, {name}=...)`, or {help}"
    elif hasattr(cls, "_replace"):
        help = f"make another, as in `x = x._replace({name}=...)`, or {help}"
    return t.error("unsupported-syntax", f"a kernel cannot assign the field {shown}", help)


def explained(t: Trace, owner: Reference, key: Traced, part: Reference) -> Reference:
    """Return the place `part`, which `key` names in `owner`, with the right error for a store."""
    holder = owner.value if isinstance(owner, InVariable) else None
    if type(part) is not InVariable or not isinstance(holder, tuple | Record):
        return part

    def put(value: Traced) -> None:
        if isinstance(holder, DictTuple):
            raise entry_error(t)
        if isinstance(key, str) and (error := attribute_error(t, holder, key)):
            raise error
        part.put(value)

    return part._replace(put=put)
