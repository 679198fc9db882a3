"""Give the private names in a syntax tree the spelling that Python's compiler gives them.

    class Mixer:                         class Mixer:
        def gain(self):            ->        def gain(self):
            return self.__level                  return self._Mixer__level

The keyword of a call, as in `f(__level=1)`, is left alone, as it is in Python.
"""

import ast

_FIELD_WITH_NAME: dict[type[ast.AST], str] = {
    ast.Name: "id",
    ast.Attribute: "attr",
    ast.arg: "arg",
    ast.FunctionDef: "name",
    ast.AsyncFunctionDef: "name",
    ast.ClassDef: "name",
    ast.ExceptHandler: "name",
    ast.MatchAs: "name",
    ast.MatchStar: "name",
    ast.MatchMapping: "rest",
    ast.alias: "asname",
}


def mangle_private_names(tree: ast.AST) -> None:
    """Rewrite `tree` in place. A name belongs to the innermost class whose body holds it."""
    pending = [(tree, "")]
    while pending:
        node, owner = pending.pop()
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.ClassDef):
            pending += [(x, node.name.lstrip("_") if x in node.body else owner) for x in children]
        else:
            pending += [(x, owner) for x in children]
        if isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [_mangled(name, owner) for name in node.names]
        elif (field := _FIELD_WITH_NAME.get(type(node))) and (name := getattr(node, field)):
            setattr(node, field, _mangled(name, owner))


def _mangled(name: str, owner: str) -> str:
    is_private = name.startswith("__") and not name.endswith("__")
    return f"_{owner}{name}" if owner and is_private else name
