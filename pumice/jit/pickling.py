"""Sends kernels to other processes. What has been compiled is left behind."""

from __future__ import annotations

import functools
import io
import pickle
import sys
from types import FunctionType
from typing import TYPE_CHECKING, Any

from pumice.jit.definitions import FunctionDefinition
from pumice.language.python.source import Source

if TYPE_CHECKING:
    from pumice.jit.kernel import Kernel


def reduce(kernel: Kernel[Any]) -> str | tuple[Any, ...]:
    """By name if it can be imported. Otherwise by value, with the source of each function, since
    the other process may have no file for a script's or a notebook's."""
    import cloudpickle

    name, home = getattr(kernel, "__qualname__", ""), kernel.__module__
    local = ("__main__", *cloudpickle.list_registry_pickle_by_value())
    is_local = any(f"{home}.".startswith(f"{package}.") for package in local)
    found = functools.reduce(
        lambda x, y: getattr(x, y, None), name.split("."), sys.modules.get(home)
    )
    if not is_local and found is kernel:
        return name
    sources: dict[FunctionType, Source] = {}

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            if obj is kernel:  # A method's class holds it, and the method may name that class.
                return _blank, (type(kernel),)
            reduced = super().reducer_override(obj)
            if isinstance(obj, FunctionType) and reduced is not NotImplemented:
                sources[obj] = Source.of(obj)
            return reduced

    definition, pickler = kernel.definition, Pickler(file := io.BytesIO())
    pickler.dump((kernel, getattr(kernel, "__objclass__", None)))  # for the sources of its methods
    if isinstance(definition, FunctionDefinition):
        # An annotation that is text may name globals that the function does not bring along.
        function, rest = definition.function, (definition.options, definition.parameters)
        pickler.dump((function, rest, kernel.pipeline))
        if function in sources and function.__code__ is definition.source.code:
            sources[function] = definition.source
    else:
        pickler.dump((definition, None, kernel.pipeline))
    pickler.dump([(f, x.code.co_filename, x.lines, x.may_be_stale) for f, x in sources.items()])
    return _restore, (file.getvalue(),)


def _blank(kind: Any) -> Any:
    return kind.__new__(kind)


def _restore(data: bytes) -> Any:
    unpickler = pickle.Unpickler(io.BytesIO(data))
    kernel, owner = unpickler.load()
    (made_from, rest, pipeline), sources = unpickler.load(), unpickler.load()
    for source in sources:
        Source.attach(*source)
    if not isinstance(made_from, FunctionType):
        kernel.__init__(made_from, pipeline)
        return kernel
    options, parameters = rest
    definition = FunctionDefinition(made_from, options)
    definition.parameters = parameters
    kernel.__init__(definition, pipeline)
    if owner:
        kernel.__set_name__(owner, kernel.__name__)
    return functools.update_wrapper(kernel, made_from)
