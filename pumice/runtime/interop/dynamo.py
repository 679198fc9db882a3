"""Keeps `torch.compile` out of Pumice's own Python, so that a call of ours is a graph break.

Dynamo would otherwise trace into a launch, with tensors that have no memory. Its public
`torch.compiler.disable` wraps a function, and would slow every launch. So our functions are given
the two marks that Dynamo looks for, when it is imported: they cost nothing outside compiled code.
"""

import sys
from collections.abc import Iterator
from types import FunctionType
from typing import Any

_DYNAMO = "torch._dynamo"


def _is_ours(module: object) -> bool:
    return str(module).partition(".")[0] == "pumice"


def _functions_in(scope: object) -> Iterator[FunctionType]:
    """Of a module and its classes, or of a class."""
    for value in list(vars(scope).values()):
        if isinstance(value, type) and not isinstance(scope, type) and _is_ours(value.__module__):
            yield from _functions_in(value)
        function = value.fget if isinstance(value, property) else value
        if isinstance(function, FunctionType) and _is_ours(function.__globals__.get("__name__")):
            yield function


def _mark_our_functions() -> None:
    # Dynamo has no public way to mark a function without wrapping it.
    frames = sys.modules["torch"]._C._dynamo.eval_frame  # noqa: SLF001
    if not hasattr(frames, "set_code_exec_strategy"):  # before torch 2.7
        return
    skip = frames._FrameAction.SKIP  # noqa: SLF001
    with_callees = frames._FrameExecStrategy(skip, skip)  # noqa: SLF001
    for name, module in list(sys.modules.items()):
        for function in _functions_in(module) if _is_ours(name) else ():
            vars(function)["_torchdynamo_disable"] = True  # Do not inline it,
            frames.set_code_exec_strategy(function.__code__, with_callees)  # nor compile it.


class _ImportWatcher:
    """A finder that finds nothing. It only notices that Dynamo is about to be imported."""

    @staticmethod
    def find_spec(name: str, *_: Any) -> None:
        if name == _DYNAMO:
            _mark_our_functions()


def stay_out() -> None:
    """Call this once the public modules have been imported."""
    if _DYNAMO in sys.modules:
        _mark_our_functions()
    else:
        sys.meta_path.insert(0, _ImportWatcher)  # pyright: ignore[reportArgumentType]
