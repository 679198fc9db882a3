"""Evaluates a function's expressions for type inference, and assigns to its targets."""

from __future__ import annotations

import ast
import builtins
import inspect
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from pumice.debug.functions import atomics, lists, parallel
from pumice.debug.machine import Notes
from pumice.debug.operations import calls, generators, objects, sequences
from pumice.debug.operations.exceptions import Raised
from pumice.debug.operations.operators import join, to_unknown, truth
from pumice.debug.syntax import (
    assigned,
    enters_debugger,
    is_path,
    name_of,
    site_of,
    split_path,
)
from pumice.debug.type_inference.generators import collected
from pumice.debug.type_inference.machine import TypeInference
from pumice.debug.type_inference.paths import Scope
from pumice.debug.values.kinds import LazySequence, Refusal, Unknown, is_constant, to_sample
from pumice.debug.values.lists import holds_list, typed
from pumice.debug.values.memory import Array
from pumice.language.python.source import FunctionNode
from pumice.language.python.syntax import star_in
from pumice.language.rewriting import intrinsics
from pumice.language.rewriting.yields import as_generator_function

_CONVERSIONS = {ord("s"): str, ord("r"): repr, ord("a"): ascii}


@dataclass(frozen=True, eq=False)
class Closure:
    """A function's syntax tree, with the variables that it can see."""

    node: FunctionNode
    signature: inspect.Signature
    outer: Scope | None
    captured: Mapping[str, Any]
    file: str

    @staticmethod
    def of(function: FunctionType, node: FunctionNode) -> Closure:
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        closed: dict[str, Any] = {}
        for name, cell in cells:
            with suppress(ValueError):  # it has no value yet
                closed[name] = cell.cell_contents
        captured = ChainMap(closed, function.__globals__, builtins.__dict__)
        defaults, named = function.__defaults__ or (), function.__kwdefaults__ or {}
        signature = _signature(node.args, defaults, named)
        return Closure(node, signature, None, captured, function.__code__.co_filename)


