"""The address of a NumPy array's elements. `array.ctypes.data` takes as long as a launch."""

import ctypes

import numpy as np

DATA_OFFSET = object.__basicsize__
"""Where NumPy's C interface fixes that address within the array's object."""

word_at = ctypes.c_size_t.from_address


def address_of(array: np.ndarray) -> int:
    return word_at(id(array) + DATA_OFFSET).value
