"""The library's header, which depends on the types of the kernels' arguments alone."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

from pumice.aot import names
from pumice.aot.c_arguments import Declarations, parameters_of
from pumice.aot.c_types import Types
from pumice.aot.entries import Entry, blaming

_API = Path(__file__).with_name("api.h")
_WIDTH = 100


@dataclass(frozen=True)
class Header:
    name: str
    entries: Sequence[Entry]
    types: Types

    @staticmethod
    def of(name: str, entries: Sequence[Entry], namespace: Mapping[str, Any]) -> "Header":
        homes = [home for entry in entries for home in entry.namespaces]
        return Header(name, entries, Types(name, [*homes, namespace]))

    def prototype(self, entry: Entry, is_resident: bool, mark: str = "") -> str:
        """`mark` comes before each of the user's names, to keep it from the system's macros."""
        context = "context" if mark else names.unused("context", {x.name for x in entry.specs})
        declarations = Declarations(entry, self.types, is_resident)
        groups = [f"{self.name}_context *{context}"]
        groups += (", ".join(declarations.of(x, mark)) for x in parameters_of(entry))
        start = f"{self.name}_status {self.name}_{entry.name}{'_resident' * is_resident}("
        if len(line := f"{start}{', '.join(groups)})") < _WIDTH:
            return line
        return start + ",".join(f"\n    {x}" for x in groups) + ")"

    def _declarations(self, entry: Entry, taken: set[str]) -> str:
        names.check_spelling(entry.name, "its name")
        for x in parameters_of(entry):
            names.check_alone(x.name, "the parameter")
        prototypes = "".join(f"{self.prototype(entry, x)};\n" for x in (False, True))
        for name in (entry.name, f"{entry.name}_resident"):
            if name in taken:
                raise ValueError(
                    f"the library has a `{self.name}_{name}` already. Give `pm.export` a `name=`"
                )
            taken.add(name)
        if clashes := taken & self.types.definitions.keys():
            raise ValueError(f"a record would be `{self.name}_{min(clashes)}`, which is taken")
        known = {f"{self.name}_{x}" for x in (*taken, *self.types.definitions)}
        if hiding := known & {x.name for x in entry.specs}:
            raise ValueError(f"the parameter `{min(hiding)}` has a name of the library's own")
        return f"{names.comment(entry.doc)}\n{prototypes}" if entry.doc else prototypes

    def text(self) -> str:
        template = _API.read_text("utf-8")
        taken = set(re.findall(r"\$\{name\}_(\w+)", template, re.IGNORECASE))
        kernels: list[str] = []
        for entry in self.entries:
            with blaming(entry.definition):
                kernels.append(self._declarations(entry, taken))
        types = "".join(f"{x}\n" for x in self.types.definitions.values())
        return Template(template).substitute(
            name=self.name, NAME=self.name.upper(), types=types, kernels="\n".join(kernels)
        )