class Expressions:
    def __init__(self, m: TypeInference, function: Closure, scope: Scope) -> None:
        self.m, self.function, self.scope = m, function, scope

    def at(self, node: ast.AST, *position: int) -> TypeInference:
        self.m.site = site_of(node, *position)
        return self.m

    def __call__(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                value = self.at(node).admit(self._look_up(name))
                if self.m.cells:
                    is_shared = self.scope.is_cell(name) or holds_list(value)
                    self.m.note_type((site_of(node), "read"), typed(value) if is_shared else None)
                return value
            case ast.NamedExpr(target, value):
                self.bind(target, result := self(value))
                return result
            case ast.Tuple(items):
                return tuple(self._spread(items))
            case ast.Set(items):
                return set(self._spread(items))
            case ast.Slice(lower, upper, step):
                return slice(*(part and self(part) for part in (lower, upper, step)))
            case ast.Attribute() | ast.Subscript():
                owner, steps = self.path(node)
                return self.at(node).read(owner, steps)
            case ast.UnaryOp(ast.Not(), operand):
                holds = self.test(operand)
                return Unknown(True) if holds is None else not holds
            case ast.UnaryOp(op, operand):
                value = self(operand)
                return self.at(node).operate(name_of(op), value)
            case ast.BinOp(left, op, right):
                operands = self(left), self(right)
                return self.at(node).operate(name_of(op), *operands)
            case ast.BoolOp(op, operands):
                return self._chain(
                    node, isinstance(op, ast.And), [partial(self, x) for x in operands]
                )
            case ast.Compare(left, ops):
                last = [self(left)]
                links = [partial(self._compare, node, k, last) for k in range(len(ops))]
                return self._chain(node, True, links)
            case ast.IfExp(test, then, otherwise):
                arms = partial(self, then), partial(self, otherwise)
                return self._branch(node, 0, self.test(test), *arms)
            case ast.Lambda():
                return self.define(node)
            case ast.GeneratorExp():
                return self._generate(node)
            case ast.JoinedStr(values):
                return "".join(str(to_sample(self(x))) for x in values)
            case ast.FormattedValue(value, conversion, spec):
                shown = to_sample(self(value))
                shown = _CONVERSIONS[conversion](shown) if conversion > 0 else shown
                return format(shown, self(spec) if spec else "")
            case ast.Call() if enters_debugger(node):
                return None
            case ast.Call(ast.Constant(intrinsics.unrolled), [iterable]):
                return lists.unrolled(self.m, self(iterable))  # which leaves a generator unrun
            case ast.Call(callee, args, keywords):
                function, named = self(callee), {}
                given = tuple(self._arguments(function, args))
                for keyword in keywords:
                    value = self(keyword.value)
                    named |= {keyword.arg: value} if keyword.arg else value
                return self.at(node).call(function, given, named)
            case _:
                raise self.unsupported(node)

    def unsupported(self, node: ast.AST) -> Refusal:
        self.at(node)
        message = f"a kernel cannot hold this kind of Python ({name_of(node)})"
        return Refusal("unsupported-syntax", message)

    def unpacked(self, node: ast.expr) -> Any:
        """Evaluate a value that will be unpacked, so that a generator's loops unroll."""
        value = self(node)
        return collected(self.m, generators.iterable(self.at(node), value), unrolls=True)

    def _arguments(self, function: Any, nodes: Sequence[ast.expr]) -> Iterator[Any]:
        if calls.is_in(function, atomics.ATOMICS) and nodes and is_path(first := nodes[0]):
            owner, steps = self.path(first)
            yield self.at(first).read(owner, steps, copies=False)
            nodes = nodes[1:]
        yield from self._spread(nodes)

    def _look_up(self, name: str) -> Any:
        if (scope := self.scope.owner_of(name)) is None:
            if name not in self.function.captured:
                raise Refusal("unknown-name", f"the name `{name}` is not defined")
            return self.function.captured[name]
        if name not in scope.state:
            raise Refusal("unbound", f"`{name}` is read before it has a value")
        if isinstance(value := scope.state[name], Refusal):
            raise value
        return value

    def _spread(self, nodes: Sequence[ast.expr]) -> Iterator[Any]:
        for node in nodes:
            if isinstance(node, ast.Starred):
                value = self.unpacked(node.value)
                yield from sequences.unpack(self.at(node), value)
            else:
                yield self(node)

    def path(self, node: ast.expr) -> tuple[Any, tuple[Any, ...]]:
        root, steps = split_path(node)
        return self(root), tuple(map(self, steps))

    def test(self, node: ast.expr) -> bool | None:
        """Return whether a condition holds, or `None` if that is known only at run time."""
        if isinstance(node, ast.BoolOp):  # where only truth matters, types need not meet
            decisive, is_known = isinstance(node.op, ast.Or), True
            for operand in node.values:
                holds = self.test(operand) if is_known else self._test_if_reached(operand)
                if holds is decisive:
                    return decisive
                is_known &= holds is not None
            return (not decisive) if is_known else None
        value = self(node)
        return _truth(self.at(node), value)

    def _test_if_reached(self, node: ast.expr) -> bool | None:
        """Like `test`, for an operand that the run may skip, with whatever it assigns."""
        before, holds = self.scope.save(), None
        with suppress(Raised):
            holds = self.test(node)
        if cells := self.scope.changed(states := [self.scope.save(), before]):
            self.scope.restore(self.scope.merge(states, cells))
        return holds

    def _compare(self, node: ast.Compare, k: int, last: list[Any]) -> Any:
        evaluate = self.unpacked if isinstance(node.ops[k], ast.In | ast.NotIn) else self
        left, last[0] = last[0], evaluate(node.comparators[k])
        return self.at(node, k).operate(name_of(node.ops[k]), left, last[0])

    def _chain(self, node: ast.expr, is_and: bool, links: Sequence[Callable[[], Any]]) -> Any:
        result = links[0]()
        for k, following in enumerate(links[1:], 1):
            # A boolean that ends the chain can only have one value.
            is_boolean = isinstance(result, Unknown) and isinstance(result.sample, bool | np.bool_)
            decided = type(result.sample)(not is_and) if is_boolean else result
            arms = following, lambda decided=decided: decided
            holds = _truth(self.at(node, k), result)
            result = self._branch(node, k, holds, *(arms if is_and else arms[::-1]))
        return result

    def _branch(self, node: ast.expr, k: int, holds: bool | None, *arms: Callable[[], Any]) -> Any:
        if holds is not None:
            self.m.note_type((site_of(node), k))
            return arms[not holds]()
        before, results, states = self.scope.save(), [], []
        for arm in arms:
            self.scope.restore(before)
            with suppress(Raised):
                results.append(arm())
                states.append(self.scope.save())
        if not results:
            raise Raised
        self.at(node)
        self.scope.restore(self.scope.merge(states, sorted(assigned(node))))
        result = join(self.m, results[0], results[-1])
        self.m.note_type((site_of(node), k), typed(result))
        return result

    def define(self, node: FunctionNode) -> Closure:
        given = node.args
        defaults = tuple(map(self, given.defaults))
        pairs = zip(given.kwonlyargs, given.kw_defaults, strict=True)
        named = {x.arg: self(default) for x, default in pairs if default}
        return Closure(
            node,
            _signature(given, defaults, named),
            self.scope,
            self.function.captured,
            self.function.file,
        )

    def bind(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                (self.scope.owner_of(name) or self.scope).state[name] = value
                if isinstance(value, Array) and value.memory and (made := value.memory.origin):
                    value.memory.name = made.notes.names.setdefault(made.site, f"`{name}`")
            case ast.Tuple(targets) | ast.List(targets):
                star, count = star_in(targets), len(targets)
                value = parallel.ids_to_unpack(value, count if star is None else None)
                value = collected(self.m, generators.iterable(self.at(target), value), unrolls=True)
                items = sequences.unpack_into(self.at(target), value, count, star)
                for part, item in zip(targets, items, strict=True):
                    self.bind(part.value if isinstance(part, ast.Starred) else part, item)
            case _:
                self.store(target, *self.path(target), value)

    def store(self, target: ast.expr, owner: Any, steps: tuple[Any, ...], value: Any) -> None:
        changed, root = self.at(target).write(owner, steps, value), split_path(target)[0]
        if isinstance(root, ast.Name) and (
            root.id in self.scope.local or self.scope.is_cell(root.id)
        ):
            self.bind(root, changed)

    def trips(
        self, node: ast.expr, iterable: Any, unpacks: bool = False
    ) -> tuple[bool, Iterator[Any]]:
        """Return whether a loop unrolls, and its items: each in turn, or one for them all."""
        m, site = self.at(node), site_of(node)
        if unpacks and isinstance(iterable, Array | LazySequence):
            m.note_type((site, "unpacked"), Unknown(True))
            iterable = sequences.unpack(m, iterable)
        sequence = sequences.as_sequence(m, iterable)

        def each(outer: Notes) -> Iterator[Any]:
            for k in range(sequence.count):
                m.notes = outer.inner.setdefault((site, k), Notes(outer.file, outer.caller))
                yield sequence.item(k)
            m.notes = outer

        if (unpacks or sequence.unrolls) and is_constant(sequence.count):
            m.note_type((site, "item"))
            return True, each(m.notes)
        for key in [key for key in m.notes.inner if key[0] == site]:  # from an earlier try
            del m.notes.inner[key]
        item = to_unknown(m, sequence.item(Unknown(0)))
        m.note_type((site, "item"), item if sequence.unrolls else None)
        return False, iter([item])

    def _generate(self, node: ast.GeneratorExp) -> Any:
        made = as_generator_function(node)
        return self.m.generate(self.define(made), self(node.generators[0].iter))


def _truth(m: TypeInference, value: Any) -> bool | None:
    is_called = objects.has_own_truth(value) and not is_constant(value)
    m.note_type((m.site, "truth"), Unknown(True) if is_called else None)
    if is_called:
        objects.overloaded(m, bool, value)  # for the notes on its `__bool__`
        return None
    holds = truth(to_sample(value))
    return None if isinstance(value, Unknown) else holds


def _signature(
    given: ast.arguments, defaults: tuple[Any, ...], named: dict[str, Any]
) -> inspect.Signature:
    kinds = inspect.Parameter
    positional = [x.arg for x in (*given.posonlyargs, *given.args)]
    values = dict(zip(reversed(positional), reversed(defaults), strict=False)) | named
    groups = {
        kinds.POSITIONAL_ONLY: given.posonlyargs,
        kinds.POSITIONAL_OR_KEYWORD: given.args,
        kinds.VAR_POSITIONAL: [given.vararg] if given.vararg else [],
        kinds.KEYWORD_ONLY: given.kwonlyargs,
        kinds.VAR_KEYWORD: [given.kwarg] if given.kwarg else [],
    }
    return inspect.Signature(
        [
            kinds(x.arg, kind, default=values.get(x.arg, kinds.empty))
            for kind, group in groups.items()
            for x in group
        ]
    )
