"""Writes the source of a function that makes fast launches.

    def make(args, values, geometry, launch):
        <setup, which runs once and looks at the launch that went the slow way>
        def fast_launch(args, timeline):
            <body, which returns False to decline a launch>
            return True
        return fast_launch

Only numbers and Pumice's own words go into the source. Objects are reached through its globals.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

compiled = lru_cache(maxsize=1024)(compile)


def listed(items: Iterable[str]) -> str:
    """Return items as the inside of a tuple or a list, which may be of any length."""
    return "".join(f"{item}, " for item in items)


class Script:
    def __init__(self) -> None:
        self._globals: dict[str, Any] = {}
        self._setup: list[str] = []
        self._body: list[str] = []
        self._indent = ""

    def use(self, **objects: Any) -> None:
        """Make objects known to the source by these names."""
        self._globals |= objects

    def name(self, name: str, value: Any) -> str:
        """Make one object known to the source, and return its name."""
        self._globals[name] = value
        return name

    def setup(self, *lines: str) -> None:
        self._setup += lines

    def add(self, *lines: str) -> None:
        self._body += [self._indent + line for line in lines]

    def block(self, head: str) -> "Script":
        """Indent what is added within `with script.block("if x:"):`."""
        self.add(head)
        return self

    def __enter__(self) -> None:
        self._indent += "    "

    def __exit__(self, *error: object) -> None:
        self._indent = self._indent[:-4]

    def decline_if(self, *conditions: str) -> None:
        """Decline the launch if any of these conditions holds."""
        if conditions:
            self.add(f"if {' or '.join(conditions)}: return False")

    def require(self, *conditions: str) -> None:
        """Decline the launch unless all of these conditions hold."""
        if conditions:
            self.add(f"if not ({' and '.join(conditions)}): return False")

    def finish(self) -> Callable[..., Any]:
        """Return the function `make`."""
        body = [f"    {line}" for line in (*self._body, "return True")]
        make = [*self._setup, "def fast_launch(args, timeline):", *body, "return fast_launch"]
        text = "\n    ".join(["def make(args, values, geometry, launch):", *make])
        exec(compiled(text, "<fast launch>", "exec"), self._globals)
        return self._globals.pop("make")
