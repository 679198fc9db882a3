"""Annotations, which Python evaluates at the `def` before 3.14, and on first use from then on."""

import inspect
import sys
from types import FunctionType


def signature_of(function: FunctionType) -> inspect.Signature:
    """Its own signature, even if an annotation names something that is not defined."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(
            function, follow_wrapped=False, annotation_format=Format.FORWARDREF
        )
    return inspect.signature(function, follow_wrapped=False)


def is_annotator(name: str) -> bool:
    """Whether Python put this function in a class, to compute the class's annotations."""
    return name.startswith("__annotate")
