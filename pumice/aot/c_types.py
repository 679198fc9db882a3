"""C's type for each dtype, and the structs that records and states become."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from pumice.aot import names
from pumice.language import dtypes
from pumice.language.dtypes import COMPLEX, KINDS, DType
from pumice.language.records import alignment, fields, is_struct


def is_narrow(dtype: DType) -> bool:
    """C has no such floats, so it holds their bits."""
    return KINDS.get(dtype) == "float" and dtype.itemsize < 4


def float_constant(dtype: DType) -> str:
    """Of the glue's `pm_float`."""
    return f"PM_{dtype.name.upper()}"


def _named_records(namespaces: Iterable[Mapping[str, Any]]) -> Iterator[tuple[str, DType]]:
    for namespace in namespaces:
        for name, value in list(namespace.items()):
            if is_struct(value):
                yield value.__name__, value.dtype
            elif isinstance(value, np.dtype) and value.names:
                yield name, value


class Types:
    def __init__(self, prefix: str, namespaces: list[Mapping[str, Any]]) -> None:
        """A record takes the name that it has in one of `namespaces`, or in a module there."""
        self.prefix = prefix
        modules = [vars(x) for n in namespaces for x in n.values() if isinstance(x, ModuleType)]
        self._known = list(_named_records([*namespaces, *modules]))
        self.definitions: dict[str, str] = {}
        """By their names after the prefix, each after those that it holds."""
        self._defined: dict[str, DType] = {}

    def of(self, dtype: DType, hint: str) -> str:
        """`hint` names a record that has no name of its own."""
        if dtype in KINDS and not is_narrow(dtype):
            own = {dtypes.BOOL: "bool", dtypes.FLOAT32: "float", dtypes.FLOAT64: "double"}
            return own.get(dtype, f"{dtype.name}_t")
        name = self._record_name(dtype, hint) if dtype.names else dtype.name
        is_a_states = name in self.definitions and name not in self._defined
        if is_a_states or self._defined.setdefault(name, dtype) != dtype:
            raise ValueError(f"two different records are named `{name}`")
        full = f"{self.prefix}_{name}"
        if name not in self.definitions:
            self.definitions[name] = (
                f"typedef uint{8 * dtype.itemsize}_t {full}; /* its bits */\n"
                if is_narrow(dtype)
                else self._struct(dtype, name, full)
            )
        return full

    def declaration(self, dtype: DType, name: str, hint: str) -> str:
        lengths = ""
        while dtype.shape:
            lengths, dtype = lengths + "".join(f"[{n}]" for n in dtype.shape), dtype.base
        return f"{self.of(dtype, hint)} {name}{lengths}"

    def struct(self, candidates: Sequence[str], members: Sequence[str]) -> str:
        """Define a struct under the first of these names that no other type has."""
        for name in candidates:
            names.check_spelling(name, "the class")
            text = _typedef(full := f"{self.prefix}_{name}", members)
            if self.definitions.setdefault(name, text) == text:
                return full
        raise ValueError(f"two different structs are named `{candidates[-1]}`")

    def _record_name(self, dtype: DType, hint: str) -> str:
        """Structs with the same fields have equal dtypes, so the very same one is sought first."""
        same = (name for name, x in self._known if x is dtype)
        equal = (name for name, x in (*self._defined.items(), *self._known) if x == dtype)
        name = next(same, None) or next(equal, hint)
        names.check_spelling(name, "the record")
        return name

    def _struct(self, dtype: DType, name: str, full: str) -> str:
        members: list[str] = []
        parts, end = fields(dtype), 0
        taken = set(parts)

        def pad(until: int, step: int) -> None:
            if until > end + -end % step:
                members.append(f"unsigned char {names.unused('padding', taken)}[{until - end}]")

        for field, (part, offset) in sorted(parts.items(), key=lambda x: x[1][1]):
            names.check_alone(field, f"in the record `{name}`, the field")
            if not part.itemsize:
                raise ValueError(f"in the record `{name}`, the field `{field}` is empty")
            pad(offset, alignment(part))
            members.append(self.declaration(part, field, f"{name}_{field}"))
            end = offset + part.itemsize
        pad(dtype.itemsize, alignment(dtype))
        facts = [f"sizeof({full}) == {dtype.itemsize}"]
        if dtype not in COMPLEX:
            facts += (f"offsetof({full}, {x}) == {offset}" for x, (_, offset) in parts.items())
        checks = (f'static_assert({x}, "the kernels expect this layout");\n' for x in facts)
        return _typedef(full, members) + "".join(checks)


def _typedef(name: str, members: Sequence[str]) -> str:
    lines = "".join(f"  {x};\n" for x in members)
    return f"typedef struct {name} {{\n{lines}}} {name};\n"
