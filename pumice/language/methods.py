"""The methods that values have in a kernel, each as the function that it calls.

    m.sum(axis=0)    ->    np.sum(m, axis=0)

A method whose parameters match no function's is named by NumPy's or Python's own descriptor.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from pumice.language import names

Methods = dict[str, Callable[..., Any]]


def _from(owner: object, spelled: str) -> Methods:
    return {name: getattr(owner, name) for name in spelled.split()}


_REDUCTIONS = _from(np, "sum prod min max mean std var any all argmin argmax dot trace")

OF_ARRAYS: Methods = {
    **_REDUCTIONS,
    **_from(np, "ravel swapaxes squeeze copy"),
    **_from(np.ndarray, "reshape transpose view"),
}

_OF_VALUES: Methods = {
    **_REDUCTIONS,
    **_from(np, "round clip astype"),
    # Unlike NumPy's ufunc, this leaves a Python number weak.
    **dict.fromkeys(("conj", "conjugate"), complex.conjugate),
    "item": np.ndarray.item,
    "copy": names.copy,
}

OF_VECTORS: Methods = {
    **_OF_VALUES,
    **_from(np, "ravel diagonal"),
    **_from(np.ndarray, "reshape transpose flatten"),
    **_from(names, "cross length"),
    "dot": operator.matmul,
}

OF_NUMBERS: Methods = {
    **_OF_VALUES,
    **_from(int, "bit_count bit_length"),
    "is_integer": float.is_integer,
}
