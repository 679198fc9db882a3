"""What a case consists of, and how its results are checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.plain.data import Data, HostSource

SIZE_CLASSES = "small", "large", "lopsided"


def sizes(small, large, lopsided):
    return {"small": small, "large": large, "lopsided": lopsided}


@dataclass(frozen=True)
class Problem:
    """One launch of a kernel."""

    over: tuple[int, ...]
    arguments: list[Data | int | float]

    def build(self, source=None):
        """The arguments, by default as seeded NumPy arrays."""
        source = source or HostSource()
        return [x.fill(source) if isinstance(x, Data) else x for x in self.arguments]

    def empty(self):
        """Arguments whose memory is never touched, which are enough to compile the kernel."""
        return [np.empty(x.shape, x.dtype) if isinstance(x, Data) else x for x in self.arguments]

    @property
    def outputs(self):
        """The positions of the arguments that the kernel writes."""
        return [n for n, x in enumerate(self.arguments) if isinstance(x, Data) and x.is_output]

    def with_own_outputs(self, arguments, copy):
        """Contenders share their inputs, but each writes to its own copy of the outputs."""
        return [copy(x) if n in self.outputs else x for n, x in enumerate(arguments)]


@dataclass(frozen=True)
class Case:
    kernel: Any
    problem: Any
    """Takes the numbers of a size, and returns a `Problem`."""
    tiny: tuple[int, ...]
    """A size for tests."""
    gpu: dict[str, tuple[int, ...]]
    """The size for each size class."""
    cpu: dict[str, tuple[int, ...]]
    is_x_first: bool = False
    """The launch's first axis is the one along memory, so the peers take its axes in reverse."""
    tolerance: float = 1e-3
    """The error allowed in a float, as a part of its magnitude plus the mean magnitude."""
    integer_error: int = 0
    """The error allowed in an integer, where it is a rounded float."""
    outliers: float = 0.0
    """The part of the results that may be further off, where rounding can decide a near tie."""

    @property
    def name(self):
        return self.kernel.__name__

    def check(self, problem, contender, results, expected):
        """Compare the outputs in two lists of arguments, which are NumPy arrays or tensors."""
        for n in problem.outputs:
            got, wanted, allowed = results[n], expected[n], self.integer_error
            if np.issubdtype(problem.arguments[n].dtype, np.floating):
                allowed = self.tolerance * (abs(wanted) + abs(wanted).mean())
            # Multiplying makes floats, so that unsigned differences do not wrap.
            is_near = (abs(1.0 * got - wanted) <= allowed).reshape(-1)
            if (wrong := int((~is_near).sum())) > self.outliers * len(is_near):
                raise AssertionError(
                    f"{self.name}: {contender} differs from the peer in {wrong} "
                    f"of the {len(is_near)} elements of argument {n}"
                )
