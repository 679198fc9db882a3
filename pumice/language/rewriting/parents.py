"""Writes out the arguments that Python gives to a bare `super()`.

    def force(self, x):                def force(self, x):
        return super().force(x)   ->       return super(__class__, self).force(x)

The function's code has the closure variable `__class__` already, since it names `super`.
"""

import ast


def spell_out_super(tree: ast.AST) -> None:
    """Rewrite `tree` in place."""
    pending: list[tuple[ast.AST, bool, str | None]] = [(tree, False, None)]
    while pending:
        node, is_in_class, first = pending.pop()
        match node:
            case ast.ClassDef():
                is_in_class, first = True, None
            case ast.FunctionDef(args=given) if is_in_class and not first:
                first = next((x.arg for x in (*given.posonlyargs, *given.args)), None)
            case ast.Call(ast.Name("super"), [], []) if first:
                names = (ast.Name(x, ast.Load()) for x in ("__class__", first))
                node.args = [ast.copy_location(name, node) for name in names]
            case _:
                pass
        pending += [(x, is_in_class, first) for x in ast.iter_child_nodes(node)]
