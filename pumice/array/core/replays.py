"""Writes the function that repeats a traced call.

    def replay(p0, p1):                       x + 2.0
        timeline = current_stream()
        if <anything is out of the ordinary>: return otherwise(p0, p1)
        v1 = cast(p1)
        v2 = allocate(timeline)
        if not fast_launch((v2, p0, v1), timeline): return otherwise(p0, p1)
        return v2

Only numbers and Pumice's own words go into the source. Objects are reached through its globals.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any

from pumice.jit.variants.script import compiled, listed

Replay = Callable[..., Any]

DECLINED: Any = object()
"""What a replay returns, having done nothing, for a call that it does not suit."""


def declines(*values: Any) -> Any:
    return DECLINED


class ReplayWriter:
    def __init__(self, count: int, otherwise: Replay) -> None:
        """The function takes `count` values, and passes those that it declines to `otherwise`."""
        self.parameters = [f"p{n}" for n in range(count)]
        self.decline = f"return otherwise({listed(self.parameters)})"
        self._globals: dict[str, Any] = {
            "__name__": __name__,
            "new_tuple": tuple.__new__,
            "otherwise": otherwise,
        }
        self._start: list[str] = []
        self._body: list[str] = []
        self._variables = 0

    @property
    def length(self) -> int:
        """The number of lines that have an effect."""
        return len(self._body)

    def constant(self, value: Any) -> str:
        self._globals[name := f"c{len(self._globals)}"] = value
        return name

    def is_constant(self, source: str) -> bool:
        return source in self._globals

    def tuple_of(self, kind: type, items: Iterable[str]) -> str:
        """Return the source of a tuple. A named one is made without its slow constructor."""
        plain = f"({listed(items)})"
        return plain if kind is tuple else f"new_tuple({self.constant(kind)}, {plain})"

    def variable(self) -> str:
        self._variables += 1
        return f"v{self._variables}"

    def start_with(self, line: str) -> None:
        self._start.insert(0, line)

    def prepare(self, line: str) -> None:
        """Add a line that has no effect, among those that come before all others."""
        self._start.append(line)

    def decline_if(self, condition: str) -> None:
        self.prepare(f"if {condition}: {self.decline}")

    def add(self, line: str) -> None:
        self._body.append(line)

    def finish(self, result: str) -> Replay:
        lines = [*self._start, *_with_deletions([*self._body, f"return {result}"])]
        text = "\n    ".join([f"def replay({listed(self.parameters)}):", *lines])
        exec(compiled(text, "<replay>", "exec"), self._globals)
        return self._globals.pop("replay")


def _with_deletions(lines: list[str]) -> list[str]:
    """Delete each variable after its last use, so that a temporary's memory serves the next."""
    last_use = {name: n for n, line in enumerate(lines) for name in re.findall(r"\bv\d+", line)}
    result: list[str] = []
    for n, line in enumerate(lines):
        dead = [name for name, last in last_use.items() if last == n < len(lines) - 2]
        result += [line, f"del {', '.join(dead)}"] if dead else [line]
    return result
