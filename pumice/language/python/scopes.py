"""Finds what a name means at the place where a function or a class was defined.

    def make(dtype):
        def scale(x: "pm.Array[dtype]"): ...      # `dtype` is make's, whatever the globals hold

Python keeps no link from an annotation that is text to the scopes around it. While `make` runs, its
frame has the value. Afterwards the source still says that `dtype` is local, and the value may
survive in a closure or a default. If it does not, the answer is an `Unknown`.
"""

import ast
import builtins
import inspect
import linecache
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from types import CodeType, FrameType, FunctionType
from typing import Any, Literal, TypeAlias
from weakref import WeakValueDictionary

from pumice.language.python import syntax
from pumice.language.python.classes import MISSING
from pumice.language.python.source import Source, codes_in

Owner: TypeAlias = FunctionType | type
Cause: TypeAlias = Literal["foreign", "undefined", "lost", "failed", "mistaken"]
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef

_IMPORTED_ON_DEMAND = ("pumice", "numpy", "typing")
"""The packages whose names can change what an annotation asks. No others are ever imported."""
_CUSTOMARY_NAMES = {"pm": "pumice", "np": "numpy", "typing": "typing"}

_functions_by_module: WeakValueDictionary[str, FunctionType] = WeakValueDictionary()


@dataclass(frozen=True)
class Unknown:
    """Stands for a name or an expression whose value cannot be had."""

    cause: Cause
    """
    foreign: a class of the user's, or something that is imported only for type checkers.
    undefined: nothing has that name, so it is prose or is misspelt.
    lost: a local variable whose value Python has not kept.
    failed: an expression that raised an exception.
    mistaken: an expression of Pumice's or NumPy's that failed, or that needs an unknown part.
    """
    reason: str
    assigned: ast.expr | None = None
    """For a variable that only one statement assigns, the expression there."""


def look_up(owner: Owner, name: str) -> Any:
    """Return what `name` means in an annotation of a function or a class, or an `Unknown`."""
    for parameter in getattr(owner, "__type_params__", ()):
        if parameter.__name__ == name:
            return parameter
    if isinstance(owner, type) and name in (attributes := _class_scope(owner)):
        return attributes[name]
    inner = _qualified_name(owner)
    for depth, (scope, is_function) in enumerate(_enclosing_scopes(inner)):
        # The body of a class is seen only by the functions that stand directly in it.
        if is_function or (depth == 0 and not isinstance(owner, type)):
            if (value := _local(owner, scope, inner, name)) is not MISSING:
                return value
        inner = scope
    return _global(owner, name)


def _qualified_name(owner: Owner) -> str:
    return owner.__qualname__ if isinstance(owner, type) else owner.__code__.co_qualname


def _globals_of(owner: Owner) -> dict[str, Any]:
    if not isinstance(owner, type):
        return owner.__globals__
    first, _, rest = owner.__qualname__.partition(".")
    homes = [x for x in _namespaces_near(owner) if x.get("__name__") == owner.__module__]
    holding = (x for x in homes if (first in x if rest else x.get(first) is owner))
    return next(holding, homes[0] if homes else {})


def _namespaces_near(cls: type) -> Iterator[dict[str, Any]]:
    """A class knows only its module's name, and a file that `runpy` has run leaves no module."""
    yield from (frame.f_globals for frame in _stack())
    yield getattr(sys.modules.get(cls.__module__), "__dict__", {})
    functions = (*vars(cls).values(), _functions_by_module.get(cls.__module__))
    yield from (x.__globals__ for x in functions if isinstance(x, FunctionType))


def remember_module(function: FunctionType) -> None:
    """Let the classes of a function's module find its globals while the function lives."""
    _functions_by_module[str(function.__globals__.get("__name__"))] = function


def _enclosing_scopes(qualified_name: str) -> Iterator[tuple[str, bool]]:
    """Yield the qualified name of each scope, innermost first, and whether it is a function."""
    while qualified_name := qualified_name.rpartition(".")[0]:
        is_function = qualified_name.endswith(".<locals>")
        qualified_name = qualified_name.removesuffix(".<locals>")
        yield qualified_name, is_function


def _class_scope(cls: type) -> Mapping[str, Any]:
    """Return a class's attributes, less its methods and the descriptors of its fields."""
    fields = getattr(cls, "__dataclass_fields__", {})
    return {
        name: value
        for name, value in vars(cls).items()
        if not hasattr(type(value), "__get__") and (name not in fields or _is_type(value))
    }


def _is_type(value: object) -> bool:
    return not (value is None or isinstance(value, int | float | complex | str))


