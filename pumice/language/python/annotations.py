"""Reads annotations, which Python evaluates at the `def` before 3.14, and lazily from then on."""

import inspect
import sys
from types import FunctionType


def signature_of(function: FunctionType) -> inspect.Signature:
    """Return a function's own signature, even if an annotation names something undefined."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(
            function, follow_wrapped=False, annotation_format=Format.FORWARDREF
        )
    return inspect.signature(function, follow_wrapped=False)


def is_annotator(name: str) -> bool:
    """Return whether `name` is a function that Python adds to a class to compute annotations."""
    return name.startswith("__annotate")
