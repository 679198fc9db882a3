"""The functions and methods of NumPy's that give a view of an array, such as `np.reshape`."""

from collections.abc import Callable, Hashable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from pumice.frontend.values.compound.arrays import ArrayValue, as_array
from pumice.frontend.values.mapped import reinterpreting, reshaping
from pumice.frontend.values.trace import Trace
from pumice.language.names import Constant

Handler = Callable[..., Any]


def _on_array(handler: Handler) -> Handler:
    @wraps(handler)  # for its signature
    def call(t: Trace, /, *args: Any, **keywords: Any) -> Any:
        if not args:
            raise t.error("arguments", "the array must be the first positional argument")
        return handler(t, as_array(t, args[0]), *args[1:], **keywords)

    return call


HANDLERS: dict[Hashable, Handler] = {
    function: _on_array(handler)
    for function, handler in {**reshaping.HANDLERS, np.ndarray.view: reinterpreting.view}.items()
}
"""Some of these functions take vectors too, for which they have other handlers."""


def handler_for(function: Hashable, args: Sequence[object]) -> Handler | None:
    """Return the handler of a call, if it makes a view of an array."""
    return HANDLERS.get(function) if args and isinstance(args[0], ArrayValue | Constant) else None
