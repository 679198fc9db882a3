"""`Array.__dlpack__`: whether a consumer gets the array's own memory, or a copy."""

from typing import Any

from pumice.array.core import copying
from pumice.runtime.interop import dlpack, exports
from pumice.runtime.views.view import View


def to_dlpack(
    view: View,
    stream: int | None,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any:
    view.check_open()
    if dl_device is not None and tuple(dl_device) != exports.place_of(view):
        if dl_device[0] != dlpack.CPU or copy is False:
            raise BufferError(
                f"an array on {view.home_device} cannot go to DLPack's {dl_device} so"
            )
        return dlpack.capsule(copying.read(view), (dlpack.CPU, 0), max_version, is_copy=True)
    if not copy:
        exports.refuse_reversed(view, is_bare=max_version is None)
    exported = copying.clone(view) if copy else view
    return exports.to_dlpack(exported, stream, max_version, is_copy=bool(copy))
