"""A kernel names each of its parameters, so each count gets a one-line function to gather them."""

import linecache
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

from pumice.language.signature import Const, Options

OPTIONS = Options(is_template=True)


@cache
def gathering(template: Callable[..., None], parameters: tuple[str, ...]) -> FunctionType:
    """The function `(settings, *arguments)` that calls `template(arguments, *settings)`."""
    name, names = template.__name__, "".join(f"{x}, " for x in parameters)
    file = f"<{name}({names.removesuffix(', ')})>"
    text = f"def {name}(settings: Const, {names}):\n    template(({names}), *settings)\n"
    linecache.cache[file] = len(text), None, text.splitlines(True), file
    scope: dict[str, Any] = {"Const": Const[tuple], "template": template}
    exec(compile(text, file, "exec"), scope)
    return scope[name]
