"""A loop nest as Python source, with its launch, its arguments and what to expect of it."""

from dataclasses import dataclass, field

import numpy as np

import pumice as pm
from tests.differential.cases import Case


@dataclass(frozen=True, eq=False)
class View:
    """An array argument, laid over flat memory that other arguments may share."""

    memory: np.ndarray
    offset: int
    shape: tuple[int, ...]
    steps: tuple[int, ...]
    """In elements, as the offset is. A step of 0 broadcasts."""

    def numpy(self):
        size = self.memory.itemsize
        strides = [step * size for step in self.steps]
        return np.ndarray(self.shape, self.memory.dtype, self.memory, self.offset * size, strides)

    def __repr__(self):
        dtype = self.memory.dtype
        fields = ", ".join(f"{name}: {dtype[name]}" for name in dtype.names or ())
        element = f"({fields})" if fields else dtype
        return f"{element}{list(self.shape)}, steps {self.steps}, offset {self.offset}"


@dataclass(frozen=True)
class BadIndex:
    """The one access that can be out of range. A guard or a `break` may keep it from running."""

    array: str
    axis: int
    cause: str


@dataclass(frozen=True)
class Nest(Case):
    trips: int = 0
    """An upper bound on the trips of all loops, over all work items."""
    tolerances: dict[str, float] = field(default_factory=dict)
    """How far each inexact output may be from the debug device's. Infinity means any distance."""
    bad_index: BadIndex | None = None

    @property
    def views(self):
        return {name: x for name, x in self.arguments.items() if isinstance(x, View)}

    def run(self, device, pipeline=None):
        """Launch on fresh copies, and return all the memory under each array argument."""
        hosts = {id(x.memory): x.memory for x in self.views.values()}
        copies = {key: pm.asarray(x.copy(), device=device) for key, x in hosts.items()}
        arrays = {
            name: copies[id(x.memory)].subview(x.offset, x.shape, x.steps)
            for name, x in self.views.items()
        }
        with self.function() as function:
            kernel = pm.kernel(function, pipeline=pipeline)
            kernel.over(*self.sizes, device=device)(**self.arguments | arrays)
            pm.device(device).synchronize()
        results = {key: x.numpy() for key, x in copies.items()}
        return {name: results[id(x.memory)] for name, x in self.views.items()}

    def __str__(self):
        notes, owners = [f"at most {self.trips} trips"], {}
        for name, view in self.views.items():
            if (owner := owners.setdefault(id(view.memory), name)) != name:
                notes.append(f"{name} shares the memory of {owner}")
        if bad := self.bad_index:
            notes.append(f"axis {bad.axis} of {bad.array} has a bad index: {bad.cause}")
        return super().__str__() + "".join(f"# {note}\n" for note in notes)
