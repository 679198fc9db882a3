"""Names a character that a parser stopped at, and that its user cannot tell from the right one."""

import re
import unicodedata


def explain_odd_character(text: str, line: int, column: int) -> str:
    """What to add to a syntax error at this place, counted from 1. It may be nothing."""
    if "\0" in text:
        return ": the text holds NUL characters, as UTF-16 does, so save it as UTF-8"
    rest = "".join(text.split("\n")[line - 1 : line])[column - 1 :]
    if not (found := re.match(r"[^\t -~]", rest)):
        return ""
    name = unicodedata.name(found[0], "a control character")
    return f": the character there is U+{ord(found[0]):04X} ({name})"
