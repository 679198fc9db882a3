"""Explains a syntax error that is caused by an invisible or look-alike character."""

import re
import unicodedata


def explain_odd_character(text: str, line: int, column: int) -> str:
    """Return text to add to a syntax error at this place, or "". Lines and columns start at 1."""
    if "\0" in text:
        return ": the text holds NUL characters, as UTF-16 does, so save it as UTF-8"
    rest = "".join(text.split("\n")[line - 1 : line])[column - 1 :]
    if not (found := re.match(r"[^\t -~]", rest)):
        return ""
    name = unicodedata.name(found[0], "a control character")
    return f": the character there is U+{ord(found[0]):04X} ({name})"
