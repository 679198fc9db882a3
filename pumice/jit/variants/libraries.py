"""The lines of a fast launch that concern torch and CuPy: arrays, streams, graphs and versions.

A library's array is in the variable `theirs{n}`, where `n` is the number of its leaf.
"""

import sys
from collections.abc import Sequence

from pumice.jit.variants.script import Script, listed
from pumice.runtime.device import Device
from pumice.runtime.interop import libraries
from pumice.runtime.interop.libraries import Library
from pumice.runtime.ordering import library_streams
from pumice.runtime.ordering.library_streams import TORCH, CurrentStream


def make_views(script: Script, library: Library, numbers: Sequence[int]) -> None:
    """Put a view of each of these arrays in its variable `a{n}`."""
    script.use(view_of=library.view)
    one_by_one = [f"a{n} = view_of(theirs{n})" for n in numbers]
    if library.stream is not TORCH:
        script.add(*one_by_one)
        return
    torch = sys.modules["torch"]
    private = torch._C  # noqa: SLF001 (the public forms are slower, or do not exist)
    script.use(
        ViewsLike=libraries.ViewsLike,
        comparison=libraries.comparison,
        dispatch_modes=private._len_torch_dispatch_stack,  # noqa: SLF001
        forward_ad=torch.autograd.forward_ad,
        is_grad_enabled=torch.is_grad_enabled,
        is_tracing=private._is_tracing,  # noqa: SLF001
    )
    # Asking a tensor for its dtype, shape, strides and the rest takes as long as the launch itself,
    # so one call compares all of that for all the tensors. It fails in a trace, and in inference
    # mode.
    tensors = ", ".join(f"theirs{n}" for n in numbers)
    script.setup(
        f"are_alike = comparison({tensors})",
        f"requires_grad = {' or '.join(f'theirs{n}.requires_grad' for n in numbers)}",
        *(f"views{n} = ViewsLike(theirs{n})" for n in numbers),
    )
    script.decline_if("dispatch_modes()", "forward_ad._current_level >= 0")
    with script.block(f"if are_alike({tensors}) and not (requires_grad and is_grad_enabled()):"):
        script.add(*(f"a{n} = views{n}[theirs{n}.data_ptr()]" for n in numbers))
    with script.block("else:"):
        script.decline_if("is_tracing()")
        script.add(*one_by_one)


def bump_versions(script: Script, library: Library, written: Sequence[int]) -> None:
    """Tell torch which of its tensors are written."""
    if library.stream is TORCH and written:
        # The public function passes a sequence on to this one, and doubles its cost.
        script.use(bump_versions=sys.modules["torch"]._C._increment_version)  # noqa: SLF001
        script.add(f"bump_versions(({listed(f'theirs{n}' for n in written)}))")


def join_stream(script: Script, library: Library, device: Device) -> None:
    """Move the launch to the current stream of its arrays' library."""
    script.use(foreign_streams=device.foreign_streams)
    script.decline_if("timeline is not default_stream")
    with script.block(f"if handle := {_current_stream(script, library.stream, device)}:"):
        script.decline_if("(timeline := foreign_streams.timeline(handle)) is None")


def decline_if_capturing(script: Script, own: Library | None, device: Device) -> None:
    """Decline the launch if a library may be capturing a graph, in which the launch belongs.

    A library that has been imported since the fast launch was made calls for a new one.
    """
    if device.driver.properties.cuda_index is None:
        return
    script.use(is_capturing=device.driver.is_capturing, modules=sys.modules)
    signs: list[str] = []
    for stream in library_streams.ALL:
        if stream.module not in sys.modules:
            signs.append(f"{stream.module!r} in modules")
        elif stream.asker() and not (own and own.stream is stream):  # `join_stream` asks that
            handle = _current_stream(script, stream, device)
            signs.append(f"((handle := {handle}) and is_capturing(handle))")
    if signs:
        script.decline_if(f"timeline is default_stream and ({' or '.join(signs)})")


def _current_stream(script: Script, stream: CurrentStream, device: Device) -> str:
    """Return an expression for the handle of a library's current stream."""
    ask = script.name(f"current_stream{library_streams.ALL.index(stream)}", stream.asker())
    call = f"{ask}({device.driver.properties.cuda_index})"
    return f"{call}.{stream.attribute}" if stream.attribute else call
