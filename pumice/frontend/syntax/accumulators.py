"""Predicts the type of a plain sum from its syntax, so that its loop is translated only once.

    total = 0.0                         # a Python float, which takes the type that it meets
    for k in range(n):
        total += a[i, k] * b[k, j]      # float32, if the arrays are

A prediction is made only where it is sure to equal what `loop_types` would infer: the loop does
nothing else with `total`, so its type can decide nothing there, and every term has one known type.
"""

import ast
from collections.abc import Container, Sequence

from pumice.frontend.syntax.analyses.liveness import bound_names
from pumice.frontend.syntax.frames import Frame
from pumice.frontend.values.compound.arrays import ArrayValue
from pumice.frontend.values.control.loops import Layouts
from pumice.frontend.values.layouts import Composite
from pumice.frontend.values.scalars import rules
from pumice.frontend.values.scalars.conversions import type_of
from pumice.frontend.values.scalars.value import Value
from pumice.frontend.values.trace import Trace
from pumice.language.dtypes import KINDS
from pumice.language.signature import Scalar

_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult)
_UNPREDICTABLE = (ast.Break, ast.Return, ast.Raise, ast.Yield, ast.While, ast.FunctionDef)
"""With these, an update may not reach the end of the trip, or may be of another scope's name."""


def predict_types(frame: Frame, node: ast.For | ast.While, entering: Layouts) -> Layouts:
    """Return the types that some of a loop's variables will have if their updates are reached."""
    weak = {
        name: type
        for name, type in entering.items()
        if isinstance(type, Scalar) and type.weak and not type.is_subclass
        if isinstance(name, str) and name not in frame.mispredicted_names
    }
    # A second pass also gathers the homes of the records and vectors that come round.
    if not weak or any(isinstance(x, Composite) for x in entering.values()):
        return {}
    head = node.target if isinstance(node, ast.For) else node.test
    nodes = [x for part in (head, *node.body) for x in ast.walk(part)]
    if any(isinstance(x, _UNPREDICTABLE) for x in nodes):
        return {}
    rebound = {*bound_names([head, *node.body]), *frame.function.summary.cell_names}
    predicted: Layouts = {}
    for name, start in weak.items():
        if name not in frame.function.summary.liveness.read_by_closures:
            terms = {_type_of_term(frame, x, rebound) for x in _terms_added_to(name, nodes)}
            if len(terms) == 1 and (type := terms.pop()) and _takes_over(frame.t, type, start):
                predicted[name] = type
    return predicted


def _takes_over(t: Trace, term: Scalar, start: Scalar) -> bool:
    """Return whether a total takes its terms' type. A narrow one has an error of its own."""
    is_wide = not term.weak and term.dtype.itemsize >= 4
    return is_wide and rules.promote(start, term, t.float_type) == term


def _terms_added_to(name: str, nodes: Sequence[ast.AST]) -> list[ast.expr]:
    """Return the right side of each `name += ...`, or nothing if the name has any other use."""
    updates = {
        x.target: x.value
        for x in nodes
        if isinstance(x, ast.AugAssign) and isinstance(x.op, _ARITHMETIC)
    }
    uses = [x for x in nodes if isinstance(x, ast.Name) and x.id == name]
    return [updates[x] for x in uses] if all(x in updates for x in uses) else []


def _type_of_term(frame: Frame, node: ast.expr, rebound: Container[str]) -> Scalar | None:
    """Return the type of a sum or product of array elements and of numbers that do not change."""
    t = frame.t
    match node:
        case ast.BinOp(left, op, right) if isinstance(op, _ARITHMETIC):
            a, b = _type_of_term(frame, left, rebound), _type_of_term(frame, right, rebound)
            common = rules.promote(a, b, t.float_type) if a and b else None
            return common if common and not common.weak else None
        case ast.Subscript(ast.Name(name), key) if name not in rebound:
            indices = key.elts if isinstance(key, ast.Tuple) else [key]
            array = frame.scope[name]
            if not isinstance(array, ArrayValue) or array.dtype not in KINDS:
                return None
            is_element = len(indices) == array.ndim and not any(
                isinstance(x, ast.Slice | ast.Starred) for x in indices
            )
            return Scalar(array.dtype) if is_element else None
        case ast.Name(name) if name not in rebound:
            number = frame.scope[name]
        case ast.Constant(value):
            number = value
        case _:
            return None
    if isinstance(number, Value):
        return None if number.type.is_subclass else number.type
    return type_of(t, number) if type(number) in (int, float) else None
