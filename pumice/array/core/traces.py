"""Runs a function of arrays, and records what it asks of the runtime as a replay.

Each array that the function uses is a root, or a view of one. The roots are its arguments, what it
allocates and what it borrows. A replay has other roots, and finds the views by their offsets.
"""

import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, TypeVar

import numpy as np

from pumice.array.core.replays import Replay, ReplayWriter
from pumice.jit.launcher import Launcher
from pumice.jit.states import is_group, map_parts
from pumice.jit.variants.script import listed
from pumice.language.dtypes import COMPLEX, KINDS
from pumice.language.python.classes import is_only_its_items
from pumice.language.signature import Parameter
from pumice.runtime import tracing
from pumice.runtime.device import Device
from pumice.runtime.memory.blocks import Allocation
from pumice.runtime.views.view import Layout, View

R = TypeVar("R")

NUMBERS = frozenset([bool, int, float, complex, *(x.type for x in (*KINDS, *COMPLEX))])
_MAX_ARRAYS, _MAX_LINES = 64, 512


def trace(
    function: Callable[..., R],
    values: Sequence[Any],
    numbers: Sequence[int],
    otherwise: Replay,
    keep: Callable[[Replay | None], None],
) -> R:
    """Call a function, and give `keep` its replay, or `None` if it cannot have one.

    The numbers in the values at the positions `numbers` vary. If this call is out of the ordinary,
    so that another might do better, `keep` is not called.
    """
    writer = ReplayWriter(len(values), otherwise)
    leaves = [dict(_leaves(*pair)) for pair in zip(writer.parameters, values, strict=True)]
    given = {name: x for own in leaves for name, x in own.items()}
    arrays = {name: x for name, x in given.items() if isinstance(x, View)}
    varying = {name: x for n in numbers for name, x in leaves[n].items() if type(x) in NUMBERS}
    devices = {x.home_device for x in arrays.values()}
    devices |= {x for x in given.values() if isinstance(x, Device)}
    if len(devices) != 1 or not _is_ordinary(device := devices.pop(), list(arrays.values())):
        return function(*values)
    tracer, launches = _Tracer(writer, device, arrays, varying), device.tracker.thread
    try:
        # Fast launches would pass the tracer by.
        tracing.thread.tracer, tracing.thread.is_watched, launches.may_hurry = tracer, True, False
        result = function(*values)
    finally:
        tracing.thread.tracer, tracing.thread.is_watched = None, False
        launches.may_hurry = tracer.has_launched
    keep(tracer.finish(result))
    return result


def _leaves(path: str, x: Any) -> Iterator[tuple[str, Any]]:
    """Yield what a value holds, each with the expression that reaches it."""
    if type(x) in (tuple, list):
        for n, item in enumerate(x):
            yield from _leaves(f"{path}[{n}]", item)
    else:
        yield path, x


_IS_SPECIAL = "(owner := {}.owner).obstacles or owner.is_pinned or owner.is_mapped"
"""The test of an array that no replay takes. It is text, since a replay has no time for a call."""
_is_special = eval(f"lambda x: {_IS_SPECIAL.format('x')}")


def _is_ordinary(device: Device, arrays: Sequence[View]) -> bool:
    """Return whether a call is one that a replay would take."""
    is_running = device.is_running(device.current_timeline.get())
    return is_running and len(arrays) <= _MAX_ARRAYS and not any(map(_is_special, arrays))


@dataclass(frozen=True)
class _Root:
    name: str
    address: int
    layout: Layout
    given_steps: tuple[int, ...] | None
    is_element: bool
    is_argument: bool

    def spans(self, view: View) -> bool:
        low, high = self.address + self.layout.below, self.address + self.layout.above
        return low <= view.low_address < high and view.high_address <= high


