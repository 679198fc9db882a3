"""The lines of a fast launch that concern torch and CuPy: arrays, streams, graphs and versions.

Each function returns Python text, and adds the names that the text uses to `scope`.
"""

import sys
from collections.abc import Sequence
from typing import Any

from pumice.runtime.device import Device
from pumice.runtime.interop import libraries
from pumice.runtime.interop.libraries import Library
from pumice.runtime.ordering import library_streams
from pumice.runtime.ordering.library_streams import TORCH, CurrentStream

Scope = dict[str, Any]

# Asking a tensor for its dtype, shape, strides and the rest takes as long as the launch itself, so
# one call compares all of that for all the tensors. It also fails in a trace, or in inference mode.
_TENSOR_VIEWS = """
            if dispatch_modes() or forward_ad._current_level >= 0:
                return False
            if are_alike({tensors}) and not (requires_grad and is_grad_enabled()):
                {by_address}
            elif is_tracing():
                return False
            else:
                {one_by_one}
"""

_JOIN_STREAM = """
        if timeline is not default_stream:
            return False
        if handle := {handle}:
            if (timeline := foreign_streams.timeline(handle)) is None:
                return False
"""


def views(library: Library, positions: Sequence[int], scope: Scope, settled: list[str]) -> str:
    """Return the lines that replace these arguments by their views.

    The lines added to `settled` run once, when a fast launch is made.
    """
    scope["view_of"] = library.view
    one_by_one = "; ".join(f"a{n} = view_of(a{n})" for n in positions)
    if library.stream is not TORCH:
        return one_by_one
    torch = sys.modules["torch"]
    private = torch._C  # noqa: SLF001 (the public forms are slower, or do not exist)
    scope |= {
        "ViewsLike": libraries.ViewsLike,
        "comparison": libraries.comparison,
        "dispatch_modes": private._len_torch_dispatch_stack,  # noqa: SLF001
        "forward_ad": torch.autograd.forward_ad,
        "is_grad_enabled": torch.is_grad_enabled,
        "is_tracing": private._is_tracing,  # noqa: SLF001
    }
    settled.append(f"are_alike = comparison({', '.join(f'given[{n}]' for n in positions)})")
    settled.append(f"requires_grad = {' or '.join(f'given[{n}].requires_grad' for n in positions)}")
    settled += (f"views{n} = ViewsLike(given[{n}])" for n in positions)
    return _TENSOR_VIEWS.strip().format(
        tensors=", ".join(f"a{n}" for n in positions),
        by_address="; ".join(f"a{n} = views{n}[a{n}.data_ptr()]" for n in positions),
        one_by_one=one_by_one,
    )


def bump_versions(library: Library | None, written: Sequence[int], scope: Scope) -> list[str]:
    """Return the statements that tell torch which of its tensors are written."""
    if not (library and library.stream is TORCH and written):
        return []
    # The public function passes a sequence on to this one, and doubles its cost.
    scope["bump_versions"] = sys.modules["torch"]._C._increment_version  # noqa: SLF001
    return [f"bump_versions(({''.join(f'args[{n}], ' for n in written)}))"]


def join_stream(library: Library | None, device: Device, scope: Scope) -> str:
    """Return the lines that move a launch to the current stream of its arrays' library."""
    if library is None:
        return ""
    scope["foreign_streams"] = device.foreign_streams
    return _JOIN_STREAM.strip().format(handle=_current_stream(library.stream, device, scope))


def is_captured(device: Device, own: Library | None, scope: Scope) -> str:
    """A condition: whether a library may be capturing a graph, in which the launch belongs.

    A library that has been imported since the fast launch was made calls for a new one.
    """
    if device.driver.properties.cuda_index is None:
        return "False"
    scope |= {"is_capturing": device.driver.is_capturing, "modules": sys.modules}
    terms: list[str] = []
    for stream in library_streams.ALL:
        if stream.module not in sys.modules:
            terms.append(f"{stream.module!r} in modules")
        elif stream.asker() and not (own and own.stream is stream):  # `join_stream` asks that
            handle = _current_stream(stream, device, scope)
            terms.append(f"((handle := {handle}) and is_capturing(handle))")
    return " or ".join(terms) or "False"


def _current_stream(stream: CurrentStream, device: Device, scope: Scope) -> str:
    name = f"current_stream{library_streams.ALL.index(stream)}"
    scope[name] = stream.asker()
    call = f"{name}({device.driver.properties.cuda_index})"
    return f"{call}.{stream.attribute}" if stream.attribute else call