def _global(owner: Owner, name: str) -> Any:
    for namespace in (_globals_of(owner), vars(builtins)):
        if name in namespace:
            return namespace[name]
    nodes = _nodes_around(owner)
    if nodes is None:  # as for a class that was pickled by value
        return _without_source(owner, name)
    if bindings := _bindings(nodes[""], name):  # They have not run, as under `TYPE_CHECKING`.
        if assigned := _assigned(nodes[""], bindings):
            return Unknown("foreign", f"`{name}` has no value while the program runs", assigned)
        return _from_import(bindings[0], name)
    return Unknown("undefined", f"`{name}` is not defined")


def _without_source(owner: Owner, name: str) -> Any:
    if name in _CUSTOMARY_NAMES:
        return import_module(_CUSTOMARY_NAMES[name])
    reason = f"Python has no source for `{owner.__name__}` to say what `{name}` is"
    return vars(builtins).get(name, Unknown("lost", reason))


def _local(owner: Owner, scope: str, inner: str, name: str) -> Any:
    """Return a variable of one scope, or `MISSING` if the scope has none of that name.

    `inner` is the function or class in that scope which is `owner` or contains it.
    """
    for frame in _frames_of(owner, scope):
        code = frame.f_code
        is_function = code.co_flags & inspect.CO_OPTIMIZED
        variables = (*code.co_varnames, *code.co_cellvars, *code.co_freevars)
        if is_function and name not in variables:
            return MISSING
        if _has_defined(frame, owner, inner):
            value = frame.f_locals.get(name, MISSING)
            if value is not MISSING or not is_function:
                return value
    nodes = _nodes_around(owner)
    if nodes is None:
        value = _in_closures(owner, name)
        return _without_source(owner, name) if value is MISSING else value
    if not (bindings := _bindings(nodes[scope], name)):
        return MISSING
    if isinstance(nodes[scope], ast.ClassDef):
        value = _in_finished_class(owner, scope, name)
    elif (value := _in_closures(owner, name)) is MISSING and isinstance(owner, FunctionType):
        value = _in_defaults(owner, nodes[_qualified_name(owner)], name)
    if value is not MISSING:
        return value
    if len(bindings) == 1 and isinstance(bindings[0], ast.Import | ast.ImportFrom | ast.ClassDef):
        return _from_import(bindings[0], name)
    reason = f"`{name}` is a variable of `{scope}`, and Python has not kept its value"
    return Unknown("lost", reason, _assigned(nodes[scope], bindings))


# Scopes that are still running


def _stack() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        yield frame


def _frames_of(owner: Owner, scope: str) -> list[FrameType]:
    module = _globals_of(owner)
    return [x for x in _stack() if x.f_code.co_qualname == scope and x.f_globals is module]


def _has_defined(frame: FrameType, owner: Owner, inner: str) -> bool:
    """Return whether this call of a factory, and not another, is the one that made `inner`."""
    for code in codes_in(frame.f_code):
        if code.co_qualname == inner and frame.f_lineno in _lines_of(code):
            return True  # It is running the decorators or the body of `inner`.
    made = frame.f_locals.get(inner.rpartition(".")[2])
    if inner == _qualified_name(owner):
        return any(x is owner for x in unwrappings(made))
    return isinstance(made, Owner) and made.__qualname__ == inner


def _lines_of(code: CodeType) -> range:
    return range(code.co_firstlineno, max(line or 0 for *_, line in code.co_lines()) + 1)


def unwrappings(function: Any) -> Iterator[Any]:
    """Yield a function, and then each that lies under it by way of `functools.wraps`."""
    seen: set[int] = set()
    while function is not None and id(function) not in seen:
        yield function
        seen.add(id(function))
        function = getattr(function, "__dict__", {}).get("__wrapped__")


# Values that have outlived their scope


def _cells(function: Any) -> dict[str, Any]:
    if not isinstance(function, FunctionType):
        return {}
    values: dict[str, Any] = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            values[name] = cell.cell_contents
        except ValueError:  # The variable has no value yet.
            continue
    return values


def _in_closures(owner: Owner, name: str) -> Any:
    """Look in the closures of a function or a class's methods, and of the helpers they call."""
    home = _qualified_name(owner).rpartition("<locals>.")[0] + "<locals>."
    members = vars(owner).values() if isinstance(owner, type) else [owner]
    functions = [x for member in members for x in unwrappings(member)]
    functions = [x for x in functions if _is_defined_in(x, _qualified_name(owner))]
    functions.append(getattr(owner, "__annotate__", None))
    for function in functions:
        cells = _cells(function)
        if name in cells:
            return cells[name]
        for variable, value in cells.items():
            if _is_defined_in(value, home + variable) and value not in functions:
                functions.append(value)
    return MISSING


def _is_defined_in(function: Any, scope: str) -> bool:
    is_function = isinstance(function, FunctionType)
    return is_function and scope in (own := _qualified_name(function), own.rpartition(".")[0])


