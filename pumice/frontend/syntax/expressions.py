"""Evaluates Python's expressions, writing operations for whatever is known only at run time."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import MethodType
from typing import Any

import numpy as np

from pumice.frontend.builtins.atomics import is_atomic
from pumice.frontend.syntax import immutables, references
from pumice.frontend.syntax.attributes import attribute
from pumice.frontend.syntax.calls import Calls, Run
from pumice.frontend.syntax.containers import Containers, InList
from pumice.frontend.syntax.frames import Frame, Function
from pumice.frontend.syntax.references import InVariable, Reference
from pumice.frontend.values import enums, lists, membership, objects, sequences, text
from pumice.frontend.values.compound.aggregates import Aggregate, lift
from pumice.frontend.values.compound.arrays import ArrayValue
from pumice.frontend.values.compound.iterators import Generator
from pumice.frontend.values.compound.lists import List, frozen
from pumice.frontend.values.compound.members import IntMember, Member
from pumice.frontend.values.compound.tiles import Tile
from pumice.frontend.values.control.branches import Branch
from pumice.frontend.values.kinds import RunTime, Traced
from pumice.frontend.values.operators import apply
from pumice.frontend.values.ordering import compare
from pumice.frontend.values.scalars.conversions import negate, truth
from pumice.frontend.values.scalars.value import Truth, Value, describe, is_numeric
from pumice.language.errors import CompileError
from pumice.language.python import classes
from pumice.language.python.classes import items_of
from pumice.language.rewriting import intrinsics
from pumice.language.states import DictTuple

OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.MatMult: "matmul",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "power",
    ast.LShift: "left_shift",
    ast.RShift: "right_shift",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Invert: "invert",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}

_REMEDIES: dict[type[ast.AST], str] = {
    **dict.fromkeys(
        (ast.Set, ast.SetComp),
        "a set of run-time values must be written out right after `in`; or use a list",
    ),
    **dict.fromkeys(
        (ast.Try, ast.TryStar),
        "test for the case with `if`; after a `raise`, the host can catch `pm.KernelError`",
    ),
    **dict.fromkeys(
        (ast.Yield, ast.YieldFrom), "write it as a statement: a kernel sends nothing to a generator"
    ),
    ast.Global: "a global can be read without it; to change a value, keep it in an array",
    **dict.fromkeys((ast.Import, ast.ImportFrom), "import at the top of the module"),
    ast.Delete: "only a name can be deleted; for an item of a list, use `pop`",
    ast.Match: "leave out the `**` of its mapping pattern",
}


class Expressions:
    """Evaluates the expressions of one frame. Call it with a node to get that node's value."""

    def __init__(self, frame: Frame, run: Run) -> None:
        self.frame, self.t, self.calls = frame, frame.t, Calls(frame, run)
        self.containers = Containers(self.calls)

    def unsupported(self, node: ast.AST) -> CompileError:
        message = f"a kernel cannot hold this kind of Python ({type(node).__name__})"
        return self.t.error("unsupported-syntax", message, _REMEDIES.get(type(node)))

    def __call__(self, node: ast.expr) -> Traced:
        with self.frame.at(node):
            return self._evaluate(node)

    def _evaluate(self, node: ast.expr) -> Traced:
        t = self.t
        match node:
            case ast.Constant(value):
                return lift(t, value)
            case ast.Name(name):
                if (value := self.frame.lookup(name)) is intrinsics.deleted:
                    help = "give it a value again, or leave out the `del`"
                    raise t.error("unbound", f"`{name}` may be read after its `del`", help)
                return value
            case ast.NamedExpr(ast.Name(name), value):
                self.frame.scope[name] = result = sequences.storable(t, self(value))
                return result
            case ast.Tuple(items):
                return tuple(self._spread(items))
            case ast.Set(items) if objects.is_python_object(members := tuple(self._spread(items))):
                return frozenset(members)
            case ast.Attribute() | ast.Subscript():
                return self.reference(node).get()
            case ast.JoinedStr(pieces):
                return sum(map(self._piece, pieces), text.Text()).simplified()
            case ast.GeneratorExp(_, clauses) if not any(clause.is_async for clause in clauses):
                return Generator(node, self(clauses[0].iter))
            case ast.UnaryOp(ast.Not(), operand):
                return negate(t, self.condition(operand))
            case ast.UnaryOp(op, operand):
                own = self._overloaded(op, value := self(operand))
                return apply(t, OPERATORS[type(op)], value) if own is NotImplemented else own
            case ast.BinOp(left, op, right):
                return self.binary(op, self(left), self(right))
            case ast.BoolOp(op, operands):
                return self._short_circuit(
                    isinstance(op, ast.And), [partial(self, x) for x in operands]
                )
            case ast.Compare(left, ops, rights):
                return self._compare(self(left), ops, rights)
            case ast.IfExp(test, then, otherwise):
                return self.either(
                    self.condition(test), partial(self, then), partial(self, otherwise)
                )
            case ast.Lambda():
                return self.define(node)
            case ast.Call(callee, args, keywords):
                function, positional = self(callee), []
                if is_atomic(function) and args and not isinstance(args[0], ast.Starred):
                    positional, args = [references.uncopied(self.reference(args[0]))], args[1:]
                positional += self._spread(args)
                named = self.calls.keywords((x.arg, self(x.value)) for x in keywords)
                return self.containers.call(function, positional, named)
            case _:
                raise self.unsupported(node)

    def condition(self, node: ast.expr) -> Truth:
        """Evaluate only the truth of a node.

        Then the sides of `and` and `or` need no common type.
        """
        with self.frame.at(node):
            if isinstance(node, ast.BoolOp):
                operands = [partial(self.condition, x) for x in node.values]
                return truth(self.t, self._short_circuit(isinstance(node.op, ast.And), operands))
            return objects.holds(self.t, self._evaluate(node))

    def either(
        self, test: Truth, then: Callable[[], Traced], otherwise: Callable[[], Traced]
    ) -> Traced:
        """Evaluate `then() if test else otherwise()`, in which only the chosen side runs."""
        if not isinstance(test, Value):
            return then() if test else otherwise()
        scope, key = self.frame.scope, object()
        branch = Branch(self.t, scope, test)
        for taken, evaluate in ((True, then), (False, otherwise)):
            with branch.arm(taken):
                value = evaluate()
                scope[key] = value
        branch.merge()
        return self.frame.read(scope.bindings.pop(key), "the result")

    def _short_circuit(self, is_and: bool, operands: Sequence[Callable[[], Traced]]) -> Traced:
        result = operands[0]()
        for following in operands[1:]:
            # Where it decides the matter, a boolean is known, which range analysis can use.
            decided = result
            if isinstance(result, Value) and result.dtype == np.bool_:
                decided = not is_and if result.type.weak else np.bool_(not is_and)
            arms = (following, lambda decided=decided: decided)
            result = self.either(objects.holds(self.t, result), *(arms if is_and else arms[::-1]))
        return result

    def _compare(
        self, left: Traced, ops: Sequence[ast.cmpop], rights: Sequence[ast.expr]
    ) -> Traced:
        if (
            isinstance(ops[0], ast.In | ast.NotIn)
            and isinstance(rights[0], ast.Set)
            and not ops[1:]
        ):
            found = membership.is_in_set(self.t, tuple(self._spread(rights[0].elts)), left)
            return found if isinstance(ops[0], ast.In) else negate(self.t, found)
        right = self(rights[0])
        steps = [lambda: self._relation(ops[0], left, right)]
        if len(ops) > 1:
            steps.append(lambda: self._compare(right, ops[1:], rights[1:]))
        return self._short_circuit(True, steps)

    def _relation(self, op: ast.cmpop, left: Traced, right: Traced) -> Traced:
        t = self.t
        if isinstance(op, ast.In | ast.NotIn):
            own = objects.overloaded(t, operator.contains, right, left)
            if own is not NotImplemented:
                return own if isinstance(op, ast.In) else negate(t, own)
        elif isinstance(op, ast.Eq | ast.NotEq):
            if isinstance(left, DictTuple) and (isinstance(right, str) or is_numeric(right)):
                return isinstance(op, ast.NotEq)
            if (own := self._overloaded(op, left, right)) is not NotImplemented:
                return own
            # Python's tuples compare by their items for `!=` too, whatever `__eq__` a class adds.
            left, right = (items_of(x) if isinstance(x, tuple) else x for x in (left, right))
        return self._built_in_relation(op, left, right)

    def _built_in_relation(self, op: ast.cmpop, left: Traced, right: Traced) -> Traced:
        t = self.t
        if isinstance(op, ast.Eq) and (left is None or right is None):
            return left is right
        match op:
            case ast.Is() | ast.IsNot():
                objects.check_has_identity(t, left, right)
                is_same = membership.is_same(t, left, right)
                return is_same if isinstance(op, ast.Is) else negate(t, is_same)
            case ast.NotIn():
                return negate(t, self._contains(right, left))
            case ast.In():
                return self._contains(right, left)
            case ast.NotEq() if not all(
                is_numeric(x) or isinstance(x, Aggregate | Tile | ArrayValue) for x in (left, right)
            ):
                return negate(t, self._built_in_relation(ast.Eq(), left, right))
            case ast.Eq() if isinstance(left, tuple) and isinstance(right, tuple):
                tests = [
                    partial(self._relation, op, *pair) for pair in zip(left, right, strict=False)
                ]
                return len(left) == len(right) and truth(
                    t, self._short_circuit(True, tests or [lambda: True])
                )
            case ast.Eq() if not any(isinstance(x, RunTime) for x in (left, right)) and not (
                is_numeric(left) and is_numeric(right)
            ):
                return bool(operator.eq(left, right))
            case _:
                return compare(t, OPERATORS[type(op)], left, right)

    def _contains(self, items: Traced, x: Traced) -> Truth:
        found = membership.contains(self.t, items, x)
        found = self.containers.search(items, x) if found is NotImplemented else found
        if found is NotImplemented:
            tests = [partial(self._relation, ast.Eq(), x, y) for y in self.calls.unpack(items)]
            found = self._short_circuit(False, tests or [bool])
        return truth(self.t, found)

    def _overloaded(self, op: ast.AST, *operands: Traced, in_place: bool = False) -> Traced:
        if any(isinstance(x, Member | IntMember) for x in operands):
            own = enums.operate_on_flags(self.t, OPERATORS[type(op)], *operands)
            if own is not NotImplemented:
                return own
        operation = classes.OPERATORS[type(op).__name__]
        return objects.overloaded(self.t, operation, *operands, in_place=in_place)

    def binary(
        self, op: ast.operator, left: Traced, right: Traced, in_place: bool = False
    ) -> Traced:
        if (own := self._overloaded(op, left, right, in_place=in_place)) is not NotImplemented:
            return own
        if isinstance(left, List) and in_place and isinstance(op, ast.Add):
            right = self.calls.unpack(right)
        if isinstance(left, List) or isinstance(right, List):
            return lists.operate_on_list(self.t, OPERATORS[type(op)], left, right, in_place)
        left, right = (items_of(x) if isinstance(x, tuple) else x for x in (left, right))
        if isinstance(left, tuple) and isinstance(right, tuple) and isinstance(op, ast.Add):
            return left + right
        if isinstance(left, tuple) and isinstance(op, ast.Mult):
            return lists.repeated(self.t, left, right)
        if type(op) not in OPERATORS:
            raise self.unsupported(op)
        return apply(self.t, OPERATORS[type(op)], left, right)

    def _piece(self, node: ast.expr) -> text.Text:
        if not isinstance(node, ast.FormattedValue):
            return text.plain(str(self(node)))
        # Python 3.11 gives the parts of an f-string no places of their own.
        value, spec = (
            self._evaluate(node.value),
            self._evaluate(node.format_spec) if node.format_spec else "",
        )
        if not isinstance(spec, str):
            raise self.t.error("not-constant", "a format must be known when the kernel is compiled")
        return text.show(self.t, value, chr(node.conversion) if node.conversion > 0 else "", spec)

    def _spread(self, nodes: Sequence[ast.expr]) -> Iterator[Any]:
        for node in nodes:
            yield from (
                self.calls.unpack(self(node.value))
                if isinstance(node, ast.Starred)
                else [self(node)]
            )

    def store(self, target: ast.expr, value: Traced) -> None:
        """Assign to an item or an attribute. Anything but a list takes a list as a tuple."""
        place = self.reference(target, is_assigned=True)
        place.put(value if isinstance(place, InList) else frozen(value))

    def reference(self, node: ast.expr, is_assigned: bool = False) -> Reference:
        """Evaluate a node as a place, which can be assigned, and read unless it `is_assigned`."""
        with self.frame.at(node):
            match node:
                case ast.Subscript(ast.Name(name)) | ast.Attribute(
                    ast.Name(name), "shape" | "size"
                ) if self._is_no_array(name):
                    message = (
                        f"`{name}` is used as an array, but is {describe(self.frame.lookup(name))}"
                    )
                    raise self.t.error("type", message, blames_argument=True)
                case ast.Subscript(owner, key):
                    return self.containers.at_key(
                        self.reference(owner), self._key(key), is_assigned
                    )
                case ast.Attribute(owner, name):
                    place = self.reference(owner)
                    part = references.at_name(self.t, place, name, self._attribute)
                    return immutables.explained(self.t, place, name, part)
                case ast.Name(name):
                    return InVariable(self._evaluate(node), partial(self.frame.change, name))
                case _:
                    return references.temporary(self.t, self._evaluate(node))

    def _attribute(self, owner: Traced, name: str) -> Traced:
        if isinstance(owner, List) and getattr(list, name, None) in lists.METHODS:
            return MethodType(getattr(list, name), owner)
        if isinstance(owner, Member | IntMember):
            if (found := enums.attribute(self.t, owner, name)) is not classes.MISSING:
                return found
        return attribute(self.t, owner, name)

    def _is_no_array(self, name: str) -> bool:
        frame = self.frame
        is_parameter = frame.caller is None and name in frame.function.signature.parameters
        return is_parameter and (frame.scope[name] is None or is_numeric(frame.scope[name]))

    def _key(self, node: ast.expr) -> Traced:
        if isinstance(node, ast.Slice):
            key = slice(*(part and self(part) for part in (node.lower, node.upper, node.step)))
            self.frame.translation.slices += all(type(x) is Value for x in (key.start, key.stop))
            return key
        if isinstance(node, ast.Tuple) and any(isinstance(x, ast.Slice) for x in node.elts):
            return tuple(map(self._key, node.elts))
        return self(node)

    def define(self, node: ast.FunctionDef | ast.Lambda) -> Function:
        """Return the closure that a `def` or a `lambda` makes."""
        given, outer = node.args, self.frame.function

        def default(value: ast.expr) -> Traced:
            return sequences.storable(self.t, self(value))

        keywords = {
            x.arg: default(d) for x, d in zip(given.kwonlyargs, given.kw_defaults, strict=True) if d
        }
        return Function(
            node,
            outer.lines,
            outer.python,
            tuple(map(default, given.defaults)),
            keywords,
            self.frame,
        )
