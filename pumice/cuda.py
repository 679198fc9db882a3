"""Ways out to CUDA itself: PTX inside a kernel, and whole kernels in CUDA C++."""

from pumice.jit.cpp import kernel
from pumice.language.names import ptx

__all__ = ["kernel", "ptx"]