def _in_defaults(function: FunctionType, node: Any, name: str) -> Any:
    """Look for a parameter whose default is the variable, as in `def f(x, dtype=dtype)`."""
    pairs = list(zip(node.args.defaults, function.__defaults__ or (), strict=False))
    for parameter, written in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True):
        pairs.append((written, (function.__kwdefaults__ or {}).get(parameter.arg, MISSING)))
    return next((x for written, x in pairs if getattr(written, "id", None) == name), MISSING)


def _in_finished_class(method: Owner, scope: str, name: str) -> Any:
    if name in (kept := _cells(getattr(method, "__annotate__", None)).get("__classdict__", {})):
        return kept[name]
    if "<locals>" in scope:
        cls = _cells(method).get("__class__")
        outer, _, path = scope.rpartition(".<locals>.")
        first, *rest = path.split(".")
        if cls is None:
            cls = _local(method, outer, f"{outer}.<locals>.{first}", first)
        else:
            rest = []
    else:
        first, *rest = scope.split(".")
        cls = _globals_of(method).get(first)
    for step in rest:
        cls = getattr(cls, step, None)
    members = vars(cls) if isinstance(cls, type) else {}
    is_its_class = any(x is method for member in members.values() for x in unwrappings(member))
    return members.get(name, MISSING) if is_its_class else MISSING


# What the source says


def _nodes_around(owner: Owner) -> dict[str, ast.AST] | None:
    """Return the syntax of `owner` and of each scope around it, by qualified name."""
    if isinstance(owner, type):
        module = _globals_of(owner)
        lines = linecache.getlines(module.get("__file__") or "", module)
        line = vars(owner).get("__firstlineno__")
    else:
        lines, line = Source.of(owner).lines, owner.__code__.co_firstlineno
    name = _qualified_name(owner)
    found = _definitions("".join(lines)).get(name, [])
    exact = [x for x in found if _first_line(x[name]) == line]
    return (exact or found or [None])[-1]


def _first_line(node: Any) -> int:
    return min(part.lineno for part in (node, *node.decorator_list))


@lru_cache(maxsize=8)
def _definitions(text: str) -> dict[str, list[dict[str, ast.AST]]]:
    found: dict[str, list[dict[str, ast.AST]]] = {}

    def visit(scope: ast.AST, prefix: str, around: dict[str, ast.AST]) -> None:
        for node in _own_nodes(scope):
            if isinstance(node, _Definition):
                name = prefix + node.name
                found.setdefault(name, []).append(nodes := around | {name: node})
                visit(node, name + ("." if isinstance(node, ast.ClassDef) else ".<locals>."), nodes)

    try:
        tree = syntax.parse(text)
    except (SyntaxError, ValueError):
        return {}
    visit(tree, "", {"": tree})
    return found


def _own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes of a scope, but not what the scopes inside it hold."""
    waiting = list(ast.iter_child_nodes(scope))
    for node in waiting:
        yield node
        if not isinstance(node, _Definition | ast.Lambda | ast.comprehension):
            waiting += ast.iter_child_nodes(node)


def _bindings(scope: ast.AST, name: str) -> list[ast.AST]:
    """Return the nodes that make `name` a variable of this scope."""
    found: list[ast.AST] = []
    for node in _own_nodes(scope):
        match node:
            case ast.Global(names) | ast.Nonlocal(names) if name in names:
                return []
            case ast.Import(aliases) | ast.ImportFrom(_, aliases):
                found += [node for alias in aliases if _bound_by(alias) == name]
            case ast.Name(bound, ast.Store()) | ast.arg(bound) if bound == name:
                found.append(node)
            case _ if not isinstance(node, ast.alias) and getattr(node, "name", None) == name:
                found.append(node)  # `def`, `class`, `except ... as` and patterns
            case _:
                pass
    return found


def _assigned(scope: ast.AST, bindings: list[ast.AST]) -> ast.expr | None:
    for node in _own_nodes(scope):
        match node:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, value):
                if bindings == [target]:
                    return value
            case _:
                pass
    return None


def _bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _from_import(node: ast.AST, name: str) -> Any:
    """Return what a statement binds, if it imports from a package that bears on annotations."""
    if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
        alias = next(x for x in node.names if _bound_by(x) == name)
        module = getattr(node, "module", alias.name if alias.asname else name)
        if module.partition(".")[0] in _IMPORTED_ON_DEMAND:
            try:
                imported = import_module(module)
                return imported if isinstance(node, ast.Import) else getattr(imported, alias.name)
            except (ImportError, AttributeError) as error:
                if module.startswith("pumice"):
                    return Unknown("mistaken", str(error))
    return Unknown("foreign", f"`{name}` has no value while the program runs")
