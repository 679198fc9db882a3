"""Translates assignments: to names, to several targets at once, and to parts of arrays."""

import ast

from pumice.frontend.builtins import ids
from pumice.frontend.syntax.expressions import OPERATORS, Expressions
from pumice.frontend.syntax.references import InMemory
from pumice.frontend.values import sequences
from pumice.frontend.values.compound import copies
from pumice.frontend.values.compound.aggregates import Vector
from pumice.frontend.values.compound.arrays import ArrayValue, as_array
from pumice.frontend.values.compound.lists import List
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.value import UPDATES
from pumice.language.names import Constant


class Assignments:
    """Translates the assignments of one frame."""

    def __init__(self, evaluate: Expressions) -> None:
        self.evaluate, self.frame, self.t = evaluate, evaluate.frame, evaluate.t

    def assign(self, target: ast.expr, value: Traced) -> None:
        evaluate = self.evaluate
        with self.frame.at(target):
            match target:
                case ast.Name(name):
                    self.frame.changes.note_received(target, value)
                    self.frame.scope[name] = sequences.storable(self.t, value)
                case ast.Tuple(targets) | ast.List(targets):
                    value = ids.fitted(self.t, value, targets)
                    items = evaluate.containers.unpacked_into(targets, value)
                    for part, item in zip(targets, items, strict=True):
                        self.assign(part.value if isinstance(part, ast.Starred) else part, item)
                case _:
                    copies.note_stored(self.t, value)
                    evaluate.store(target, value)

    def update(self, node: ast.AugAssign) -> None:
        evaluate, target = self.evaluate, node.target
        if isinstance(target, ast.Name):
            self.frame.updated_names.add(target.id)
            old = evaluate(target)
            new = evaluate.binary(node.op, old, evaluate(node.value), in_place=True)
            if self._updates_view(node, old, new):
                return
            if isinstance(old, Vector):  # which NumPy would change in place
                with self.frame.at(target):
                    self.frame.change(target.id, new)
            else:
                self.assign(target, new)
            return
        reference = evaluate.reference(target)
        with self.frame.at(target):
            old = reference.get()
        new = evaluate.binary(node.op, old, evaluate(node.value), in_place=isinstance(old, List))
        if self._updates_view(node, old, new):
            return
        with self.frame.at(target):
            is_update = OPERATORS.get(type(node.op)) in UPDATES
            if is_update and isinstance(reference, InMemory) and reference.is_element:
                reference.view.write(new, is_update=True)
            else:
                reference.put(new)

    def _updates_view(self, node: ast.AugAssign, old: Traced, new: Traced) -> bool:
        """If the target is a view, as in `row += v`, write the result through it as NumPy does."""
        if not isinstance(old, ArrayValue | Constant) or not isinstance(new, Vector):
            return False
        with self.frame.at(node.target):
            view = as_array(self.t, old)
            if new.ndim != view.ndim:
                message = f"an update in place cannot give this view the shape {new.shape}"
                raise self.t.error("shape", message)
            view.write(new, is_update=OPERATORS.get(type(node.op)) in UPDATES)
        return True
