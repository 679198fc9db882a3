"""`pm.autotune`: which calls share a tuning, where its result is kept, and the call after it."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple, overload

import numpy as np

from pumice.cache import layers
from pumice.cache.fingerprint import Fingerprint, Opaque
from pumice.cache.lookup import TuningLookup
from pumice.jit.arguments import bind
from pumice.jit.definitions import FunctionDefinition
from pumice.jit.hidden import until_learned
from pumice.jit.kernel import Kernel
from pumice.jit.launcher import Launcher, kind_of
from pumice.jit.methods import BoundKernel
from pumice.jit.states import map_parts
from pumice.jit.trials import UNFIT, Failures, Site, Trial, race
from pumice.language.callees import Callee, Launchable
from pumice.language.captures import Captures, holds_array
from pumice.language.errors import Misuse, PumiceError
from pumice.language.python.classes import Bound
from pumice.language.records import VectorType
from pumice.language.signature import Fixed, Parameter, constants_in, without_constants
from pumice.runtime import choice, devices
from pumice.runtime.interop import libraries
from pumice.runtime.stream import Stream
from pumice.runtime.views.view import ALIGNMENT, View

Candidates = Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]]
MakeLauncher = Callable[..., Callable[..., None]]

MAX_REMEMBERED = 1024
"""What one tuned kernel keeps at hand. The caches have the rest."""
_INTEGERS = (int, np.integer)


class Ranking(NamedTuple):
    order: Sequence[int]
    """The numbers of candidates, the best first."""
    captures: Captures


class Tuned(Launchable):
    """Launches a kernel with the candidate that is fastest for the arguments.

    A *row* is a call's arguments followed by a candidate's values. The kernel and the user's
    function each take their own from it.
    """

    def __init__(self, kernel: Kernel[...], candidates: Candidates, launcher: MakeLauncher) -> None:
        if not isinstance(kernel, Kernel):  # pyright: ignore[reportUnnecessaryIsInstance]
            raise TypeError(f"`pm.autotune` takes a `pm.Kernel`, not {kernel!r}")
        if isinstance(_taken_apart(launcher)[0], Launcher):
            raise TypeError("`launcher` must make the launcher: write `lambda: kernel.over(n)`")
        self._kernel, self._launcher, self._candidates = kernel, launcher, _listed(candidates)
        keys, signature = list(self._candidates[0]), kernel.definition.signature
        self._values = [tuple(x[key] for key in keys) for x in self._candidates]
        own, wanted = signature.parameters, inspect.signature(launcher).parameters
        left = [x for x in own.values() if x.name not in keys]
        self._signature = signature.replace(parameters=left)
        self._positional = None if any(x.kind is x.KEYWORD_ONLY for x in left) else len(left)

        row = [*self._signature.parameters, *keys]
        named = {name: x for name, x in wanted.items() if x.kind is not x.VAR_KEYWORD}
        taken = [*named, *keys] if len(named) < len(wanted) else list(named)
        for name in keys:
            if name not in own and name not in taken:
                raise TypeError(f"neither `{kernel.__name__}` nor the launcher takes `{name}`")
        for name, x in named.items():
            if name not in row and x.default is x.empty:
                raise TypeError(f"the launcher takes `{name}`, which is none of {', '.join(row)}")
        self._for_kernel = [row.index(name) for name in own]
        self._for_launcher = {name: row.index(name) for name in taken if name in row}
        self._keywords = [x.name for x in own.values() if x.kind is x.KEYWORD_ONLY]
        self._parameters = [x for x in kernel.definition.parameters if x.name not in keys]
        self._sizes = [n for n in self._for_launcher.values() if n < len(left)]
        """The arguments that the launcher reads. An integer among them is taken for a size."""

        self._rankings = layers.BoundedCache(MAX_REMEMBERED)
        """By the problem, whose sizes are rounded."""
        self._choices = layers.BoundedCache(MAX_REMEMBERED)
        """By exact sizes, each with the one candidate that such a call takes."""

    def __call__(self, /, *args: Any, **keywords: Any) -> None:
        if keywords or len(args) != self._positional:
            args = self._bind(args, keywords)
        row = args + self._values[self._choice(args)]
        launch, values = self._launch(row), [row[n] for n in self._for_kernel]
        if count := len(self._keywords):
            launch(*values[:-count], **dict(zip(self._keywords, values[-count:], strict=True)))
        else:
            launch(*values)

    def best(self, /, *args: Any, **keywords: Any) -> dict[str, Any]:
        """The candidate that this call would take. It tunes if need be, and changes no argument."""
        return dict(self._candidates[self._choice(self._bind(args, keywords))])

    def as_callee(self) -> Callee | None:
        """All candidates mean the same, so another kernel that calls this one gets the first."""
        callee = self._kernel.as_callee()
        return callee and replace(callee, supplied=self._candidates[0])

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return (
            self if instance is None or not self._kernel.is_method else BoundTuned(self, instance)
        )

    def __repr__(self) -> str:
        return f"<pumice kernel {self._kernel.__name__}, with {len(self._candidates)} candidates>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Tuned, (self._kernel, self._candidates, self._launcher)

    def _bind(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        return tuple(bind(self._kernel.__name__, self._signature, args, keywords, "the tuned "))

    def _launch(self, row: Sequence[Any]) -> Callable[..., None]:
        launch = self._launcher(**{name: row[n] for name, n in self._for_launcher.items()})
        # `sim.step.over(n)` has bound `self`, which is in the row too.
        if isinstance(launch, partial) and self._kernel.is_method and launch.args[-1] is row[0]:
            return partial(launch.func, *launch.args[:-1])
        return launch

    def _choice(self, args: tuple[Any, ...]) -> int:
        key = (
            choice.innermost(),
            devices.read_variable(),
            *map(self._exactly, self._parameters, args),
            *[args[n] for n in self._sizes if isinstance(args[n], _INTEGERS)],
        )
        found = self._choices.get(key)
        if found is None or not found.captures.current():
            found = self._choices.keep(key, until_learned(partial(self._choose, args)))
        return found.order[0]

    def _exactly(self, parameter: Parameter, argument: Any) -> Hashable:
        if isinstance(argument, View):
            return argument.layout
        hidden = self._kernel.hidden
        if parameter.name == "self":
            hidden.note_self(argument)
        return type(argument), map_parts(_exactly, parameter, argument, hidden.attributes)

    def _choose(self, args: tuple[Any, ...]) -> Ranking:
        """The best candidate that suits these very sizes, which the one that won may not."""
        failures = Failures()
        everyone = range(len(self._candidates))
        if (first := next(self._launchers(args, everyone, failures), None)) is None:
            raise failures.refusal(self._kernel)
        others = (
            self._launchers(args, everyone, Failures()) if self._kernel.hidden.has_captured else ()
        )
        site = Site(self._kernel, *first[1:], *(x[-1] for x in others))
        is_timed = len(everyone) > 1 and not site.device.driver.properties.interprets
        order, captures = self._ranking(site, args) if is_timed else (everyone, Captures())
        for number, trial in self._trials(site, args, order, failures):
            try:
                trial.prepare()
            except UNFIT as error:
                failures.add(trial.label, error)
            else:
                return Ranking([number], captures)
        raise failures.refusal(self._kernel)

    def _launchers(
        self, args: tuple[Any, ...], numbers: Iterable[int], failures: Failures
    ) -> Iterator[tuple[int, Launcher, Stream | None, list[Any]]]:
        """Of those candidates that have one, each with the kernel's arguments."""
        for number in numbers:
            row = args + self._values[number]
            try:
                launch = self._launch(row)
            except PumiceError as error:
                failures.add(self._label(number), error)
                continue
            launcher, stream = _taken_apart(launch)
            if not isinstance(launcher, Launcher) or launcher.kernel is not self._kernel:
                raise TypeError(
                    f"the launcher must return what `{self._kernel.__name__}.over(...)` or another "
                    f"of that kernel's forms of launch does, not {launch!r}"
                )
            yield number, launcher, stream, [row[n] for n in self._for_kernel]

    def _trials(
        self,
        site: Site,
        args: tuple[Any, ...],
        numbers: Iterable[int],
        failures: Failures,
    ) -> Iterator[tuple[int, Trial]]:
        for number, launcher, _, values in self._launchers(args, numbers, failures):
            yield number, Trial(site, self._label(number), launcher.geometry, values)

    def _ranking(self, site: Site, args: tuple[Any, ...]) -> Ranking:
        """From this kernel, from the caches, or from the clock."""
        specs = [x for x, n in zip(site.specs, self._for_kernel, strict=False) if n < len(args)]
        constants = tuple(constants_in(specs))
        problem = (
            tuple(map(without_constants, specs)),
            tuple(map(_roughly, site.arrays.values())),
            all(map(_is_aligned, site.arrays.values())),
            tuple(_rounded(int(args[n])) for n in self._sizes if isinstance(args[n], _INTEGERS)),
        )
        key = site.device, constants, problem
        if (found := self._rankings.get(key)) and found.captures.current():
            return found
        # One at a time on a device, or they would time each other.
        with layers.compile_lock((Tuned, site.device)):
            if (found := self._rankings.get(key)) and found.captures.current():
                return found
            lookup = self._lookup(site, constants, problem)
            if kept := lookup and lookup.find():
                found = Ranking(kept[0]["order"], kept[1])
            else:
                found = self._tune(site, args, lookup)
            return self._rankings.keep(key, found)

    def _lookup(self, site: Site, constants: Sequence[Fixed], problem: Any) -> TuningLookup | None:
        definition, device = self._kernel.definition, site.device
        if not isinstance(definition, FunctionDefinition) or self._kernel.pipeline is not None:
            return None
        values = self._launcher, self._candidates, *(x.value for x in constants)
        start = partial(Fingerprint, definition.function, definition.source, values)
        hardware = device.description, device.multiprocessors
        with suppress(Opaque):
            return TuningLookup(start, device.target, hardware, definition.options, problem)
        return None

    def _tune(self, site: Site, args: tuple[Any, ...], lookup: TuningLookup | None) -> Ranking:
        if site.is_captured:
            raise Misuse(
                f"`{self._kernel.__name__}` cannot be tuned during a capture, where nothing runs: "
                "call it, or its `.best(...)`, with such arguments before the capture"
            )
        failures = Failures()
        everyone = range(len(self._candidates))
        trials = {trial: n for n, trial in self._trials(site, args, everyone, failures)}
        order = [trials[x] for x in race(site, list(trials), failures)]
        if not order and not any(x.geometry.is_empty for x in trials):
            raise failures.refusal(self._kernel)
        captures = Captures()
        if isinstance(self._launcher, FunctionType):
            captures.attribute(self._launcher, "__code__")
        for trial in trials:
            for kind, owner, name, _ in trial.captures.records:
                captures.read(kind, owner, name)
        # The rest follow, since they may suit other sizes that round to these.
        found = Ranking([*order, *(n for n in everyone if n not in order)], captures)
        if lookup and order:
            lookup.keep({"order": found.order}, captures)
        return found

    def _label(self, number: int) -> str:
        return ", ".join(f"{key}={value!r}" for key, value in self._candidates[number].items())


