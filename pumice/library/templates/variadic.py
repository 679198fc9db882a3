"""Generates the kernels that wrap a template, one for each list of parameters.

A kernel must name each of its parameters, so a one-line wrapper gathers them into a tuple.
"""

import linecache
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

from pumice.language.signature import Const, Options

OPTIONS = Options(is_template=True)


@cache
def gathering(template: Callable[..., None], parameters: tuple[str, ...]) -> FunctionType:
    """Return a function of `(settings, *arguments)` that calls `template(arguments, *settings)`."""
    name, names = template.__name__, "".join(f"{x}, " for x in parameters)
    file = f"<{name}({names.removesuffix(', ')})>"
    text = f"def {name}(settings: Const, {names}):\n    template(({names}), *settings)\n"
    linecache.cache[file] = len(text), None, text.splitlines(True), file
    scope: dict[str, Any] = {"Const": Const[tuple], "template": template}
    exec(compile(text, file, "exec"), scope)
    return scope[name]
