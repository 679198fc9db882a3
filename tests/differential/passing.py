"""The ways in which arrays and numbers reach a kernel.

a3    ->    a3                      a parameter, or a captured array
            state0["m1"].m4[0]      a part of a state
            self.m2.m5              an attribute of the instance whose method the kernel is
"""

import random
from collections.abc import Callable
from dataclasses import dataclass, field

PARAMETERS = "<parameters>"
"""Stands for the kernel's parameters, less `self`, until all of them are known."""

STATES = ["tuple", "dict", "named tuple", "dataclass"]


def indented(lines):
    return [f"    {line}" for line in lines]


@dataclass
class Holder:
    """A container of arguments, and of other containers."""

    kind: str
    path: str
    """How the kernel reads it."""
    parts: dict[str, "Holder | str"] = field(default_factory=dict)

    def path_of(self, key: str) -> str:
        """How the kernel reads the part that is added next."""
        position = f"[{len(self.parts)}]"
        steps = {"tuple": position, "list": position, "dict": f"[{key!r}]"}
        return self.path + steps.get(self.kind, f".{key}")


class Passing:
    def __init__(self, chance: random.Random, name: Callable[[str], str]):
        self.chance, self.name = chance, name
        self.parameters = ["lowest"]
        self.is_method = chance.random() < 0.15
        self.captures = chance.random() < 0.15
        self.decorators: list[str] = []
        self.base_methods: list[str] = []
        self.methods: list[str] = []
        self.roots = [Holder("instance", "self")] * self.is_method
        if chance.random() < 0.25:
            self.roots.append(Holder(chance.choice(STATES), name("state")))
            self.parameters.append(self.roots[-1].path)

    def place(self, name: str, is_array: bool) -> str:
        """Find a place for an argument, and return how the kernel reads it."""
        if is_array and self.captures and self.chance.random() < 0.5:
            return name
        if not self.roots or self.chance.random() < 0.2:
            self.parameters.append(name)
            return name
        holder = self.chance.choice(self.roots)
        while self.chance.random() < 0.4:
            holder = self._inside(holder)
        path = holder.path_of(key := self.name("m"))
        holder.parts[key] = name
        return path

    def _inside(self, holder: Holder) -> Holder:
        nested = [x for x in holder.parts.values() if isinstance(x, Holder)]
        if nested and self.chance.random() < 0.6:
            return self.chance.choice(nested)
        kinds = STATES + ["list", "namespace"] * (holder.kind in ("instance", "namespace"))
        key = self.name("m")
        holder.parts[key] = Holder(self.chance.choice(kinds), holder.path_of(key))
        return holder.parts[key]

    def module(self, preamble: list[str], body: list[str]) -> str:
        """The source of a `Case`, whose kernel has this body."""
        header = f"def kernel({'self, ' * self.is_method}{PARAMETERS}):"
        lines = [*self.decorators, header, *indented(body)]
        if self.is_method:
            base = ["class Base:", *indented(self.base_methods or ["pass"])]
            lines = [*base, "class Simulation(Base):", *indented([*self.methods, "@jit", *lines])]
        for root in self.roots:
            if root.kind == "instance":
                lines += ["instance = Simulation()", "kernel = instance.kernel"]
                for key, part in root.parts.items():
                    lines.append(f"instance.{key} = {self._built(part, lines)}")
            else:
                lines.append(f"{root.path} = {self._built(root, lines)}")
        source = "\n".join([*preamble, *lines, ""])
        return source.replace(PARAMETERS, ", ".join(self.parameters))

    def _built(self, holder: Holder | str, lines: list[str]) -> str:
        """The expression that makes a part. The classes that it needs are added to `lines`."""
        if isinstance(holder, str):
            return holder
        parts = {key: self._built(x, lines) for key, x in holder.parts.items()}
        items = "".join(f"{x}, " for x in parts.values())
        keywords = ", ".join(f"{key}={x}" for key, x in parts.items())
        literals = {"tuple": f"({items})", "list": f"[{items}]", "dict": f"dict({keywords})"}
        literals["namespace"] = f"types.SimpleNamespace({keywords})"
        if holder.kind in literals:
            return literals[holder.kind]
        name = self.name("State")
        if holder.kind == "dataclass":
            lines += ["@dataclasses.dataclass", f"class {name}:"]
        else:
            lines.append(f"class {name}(typing.NamedTuple):")
        lines += indented([f"{key}: object" for key in parts] or ["pass"])
        return f"{name}({keywords})"
