"""Translates `raise` and `assert`, which fault the launch with a message.

A `raise` then leaves its function as `return` does, and the caller goes on with zeros for a result.

    if d == 0:                           if d == 0:
        raise ValueError("no d")   ->        fault("ValueError: no d")
    out[i] = 1 / d                       else:
                                             out[i] = 1 / d

A thread that left would miss the barriers after it, and the others would wait for ever. So in a
function where that could happen, a `raise` goes on as a failed `assert` does, with zeros for the
variables that its path lacks. `write_leaving_if_possible` tries one way and then the other.
"""

import ast
from collections.abc import Callable

from xdsl.ir import Block

from pumice.dialects.collectives import Collective
from pumice.frontend.syntax.control.jumps import Flow
from pumice.frontend.syntax.expressions import Expressions
from pumice.frontend.syntax.frames import Frame
from pumice.frontend.values import text
from pumice.frontend.values.control.scope import Hidden, Raised, content_of
from pumice.frontend.values.layouts import Composite, Layout, layout_of
from pumice.frontend.values.objects import is_python_object
from pumice.frontend.values.scalars.conversions import cast
from pumice.frontend.values.scalars.value import Truth, describe
from pumice.frontend.values.trace import Trace
from pumice.language.dtypes import BOOL
from pumice.language.signature import Fixed


def write_assert(evaluate: Expressions, test: ast.expr, message: ast.expr | None) -> None:
    t, holds = evaluate.t, evaluate.condition(test)
    if holds is False and message and evaluate.frame.function.is_spatial:
        raise t.error("type", str(evaluate(message)))  # The query can never be right.
    t.effects += 1

    def fault(unless: Truth = False) -> None:
        said = ast.unparse(test) if message is None else evaluate(message)
        _fault(t, text.plain("assertion failed: ") + text.show(t, said, "s"), unless)

    if message is not None and not isinstance(message, ast.Constant):
        evaluate.either(holds, lambda: None, fault)  # the message runs only on failure
    elif holds is not True:
        fault(holds)


def write_raise(evaluate: Expressions, flow: Flow, node: ast.Raise) -> None:
    t, frame = evaluate.t, evaluate.frame
    _fault(t, _message(evaluate, node.exc))
    t.effects += 1
    frame.has_raised = True
    if not frame.raise_leaves:
        raise Raised
    flow.leave()


def _fault(t: Trace, message: text.Text, unless: Truth = False) -> None:
    message = text.within_limit(t, message)
    t.assert_(cast(t, unless, BOOL), message.template, *message.words, types=message.types)


def _message(evaluate: Expressions, exception: ast.expr | None) -> text.Text:
    """Return the name of an exception's class, and the arguments that it is given."""
    t, help = evaluate.t, 'write `raise ValueError("...")`, with any class of exception'
    if exception is None:
        raise t.error("unsupported-syntax", "a kernel has no exception to raise again", help)
    is_call = isinstance(exception, ast.Call)
    cls = evaluate(exception.func if is_call else exception)
    if not isinstance(cls, type) or not issubclass(cls, BaseException):
        message = f"`raise` needs a class of exception in a kernel, and this is {describe(cls)}"
        raise t.error("type", message, help)
    given = [*exception.args, *(x.value for x in exception.keywords)] if is_call else []
    args = evaluate(ast.copy_location(ast.Tuple(given, ast.Load()), exception))
    assert isinstance(args, tuple)
    if not args:
        return text.plain(cls.__name__)
    return text.plain(f"{cls.__name__}: ") + text.show(t, args if args[1:] else args[0], "s")


def write_leaving_if_possible(frame: Frame, write: Callable[[], None]) -> None:
    """Call `write` for the body of a function that has a `raise`, again if that cannot leave."""
    t, block, before = frame.t, Block(), frame.scope.save()
    with t.inside(block):
        write()
    if frame.has_raised and not _can_leave(frame, block):
        t.discard(block)
        frame.scope.restore(before)
        frame.translation.raise_goes_on.add(frame.function.node)
        write()
        return
    for op in list(block.ops):
        op.detach()
        t.block.add_op(op)


def _can_leave(frame: Frame, body: Block) -> bool:
    nested = (op for outer in body.ops for region in outer.regions for op in region.walk())
    result = layout_of(frame.t, content_of(frame.scope[Hidden.RETURNED]))
    return _can_be_yielded(result) and not any(isinstance(op, Collective) for op in nested)


def _can_be_yielded(layout: Layout) -> bool:
    """Return whether an `scf.if` can pass on all that is in a value, as it cannot for a closure."""
    if isinstance(layout, Composite):
        return all(map(_can_be_yielded, layout.parts))
    return not isinstance(layout, Fixed) or is_python_object(layout.value)
