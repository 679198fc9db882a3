"""What the translator needs to know of a function from its syntax alone."""

import ast
from functools import lru_cache

from pumice.frontend.syntax.analyses.liveness import (
    YIELD,
    Liveness,
    bound_names,
    nonlocal_names,
    own_nodes,
)
from pumice.language.python.lazy import cached_property
from pumice.language.python.source import FunctionNode
from pumice.language.rewriting.yields import with_plain_yields


class Summary:
    """The analyses of one function's syntax tree. Each runs when it is first needed."""

    def __init__(self, node: FunctionNode) -> None:
        self._node = node
        self.body = _ending_in_return(node)
        """The function's statements, of which the last is a `return`."""

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.body)

    @cached_property
    def local_names(self) -> frozenset[str]:
        parameters = (x.arg for x in ast.iter_child_nodes(self._node.args) if type(x) is ast.arg)
        return frozenset((*parameters, *bound_names(self.body))).difference(self.nonlocal_names)

    @cached_property
    def nonlocal_names(self) -> list[str]:
        return nonlocal_names(own_nodes(self.body))

    @cached_property
    def cell_names(self) -> list[str]:
        """The local names that an inner function may bind, through `nonlocal`."""
        return [x for x in dict.fromkeys(self.liveness.bound_by_closures) if x in self.local_names]

    @cached_property
    def has_raise(self) -> bool:
        return any(isinstance(x, ast.Raise) for x in own_nodes(self.body))

    @property
    def is_generator(self) -> bool:
        return YIELD in self.local_names


def _ending_in_return(node: FunctionNode) -> list[ast.stmt]:
    if isinstance(node, ast.Lambda):
        return [ast.copy_location(ast.Return(node.body), node.body)]
    body = with_plain_yields(node.body)
    return (
        body
        if isinstance(body[-1], ast.Return)
        else [*body, ast.copy_location(ast.Return(None), node)]
    )


@lru_cache(maxsize=512)
def summary_of(node: FunctionNode) -> Summary:
    """Return a function's summary, which all its calls share, in this kernel and in later ones."""
    return Summary(node)


@lru_cache(maxsize=512)
def mentioned_names(node: ast.AST) -> tuple[str, ...]:
    """Return every name that a piece of source reads or binds, in its inner functions too."""
    return tuple(dict.fromkeys(x.id for x in ast.walk(node) if isinstance(x, ast.Name)))
