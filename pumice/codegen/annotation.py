"""Reads the line tables in assembly, which PTX and the CPU's assemblers write alike."""

import re
from collections.abc import Iterator

from pumice.codegen.listing import Listing
from pumice.language.errors import Location

_PLACE = re.compile(r"\s*\.loc\s+(\d+)\s+(\d+)")
_INLINED_AT = re.compile(r"inlined_at\s+(\d+)\s+(\d+)")
_DEBUG_DATA = re.compile(r"\s*\.section\s+\S*debug")
_TABS = re.compile(r" *\t\s*")
_NOISE = re.compile(r"\s*(\.file|\.cfi_|\$L__(tmp|func)|\.L(tmp|func)|$)")


def origins(assembly: str, listing: Listing) -> Iterator[int]:
    """Yield the listing's line number behind each line of assembly, or 0 if it has no Python."""
    origin = 0
    for line in assembly.splitlines():
        if place := _PLACE.match(line):
            # A line of a helper function has no Python of its own, but its call may.
            places = (x.groups() for x in (place, _INLINED_AT.search(line)) if x)
            numbers = (
                int(n) for file, n in places if file == "1" and 0 < int(n) <= len(listing.lines)
            )
            origin = next((n for n in numbers if listing.lines[n - 1][1]), 0)
        yield origin


def annotate(assembly: str, listing: Listing) -> Iterator[tuple[str, Location | None]]:
    """Yield each line of a listing's assembly, with the Python location behind it."""
    for line, origin in zip(assembly.splitlines(), origins(assembly, listing), strict=True):
        if _DEBUG_DATA.match(line):
            return
        if not (_PLACE.match(line) or _NOISE.match(line)):
            is_instruction = line[:1].isspace() and not line.lstrip().startswith((".", "//", "#"))
            # With no tabs to line up the operands, it fits a narrow pane.
            text = "  " * line[:1].isspace() + _TABS.sub(" ", line.strip())
            yield text, listing.lines[origin - 1][1] if origin and is_instruction else None
