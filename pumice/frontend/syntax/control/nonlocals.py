"""Gives a frame the variables that it shares with others through `nonlocal`.

Such a variable is a "cell". It stays in the scope of the function that owns it, and every branch
and loop, in whichever function, merges the cells that calls have changed. See `control.scope`.
"""

import ast

from pumice.frontend.syntax.analyses.liveness import bound_names
from pumice.frontend.syntax.frames import Frame
from pumice.frontend.values.control.scope import Foreign, Hidden, content_of, may_hold_closure


def open_cells(frame: Frame) -> None:
    """At the start of a call, add the frame's own cells, and find those that it declares."""
    summary = frame.function.summary
    frame.translation.cells += (Foreign(frame.scope, name) for name in summary.cell_names)
    for name in summary.nonlocal_names:
        if owner := frame.owner_of(name):
            frame.scope.nonlocals[name] = Foreign(owner.scope, name)


def check_declaration(frame: Frame, node: ast.Nonlocal) -> None:
    """Refuse to bind a variable of a function that Python ran, which is a constant in a kernel."""
    for name in node.names:
        if name not in frame.scope.nonlocals and name in bound_names(frame.function.body):
            message = f"`{name}` is a variable outside the kernel, which a kernel cannot assign"
            help = "keep it in an array, or move the function that defines it into the kernel"
            raise frame.t.error("unsupported-syntax", message, help)


def close_cells(frame: Frame) -> None:
    """At the end of a call, forget the frame's cells, unless a closure may have outlived it."""
    cells = frame.translation.cells
    if frame.function.summary.cell_names and frame.consumer is None:
        others = [x for x in cells if x.scope is not frame.scope]
        held = frame.scope[Hidden.RETURNED], *(x.scope[x.key] for x in others)
        if not any(may_hold_closure(content_of(x)) for x in held):
            cells[:] = others
