"""Facts about a function's syntax tree, on which type inference and execution must agree."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from pumice.language.python.source import FunctionNode
from pumice.language.rewriting.yields import assigned_inside, with_plain_yields

Site: TypeAlias = tuple[int, ...]
"""An operation, by the line and column of its start and of its end. A chain adds a position."""

UFUNCS: dict[str, np.ufunc] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mult": np.multiply,
    "MatMult": np.matmul,
    "Div": np.divide,
    "FloorDiv": np.floor_divide,
    "Mod": np.remainder,
    "Pow": np.power,
    "LShift": np.left_shift,
    "RShift": np.right_shift,
    "BitAnd": np.bitwise_and,
    "BitOr": np.bitwise_or,
    "BitXor": np.bitwise_xor,
    "USub": np.negative,
    "UAdd": np.positive,
    "Invert": np.invert,
    "Eq": np.equal,
    "NotEq": np.not_equal,
    "Lt": np.less,
    "LtE": np.less_equal,
    "Gt": np.greater,
    "GtE": np.greater_equal,
}
"""By the name of the operator's node."""

DEBUGGER_METHOD = "set_trace"
DEBUGGER_FUNCTIONS = ("breakpoint", DEBUGGER_METHOD)


def site_of(node: Any, *position: int) -> Site:
    serial = [node.serial] if getattr(node, "serial", None) else []  # see `simplifying`
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset, *serial, *position


def name_of(op: ast.AST) -> str:
    return type(op).__name__


def enters_debugger(node: ast.Call) -> bool:
    """Return whether a call starts a debugger, which must stop in the frame that makes the call."""
    match node.func:
        case ast.Name(name):
            return name in DEBUGGER_FUNCTIONS
        case ast.Attribute(attr=name):
            return name == DEBUGGER_METHOD
        case _:
            return False


def is_path(node: ast.expr) -> bool:
    return isinstance(node, ast.Subscript | ast.Attribute)


def split_path(node: ast.expr) -> tuple[ast.expr, list[ast.expr]]:
    """Split `a[i].v[k]` into `a` and the steps `i`, `".v"` and `k`, which make one access."""
    steps: list[ast.expr] = []
    while isinstance(node, ast.Subscript | ast.Attribute):
        step = node.slice if isinstance(node, ast.Subscript) else ast.Constant(f".{node.attr}")
        steps.append(step)
        node = node.value
    return node, steps[::-1]


def parts_of_raise(node: ast.Raise) -> list[ast.expr]:
    """Return the class of exception that a statement raises, and then its arguments."""
    if isinstance(call := node.exc, ast.Call):
        return [call.func, *call.args, *(x.value for x in call.keywords)]
    return [call] if call else []


def body_of(function: FunctionNode) -> list[ast.stmt]:
    if isinstance(function, ast.Lambda):
        return [ast.copy_location(ast.Return(function.body), function.body)]
    return with_plain_yields(function.body)


def own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield the nodes of some trees, except those inside nested scopes."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, FunctionNode | ast.GeneratorExp):
            pending += ast.iter_child_nodes(node)


def declared_nonlocal(nodes: Iterable[ast.AST]) -> set[str]:
    return {name for x in nodes if isinstance(x, ast.Nonlocal) for name in x.names}


def shared_names(function: FunctionNode) -> set[str]:
    """Return the names that an inner function or a comprehension assigns for one around it."""
    nodes = list(ast.walk(function))
    return declared_nonlocal(nodes).union(assigned_inside(nodes))


def yields(*nodes: ast.AST) -> bool:
    return any(isinstance(x, ast.Yield) for x in own_nodes(nodes))


def assigned(*nodes: ast.AST) -> set[str]:
    names = set()
    for node in own_nodes(nodes):
        match node:
            case ast.Name(name, ast.Store()) | ast.FunctionDef(name):
                names.add(name)
            case _:
                pass
    return names


def _changed(*nodes: ast.AST) -> set[str]:
    """Return the names that get new values. `b.f = v` changes `b`, though it does not bind it."""
    paths = (x for x in own_nodes(nodes) if isinstance(x, ast.Subscript | ast.Attribute))
    roots = (split_path(x)[0] for x in paths if isinstance(x.ctx, ast.Store))
    return assigned(*nodes) | {root.id for root in roots if isinstance(root, ast.Name)}


def _read(*nodes: ast.AST) -> set[str]:
    names = (x for node in nodes for x in ast.walk(node) if isinstance(x, ast.Name))
    return {x.id for x in names if isinstance(x.ctx, ast.Load)}


class Variables:
    """A function's local names, and those that meet at each branch and loop.

    A name meets if the statement may change it and something may read it later. Others are left
    alone, so that no conversion faults for the sake of a value that nobody wants.
    """

    def __init__(self, function: FunctionNode) -> None:
        self.body = body = body_of(function)
        self.is_generator = yields(*body)
        parameters = {x.arg for x in ast.iter_child_nodes(function.args) if isinstance(x, ast.arg)}
        self.nonlocals = declared_nonlocal(own_nodes(body))
        self.local = parameters.union(assigned(*body), assigned_inside(own_nodes(body)))
        self.local -= self.nonlocals
        self.cells = self.local & shared_names(function)
        """The local names that an inner function may assign."""
        self.after: dict[ast.stmt, list[str]] = {}
        self.at_head: dict[ast.stmt, list[str]] = {}
        # An inner function may be called at any time.
        inner = (x for x in own_nodes(body) if isinstance(x, FunctionNode))
        self.captured = _read(*inner) | self.cells
        self._block(body, set(), {})

    def _meeting(self, live: set[str], *nodes: ast.AST) -> list[str]:
        return sorted(_changed(*nodes) & self.local & (live | self.captured))

    def _block(
        self, block: Sequence[ast.stmt], live: set[str], jumps: dict[type, set[str]]
    ) -> set[str]:
        """Return the names that are live before a block, given those after it and at its jumps."""
        for node in reversed(block):
            match node:
                case ast.If(test, body, orelse):
                    self.after[node] = self._meeting(live, node)
                    arms = (self._block(arm, live, jumps) for arm in (body, orelse))
                    live = _read(test).union(*arms)
                case ast.For() | ast.While():
                    live = self._loop(node, live, jumps)
                case ast.Break() | ast.Continue():
                    live = jumps[type(node)]
                case ast.Return() | ast.Raise():
                    live = _read(node)
                case ast.Assign(targets):
                    live = live - assigned(*targets) | _read(node)
                case ast.AnnAssign(target, value=ast.expr()):
                    live = live - assigned(target) | _read(node)
                case ast.AugAssign(target):
                    live = live | assigned(target) | _read(node)
                case _:
                    live = live | _read(node)
        return live

    def _loop(
        self, node: ast.For | ast.While, live: set[str], jumps: dict[type, set[str]]
    ) -> set[str]:
        first = node.target if isinstance(node, ast.For) else node.test
        head = live | self._block(node.orelse, live, jumps) | _read(first)
        while True:
            needed = self._block(node.body, head, {ast.Break: live, ast.Continue: head})
            needed = needed - assigned(first)
            if needed <= head:
                break
            head = head | needed
        self.at_head[node] = self._meeting(head, first, *node.body)
        self.after[node] = self._meeting(live, node)
        return head | _read(node.iter) if isinstance(node, ast.For) else head


variables_of = lru_cache(maxsize=1024)(Variables)