class _Tracer:
    def __init__(
        self, writer: ReplayWriter, device: Device, arrays: dict[str, View], numbers: dict[str, Any]
    ) -> None:
        self._writer, self._device, self._arguments = writer, device, arrays
        self._timeline = device.current_timeline.get()
        self._roots: weakref.WeakKeyDictionary[Allocation, list[_Root]] = (
            weakref.WeakKeyDictionary()
        )
        self._allocated: weakref.WeakSet[Allocation] = weakref.WeakSet()
        self._numbers: list[tuple[Any, str]] = []
        self._is_in_step = self._is_refused = self._writes_argument = False
        self._has_submitted = self.has_launched = False
        for name, array in arrays.items():
            self._add_root(name, array, is_argument=True)
        for name, number in numbers.items():
            self._add_number(name, number)

    def _add_root(self, name: str, x: View, is_argument: bool = False) -> None:
        root = _Root(name, x.address, x.layout, x.given_steps, x.is_element, is_argument)
        self._roots.setdefault(x.owner, []).append(root)

    def _add_number(self, name: str, number: Any) -> None:
        """A number is known by its identity, so two that are one object cannot be told apart."""
        if isinstance(number, bool | np.bool_):  # It may be one of the function's own, too.
            self._writer.decline_if(f"{name} is not {self._writer.constant(number)}")
            return
        self._refuse_if(any(number is other for other, _ in self._numbers))
        self._numbers.append((number, name))

    def refuse(self) -> None:
        """The rest of the call then runs at its usual speed."""
        self._is_refused, tracing.thread.tracer = True, None

    def _refuse_if(self, condition: bool) -> None:
        if condition:
            self.refuse()

    def require(self, condition: Callable[[], bool]) -> None:
        if not self._is_in_step:
            self._writer.decline_if(f"not {self._writer.constant(condition)}()")

    def note_access(self, writes: Sequence[View]) -> None:
        self._refuse_if(not self._is_in_step)
        roots = (root for x in writes for root in self._roots.get(x.owner, ()))
        self._writes_argument |= any(root.is_argument for root in roots)

    def note_allocation(self, view: View, on_host: bool, timeline: Any) -> None:
        if self._is_in_step:
            return
        self._refuse_if(view.home_device is not self._device)
        allocate = self._writer.constant(type(view).allocator(view.layout, on_host))
        name = self._writer.variable()
        self._writer.add(f"{name} = {allocate}({self._expression(timeline)})")
        self._add_root(name, view)
        self._allocated.add(view.owner)

    def note_borrowed(self, views: Sequence[View], find: Callable[[Any], Any]) -> None:
        if self._is_in_step:
            return
        writer = self._writer
        writer.prepare(f"{(name := writer.variable())} = {writer.constant(find)}(timeline)")
        writer.decline_if(f"not {name}")
        if self._has_submitted:  # Otherwise the next launch is the first, and notices a capture.
            writer.decline_if(f"{writer.constant(self._device.is_capturing)}(timeline)")
        self._roots.pop(views[0].owner, None)
        for n, view in enumerate(views):
            self._add_root(f"{name}[{n}]", view)

    def convert(self, function: Callable[[Any], R], number: Any) -> R:
        writer, result = self._writer, function(number)
        for source in [name for x, name in self._numbers if x is number]:
            name, call = writer.variable(), f"{writer.constant(function)}({source})"
            is_as_now = f"{source} is {writer.constant(number)}"  # as a literal always is
            writer.prepare(f"{name} = {writer.constant(result)} if {is_as_now} else {call}")
            writer.decline_if(f"type({name}) is not {writer.constant(type(result))}")
            if result is not number and result is not None:
                self._add_number(name, result)
        return result

    def step(self, function: Callable[..., R], args: Sequence[Any], keywords: dict[str, Any]) -> R:
        if self._is_in_step:
            return function(*args, **keywords)
        named = (f"{key}={self._argument(x)}" for key, x in keywords.items())
        call = f"{self._writer.constant(function)}({listed(map(self._argument, args))}"
        result = self._call(partial(function, *args, **keywords), True)
        self._writer.add(f"{call}{listed(named)})")
        self._has_submitted = True
        return result

    def launch(self, launcher: Launcher, args: Sequence[Any]) -> None:
        if self._is_in_step:
            launcher.launch_slowly(args)
            return
        # One that other callers used too would keep losing its fast launch.
        own, writer = Launcher(launcher.kernel, launcher.geometry, launcher.asked), self._writer
        parameters = launcher.kernel.definition.parameters
        stand_ins = list(map(partial(map_parts, self._stand_in), parameters, args))
        fast_launch = self._call(partial(own.launch_slowly, args, stand_ins), True)
        # Once work has been submitted, it is too late to decline.
        slowly = f"{writer.constant(own.launch)}({listed(map(self._passed, parameters, args))})"
        given = listed(map(self._passed, parameters, stand_ins))
        otherwise = slowly if self._has_submitted else writer.decline
        writer.add(f"if not {writer.constant(fast_launch)}(({given}), timeline): {otherwise}")
        self._refuse_if(fast_launch is None or writer.length > _MAX_LINES)
        self.has_launched |= fast_launch is not None
        self._has_submitted = True

    def apart(self, call: Callable[[], R]) -> R:
        return self._call(call, False)

    def _call(self, call: Callable[[], R], is_step: bool) -> R:
        was = self._is_in_step
        try:
            self._is_in_step = is_step
            return call()
        finally:
            self._is_in_step = was

    def _stand_in(self, _: Parameter, x: Any) -> Any:
        """Return the root of a view that covers the very same bytes, so that none need be made."""
        if isinstance(x, View) and (root := self._root_of(x)):
            extents = [(y.address, y.layout.below, y.layout.above) for y in (x, root)]
            if extents[0] == extents[1]:
                whole = View(x.owner, root.address, root.layout)
                whole.given_steps, whole.is_element = root.given_steps, root.is_element
                return whole
        return x

    def _root_of(self, view: View) -> _Root | None:
        roots = self._roots.get(view.owner, [])
        found = next((x for x in roots if len(roots) == 1 or x.spans(view)), None)
        self._refuse_if(found is None)
        return found

    def _passed(self, parameter: Parameter, x: Any) -> str:
        """Return the source of a kernel's argument. A tuple is made anew if an item varies."""
        if not is_group(parameter, x):
            return self._argument(x)
        items = [self._passed(parameter, item) for item in x]
        if all(map(self._writer.is_constant, items)):
            return self._writer.constant(x)
        return self._writer.tuple_of(type(x), items)

    def _argument(self, x: Any) -> str:
        """Return the source of an argument to a launch or a step, which may be a varying number."""
        return next((name for y, name in self._numbers if x is y), None) or self._expression(x)

    def _expression(self, x: Any, is_result: bool = False) -> str:
        """Return the source that gives a replay's counterpart of a value."""
        if isinstance(x, View):
            return self._view(x, is_result)
        if x is self._timeline:
            return "timeline"
        if not _is_mutable(x):
            return self._writer.constant(x)
        if not (type(x) is list or is_only_its_items(x)):
            self.refuse()
            return "None"
        items = [self._expression(item, is_result) for item in x]
        return f"[{listed(items)}]" if type(x) is list else self._writer.tuple_of(type(x), items)

    def _view(self, x: View, is_result: bool) -> str:
        if is_result and (same := [name for name, y in self._arguments.items() if x is y]):
            return same[0]
        self._refuse_if(getattr(x, "is_pending", False))
        if self._is_refused or not (root := self._root_of(x)):
            return "None"
        offset, constant = x.address - root.address, self._writer.constant
        has_same_traits = (x.given_steps, x.is_element) == (root.given_steps, root.is_element)
        is_root = not offset and x.layout is root.layout
        if is_root and (not is_result or (has_same_traits and not root.is_argument)):
            return root.name
        if is_result and root.is_argument and 1 in root.layout.shape:
            self._writer.decline_if(f"{root.name}.given_steps != {constant(root.given_steps)}")
        place = f"{root.name}.owner, {root.name}.address + {constant(offset)}"
        view = f"{constant(getattr(x, 'array_class', View))}({place}, {constant(x.layout)})"
        return f"{view}.with_traits({constant(x.traits())})" if is_result and x.traits() else view

    def finish(self, result: Any) -> Replay | None:
        writer, returned = self._writer, self._expression(result, is_result=True)
        # What else holds a new array, such as a step's closure, would hold that one in a replay.
        kept = {x.owner for x in _arrays_in(result)}
        if self._is_refused or not kept.issuperset(self._allocated) or not self._guard_overlaps():
            return None
        for name, x in self._arguments.items():
            if not x.layout.shape:
                writer.decline_if(f"{name}.is_element is not {x.is_element}")
        if not writer.length:
            closed = (f"({name}.owner.obstacles and {name}.is_closed)" for name in self._arguments)
            writer.decline_if(" or ".join([*closed, f"{writer.constant(self._device)}.is_closed"]))
            return writer.finish(returned)
        writer.start_with(f"timeline = {writer.constant(self._device.current_timeline.get)}()")
        is_special = [f"{writer.constant(tracing.thread)}.is_watched", "not timeline.accepts"]
        writer.decline_if(" or ".join([*is_special, *map(_IS_SPECIAL.format, self._arguments)]))
        return writer.finish(returned)

    def _guard_overlaps(self) -> bool:
        """Require the arguments to lie as they do now, where that can matter, if it can be told."""
        for (first, a), (second, b) in combinations(self._arguments.items(), 2):
            if not a.is_apart_from(b):
                distance = self._writer.constant(b.address - a.address)
                self._writer.decline_if(
                    f"{first}.owner is not {second}.owner "
                    f"or {second}.address - {first}.address != {distance}"
                )
                if a.owner is not b.owner:
                    return False
            elif self._writes_argument:
                self._writer.decline_if(
                    f"{first}.low_address < {second}.high_address "
                    f"and {second}.low_address < {first}.high_address"
                )
        return True


def _is_mutable(x: Any) -> bool:
    if isinstance(x, tuple):
        return any(map(_is_mutable, x))
    return isinstance(x, View | list | dict | set | np.ndarray)


def _arrays_in(result: Any) -> Iterator[View]:
    """Yield the arrays that a result holds, and their copies on the host."""
    if isinstance(result, tuple | list):
        for item in result:
            yield from _arrays_in(item)
    elif isinstance(result, View) and not getattr(result, "is_pending", False):
        yield result
        yield from _arrays_in(result.owner.memory.history.valid_host_copy())
