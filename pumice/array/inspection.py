"""What the namespace can do, for code that works with any array library."""

from typing import Any

import numpy as np

from pumice.array.operations.datatypes import isdtype
from pumice.array.operations.importing import Place
from pumice.language.dtypes import FLOAT64, INT64, DType
from pumice.language.signature import MAX_RANK
from pumice.runtime import devices
from pumice.runtime.device import Device

VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
"""Of the array API standard. Code written for any of them gets the newest."""

_STANDARD = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64"
_STANDARD += " float32 float64 complex64 complex128"


class Info:
    """Every device has the same dtypes."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> Device:
        return devices.device()

    def default_dtypes(self, *, device: Place = None) -> dict[str, DType]:
        devices.device(device)
        return {
            "real floating": FLOAT64,
            "complex floating": np.dtype(np.complex128),
            "integral": INT64,
            "indexing": INT64,
        }

    def devices(self) -> tuple[Device, ...]:
        found, default = devices.devices(), devices.device()
        return tuple(found) if default in found else (*found, default)

    def dtypes(self, *, device: Place = None, kind: Any = None) -> dict[str, DType]:
        """Those that the standard names, which leaves out the floats of under 32 bits."""
        devices.device(device)
        named = {name: np.dtype(name) for name in _STANDARD.split()}
        return {name: x for name, x in named.items() if kind is None or isdtype(x, kind)}


def __array_namespace_info__() -> Info:
    return Info()
