"""Chooses the lines of the user's files to show: each function that the code came from, whole."""

import ast
import linecache
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from pumice.explain.step import Line
from pumice.language.errors import Location
from pumice.language.python import syntax

_CELL = re.compile(r"<ipython-input-|.*ipykernel_\d+[/\\]")


@dataclass(frozen=True)
class Excerpt:
    file: str
    label: str
    """As little of the path as tells it from the others, since a page gets passed around."""
    lines: Mapping[int, str]


def calls(location: Location | None) -> Iterator[Location]:
    """A place, then the call that led there, and so on out to the kernel."""
    while location:
        yield location
        location = location.caller


def excerpts(locations: Iterable[Location], given: Sequence[Line]) -> list[Excerpt]:
    """`given` is the IR before any pass. It stands in for IR text, which has no file."""
    by_file: dict[str, list[Location]] = defaultdict(list)
    for location in locations:
        for place in calls(location):
            by_file[place.file].append(place)
    operations = {(x.file, x.line): text for text, x in reversed(given) if x}
    return [
        Excerpt(file, _label(file, list(by_file)), _lines(file, places, operations))
        for file, places in by_file.items()
    ]


def _label(file: str, files: Sequence[str]) -> str:
    if _CELL.match(file):
        return "notebook cell"
    parts, others = PurePath(file).parts, [PurePath(x).parts for x in files if x != file]
    tails = (parts[-n:] for n in range(1, len(parts)))
    unique = (tail for tail in tails if all(x[-len(tail) :] != tail for x in others))
    return str(PurePath(*next(unique, parts)))


def _lines(
    file: str, places: Sequence[Location], operations: Mapping[tuple[str, int], str]
) -> dict[int, str]:
    source = linecache.getlines(file)
    if not all(
        0 < x.line <= len(source) and source[x.line - 1].startswith(x.text, x.column - 1)
        for x in places
    ):
        # The file is gone or has changed, so the most that is known of each line must do.
        known = {
            x.line: " " * (x.column - 1) + x.text if x.text else operations.get((file, x.line), "")
            for x in sorted(places, key=lambda x: len(x.text))
        }
        return dict(sorted(known.items()))
    around = _surroundings("".join(source))
    spans = {around.get(x.line, range(x.line, x.line + 1)) for x in places}
    return {n: source[n - 1].rstrip() for n in sorted({n for span in spans for n in span})}


def _surroundings(source: str) -> dict[int, range]:
    """For each line, those of the innermost function around it, or else of its statement."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Python has given them once
            tree = syntax.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return {}
    functions = (x for x in ast.walk(tree) if isinstance(x, ast.FunctionDef))
    around: dict[int, range] = {}
    for node in (*tree.body, *functions):  # the outer ones come first
        first = min(x.lineno for x in (node, *getattr(node, "decorator_list", ())))
        span = range(first, (node.end_lineno or first) + 1)
        around |= dict.fromkeys(span, span)
    return around
