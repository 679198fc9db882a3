"""The parts of variables that a piece of source reads or assigns, such as `body.position[k]`."""

import ast
from collections.abc import Iterator, Sequence

from pumice.frontend.syntax.analyses.liveness import bound_names, nonlocal_names, own_nodes
from pumice.frontend.values.compound.sharing import Path, may_be_same_step, step_for
from pumice.language.methods import OF_VECTORS

Paths = frozenset[Path]

_OF_LISTS = ("pop", "insert", "reverse", "sort", "count", "index")
_OF_ALL_ITEMS = {"T", "real", "imag", *OF_VECTORS, *_OF_LISTS}
"""The attributes of a vector or a list through which any of its items may be read."""

_FUNCTIONS = (ast.FunctionDef, ast.Lambda)


def split_access(node: ast.AST) -> tuple[ast.AST, Path, list[ast.expr]]:
    """Split `a.b[k]` into what it starts from, the steps from there, and its indices."""
    steps: Path = ()
    indices: list[ast.expr] = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Attribute):
            steps = (step_for(node.attr), *steps)
        else:
            keys = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            indices += keys
            own = (step_for(x.value) if isinstance(x, ast.Constant) else None for x in keys)
            if any(map(_shifts_axes, keys)):
                steps = ()
            elif any(isinstance(x, ast.Slice) for x in keys):
                steps = tuple(own)  # The positions after it have moved.
            else:
                steps = *own, *steps
        node = node.value
    return node, steps, indices


def _shifts_axes(key: ast.expr) -> bool:
    is_placeholder = isinstance(key, ast.Constant) and key.value in (None, ...)
    return is_placeholder or isinstance(key, ast.Starred)


def reads(*nodes: ast.AST) -> Iterator[Path]:
    """Yield the path of each part of a variable that these nodes read."""
    for node in nodes:
        start, steps, indices = split_access(node)
        yield from reads(*indices)
        if isinstance(start, ast.Name):
            if start is not node or isinstance(start.ctx, ast.Load):
                yield start.id, *steps
        elif name := _measured_name(start):
            yield name, "shape"
        elif isinstance(start, _FUNCTIONS):
            body = start.body if isinstance(start.body, list) else [start.body]
            parameters = (x.arg for x in ast.iter_child_nodes(start.args) if isinstance(x, ast.arg))
            declared = nonlocal_names(own_nodes(body))
            own = {*parameters, *bound_names(body)}.difference(declared)
            yield from ((name,) for name in declared)
            yield from reads(start.args)
            yield from (path for path in reads(*body) if path[0] not in own)
        elif isinstance(start, ast.GeneratorExp):
            own = bound_names(clause.target for clause in start.generators)
            yield from reads(start.generators[0].iter)
            yield from (x for x in reads(start.elt, *start.generators) if x[0] not in own)
        else:
            yield from reads(*ast.iter_child_nodes(start))


def _measured_name(node: ast.AST) -> str | None:
    """Return `x` for `len(x)`, which reads none of its numbers."""
    match node:
        case ast.Call(ast.Name("len"), [ast.Name(name)], []):
            return name
        case _:
            return None


def inner_reads(body: Sequence[ast.stmt]) -> Iterator[Path]:
    """Yield the paths that a body's inner functions read, which may happen at any time."""
    return reads(*(x for x in own_nodes(body) if isinstance(x, _FUNCTIONS)))


def overlap(read: Path, written: Path) -> bool:
    """Return whether two paths may have a number in common."""
    if read[0] != written[0]:
        return False
    for a, b in zip(read[1:], written[1:], strict=False):
        if a == "copy" or (a in _OF_ALL_ITEMS and isinstance(b, int | None)):
            return True
        if not may_be_same_step(a, b):
            return False
    return True


def leaves(targets: Sequence[ast.expr]) -> Iterator[ast.expr]:
    """Yield the single targets of an assignment, such as `a` and `b.x` in `a, (b.x,) = ...`."""
    for target in targets:
        if isinstance(target, ast.Tuple | ast.List):
            yield from leaves(target.elts)
        else:
            yield from leaves([target.value]) if isinstance(target, ast.Starred) else [target]
