"""The contenders: how each gets its operands, and how the host waits for it.

torch and CuPy are imported only when they are asked for.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import pumice as pm
import pumice.array


@dataclass(frozen=True)
class Library:
    name: str
    """Which of a case's lines it runs."""
    module: Any
    device: Any
    adopt: Callable
    """Takes a NumPy or CuPy array and the name of a dtype, and returns a copy of its own."""
    wait: Callable = lambda: None

    def launcher(self, case, operands):
        """A function that runs the case once, on this library's own copies of the operands."""
        own = [self.adopt(x, case.operands[name].dtype) for name, x in operands.items()]
        return partial(case.function(self.name, {"xp": self.module, "device": self.device}), *own)


def ours(kind):
    device = pm.device(kind)

    def adopt(x, dtype):
        return pm.asarray(x, device=device, copy=True).astype(getattr(pumice.array, dtype))

    return Library("Pumice", pumice.array, device, adopt, device.synchronize)


def numpy():
    return Library("NumPy", np, None, lambda x, _: x.copy())


def cupy():
    import cupy

    return Library("CuPy", cupy, None, lambda x, _: x.copy(), cupy.cuda.Device().synchronize)


def torch(kind):
    import torch

    def adopt(x, dtype):
        return torch.from_dlpack(x).to(getattr(torch, dtype), copy=True)

    torch.set_float32_matmul_precision("highest")
    wait = torch.cuda.synchronize if kind == "cuda" else lambda: None
    return Library("torch", torch, torch.device(kind), adopt, wait)


def contenders(kind):
    """By the names that the report gives them. Results are checked against the first peer's."""
    if kind == "vulkan":
        return {"Pumice": ours("vulkan"), "CUDA": ours("cuda")}
    peers = torch(kind), numpy() if kind == "cpu" else cupy()
    return {x.name: x for x in (ours(kind), *peers)}


def operands_of(case, kind):
    """Seeded operands, which are made on the GPU if they are meant for it."""
    source = numpy() if kind == "cpu" else cupy()
    random = source.module.random.RandomState(0)
    operands = {name: data.build(random) for name, data in case.operands.items()}
    source.wait()
    return operands
