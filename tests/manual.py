"""The blocks of code in the README and the docs."""

import os
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PATH = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
"""For its commands, as if this Python's environment were active."""
_FENCED = {x.stem: re.findall(r"```(\w*)\n(.*?)```", x.read_text("utf-8"), re.S) for x in PAGES}


def languages():
    return {language for page in _FENCED.values() for language, _ in page}


def blocks(language):
    """By their page and their number on it, as "passes-0"."""
    return {
        f"{name}-{number}": code
        for name, page in _FENCED.items()
        for number, code in enumerate(code for x, code in page if x == language)
    }
