"""Keeps torch's gradients and traces right, though torch cannot see what a launch does.

A launch that torch would have to record is refused, and one that writes a tensor says so to the
tensor's version counter, as torch's own operations in place do.
"""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

from pumice.language.errors import Misuse
from pumice.runtime.views.view import View

_OPERATOR = "make the launch an operator with `torch.library.custom_op`"


def is_tensor(x: Any) -> bool:
    return isinstance(x, getattr(sys.modules.get("torch"), "Tensor", ()))


def admit(tensor: Any) -> None:
    """Raise a `TypeError` if this tensor's memory is not all that torch knows of it."""
    torch = sys.modules["torch"]
    if tensor.is_neg() or tensor.is_conj():
        raise TypeError("its memory lacks a pending negation: pass `.resolve_conj().resolve_neg()`")
    has_tangent = torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None
    if has_tangent or (tensor.requires_grad and torch.is_grad_enabled()):
        raise TypeError(
            "the tensor requires grad, and autograd cannot see what Pumice does with it. If no "
            "gradient should flow, pass `.detach()` or use `torch.no_grad()`. Otherwise, "
            f"{_OPERATOR}, and give that its backward"
        )


def is_tracing() -> bool:
    return "torch" in sys.modules and sys.modules["torch"].jit.is_tracing()


def refuse_tracing() -> None:
    """A trace would leave the launch out, and then give old values for new inputs."""
    torch, proxies = sys.modules["torch"], sys.modules.get("torch.fx.experimental.proxy_tensor")
    # An `autograd.Function` is traced as one call, and its `forward` runs with tangents off.
    has_tangents = torch._C._is_fwd_grad_enabled()  # noqa: SLF001 (it has no public name)
    is_in_function = not (has_tangents or torch.is_inference_mode_enabled())
    if (is_tracing() and not is_in_function) or (proxies and proxies.get_proxy_mode()):
        raise Misuse(f"torch is tracing, and would leave out what Pumice does: {_OPERATOR}")


def _bump(tensor: Any) -> None:
    sys.modules["torch"].autograd.graph.increment_version(tensor)


def _before_write(tensor: Any) -> None:
    refuse_tracing()
    _bump(tensor)


def note_writes(arrays: Sequence[Any]) -> None:
    for tensor in filter(is_tensor, arrays):
        _bump(tensor)


def watch_writes(view: View, x: Any) -> None:
    """`view` is of the memory of `x`, which may be a tensor."""
    if is_tensor(x):
        view.owner.memory.on_write = partial(_before_write, x)
