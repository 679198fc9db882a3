"""Descriptions of array arguments, which can be built on the host or on a GPU."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Data:
    shape: tuple[int, ...]
    dtype: type
    fill: Callable
    """Takes a source such as `HostSource`, and returns the values."""
    is_output: bool = False


class HostSource:
    """Makes seeded NumPy arrays. `on_gpu.TorchSource` has the same methods."""

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def zeros(self, shape, dtype):
        return np.zeros(shape, dtype)

    def normal(self, shape, dtype):
        return self.rng.standard_normal(shape, dtype)

    def uniform(self, shape, dtype):
        return self.rng.random(shape, dtype)

    def integers(self, low, high, shape, dtype):
        return self.rng.integers(low, high, shape, dtype)

    def arange(self, n):
        return np.arange(n, dtype=np.int32)

    def upload(self, array):
        return array.copy()


def output(*shape, dtype=np.float32):
    return Data(shape, dtype, lambda source: source.zeros(shape, dtype), is_output=True)


def normal(*shape, dtype=np.float32, is_output=False):
    return Data(shape, dtype, lambda source: source.normal(shape, dtype), is_output)


def uniform(*shape, low=0.0, high=1.0):
    return Data(shape, np.float32, lambda x: low + (high - low) * x.uniform(shape, np.float32))


def integers(*shape, below, dtype=np.int32):
    return Data(shape, dtype, lambda source: source.integers(0, below, shape, dtype))


def pixels(*shape):
    return integers(*shape, below=256, dtype=np.uint8)


def given(array):
    return Data(array.shape, array.dtype.type, lambda source: source.upload(array))


def row_starts(lengths):
    """The row pointers of a CSR matrix whose rows have these lengths."""
    return given(np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32))