class BoundTuned(Bound):
    """A tuned method, with the instance that it passes for `self`."""

    __slots__ = ()

    def __call__(self, /, *args: Any, **keywords: Any) -> None:
        self.__func__(self.__self__, *args, **keywords)

    def best(self, /, *args: Any, **keywords: Any) -> dict[str, Any]:
        return self.__func__.best(self.__self__, *args, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return BoundTuned, (self.__func__, self.__self__)


@overload
def autotune(kernel: Kernel[...], candidates: Candidates, launcher: MakeLauncher) -> Tuned: ...


@overload
def autotune(kernel: BoundKernel, candidates: Candidates, launcher: MakeLauncher) -> BoundTuned: ...


def autotune(kernel: Any, candidates: Candidates, launcher: MakeLauncher) -> Any:
    """A function that launches a kernel with the fastest of several candidates.

    candidates: a list of dicts, or a dict of lists that stands for every combination. A key that
        names a parameter of the kernel is passed to it, and the caller leaves that argument out.
    launcher: returns a launcher of the kernel, such as `kernel.over(n)`. It is given the arguments
        of the call and the values of the candidate that its own parameters name.
    """
    if isinstance(kernel, BoundKernel):
        return BoundTuned(Tuned(kernel.__func__, candidates, launcher), kernel.__self__)
    return Tuned(kernel, candidates, launcher)


def _listed(candidates: Any) -> list[dict[str, Any]]:
    if isinstance(candidates, Mapping):
        for key, values in candidates.items():
            if isinstance(values, str) or not isinstance(values, Iterable):
                raise TypeError(f"`{key}` needs a list of values to try, not {values!r}")
        rows = itertools.product(*candidates.values())
        candidates = [dict(zip(candidates, row, strict=True)) for row in rows]
    listed = list(candidates)
    if not listed:
        raise ValueError("`pm.autotune` needs at least one candidate")
    for x in listed:
        if not isinstance(x, Mapping):
            raise TypeError(f"a candidate is a dict, not {x!r}")
        if x.keys() != listed[0].keys():
            raise ValueError(f"candidates must have the same keys, unlike {listed[0]} and {x}")
        if any(map(holds_array, x.values())):
            raise TypeError("a candidate cannot hold an array: pass it in the call")
    return [dict(x) for x in listed]


def _taken_apart(launch: Any) -> tuple[object, Stream | None]:
    """What is behind `Launcher.launch` or `Launcher.on`."""
    method, bound = (launch.func, launch.args) if isinstance(launch, partial) else (launch, ())
    return getattr(method, "__self__", None), next(iter(bound), None)


def _exactly(parameter: Parameter, argument: Any) -> Hashable:
    """Tells calls apart, cheaply. A mistake here costs only speed, since a launch checks all."""
    if isinstance(argument, View):
        return argument.layout
    if parameter.kind is Fixed or isinstance(argument, str | np.dtype | VectorType):
        return Fixed(argument)
    if isinstance(argument, np.ndarray):
        return argument.dtype, argument.shape, argument.strides
    if library := libraries.library_of(argument):
        with suppress(TypeError):  # which the launch explains
            return library.view(argument).layout
    return kind_of(parameter, argument), getattr(argument, "shape", None)


def _rounded(size: int) -> int:
    return 1 << (size - 1).bit_length() if size > 0 else 0


def _roughly(view: View) -> Hashable:
    """Its rounded shape, and which of its axes is contiguous."""
    layout = view.layout
    return tuple(map(_rounded, layout.shape)), tuple(step == 1 for step in layout.steps)


def _is_aligned(view: View) -> bool:
    """Whether every row starts where a wide access may."""
    layout, itemsize = view.layout, view.layout.spec.dtype.itemsize
    starts = (step * itemsize for step in layout.steps if step != 1)
    return not any(x % ALIGNMENT for x in (layout.misalignment, *starts))
