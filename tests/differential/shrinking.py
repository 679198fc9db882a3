"""Makes a case smaller for as long as it still goes wrong."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from cases import Case, kernel_in


def shrink(case: Case, goes_wrong: Callable[[Case], bool]) -> Case:
    """The result may no longer keep the generator's promises, so read it before believing it."""
    position, changes = 0, list(_smaller(case.source))
    while position < len(changes):
        if goes_wrong(candidate := replace(case, source=changes[position]())):
            case, changes = candidate, list(_smaller(candidate.source))
        else:
            position += 1
    return _without_unused_arguments(case)


def _smaller(source: str) -> Iterator[Callable[[], str]]:
    """Ways to make one change: first to whole statements, the last first, then to values."""
    tree = ast.parse(source)
    # A definition can go only after what uses it, so the kernel is first and the module is last.
    nodes = [*(x for top in _kernel_first(tree) for x in ast.walk(top)), tree]
    for node in nodes:
        for field in ("body", "orelse", "cases", "decorator_list"):
            block = getattr(node, field, None)
            for n in reversed(range(len(block) if isinstance(block, list) else 0)):
                for rest in _replacements(node, field, n):
                    smaller = block[:n] + rest + block[n + 1 :]
                    smaller = smaller or [ast.Pass()] * (field == "body")
                    yield partial(_changed, tree, node, field, smaller)
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AugAssign | ast.Return | ast.Yield) and node.value:
            for operand in _operands(node.value):
                yield partial(_changed, tree, node, "value", operand)


def _holds_kernel(node: ast.AST) -> bool:
    return any(isinstance(x, ast.FunctionDef) and x.name == "kernel" for x in ast.walk(node))


def _kernel_first(tree: ast.Module) -> list[ast.stmt]:
    return sorted(tree.body, key=_holds_kernel)[::-1]


def _replacements(node: ast.AST, field: str, n: int) -> list[list[ast.stmt]]:
    """What could stand in the place of the `n`th part of a block."""
    part = getattr(node, field)[n]
    is_field = isinstance(part, ast.AnnAssign)  # the arguments have the struct's layout
    ends_loop = isinstance(node, ast.While) and field == "body" and n < 2
    is_jit = getattr(part, "id", "") == "jit"
    if is_field or ends_loop or is_jit or isinstance(part, ast.Pass) or _holds_kernel(part):
        return []
    if isinstance(part, ast.Match):
        return [[], *(arm.body for arm in part.cases)]
    return [[], part.body] if isinstance(part, ast.If | ast.For) else [[]]


def _operands(node: ast.expr) -> Iterator[ast.expr]:
    """The parts of an expression that could stand in its place, the smallest first."""
    if not isinstance(node, ast.Subscript):
        for part in node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node):
            if isinstance(part, ast.expr):
                yield from _operands(part)
                yield part


def _changed(tree: ast.AST, node: ast.AST, field: str, value) -> str:
    original = getattr(node, field)
    setattr(node, field, value)
    source = ast.unparse(tree) + "\n"
    setattr(node, field, original)
    return source


def _without_unused_arguments(case: Case) -> Case:
    tree = ast.parse(case.source)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    arguments = {name: x for name, x in case.arguments.items() if name in used}
    parameters = kernel_in(tree).args
    parameters.args = [x for x in parameters.args if x.arg in used or x.arg == "self"]
    return replace(case, source=ast.unparse(tree) + "\n", arguments=arguments)
