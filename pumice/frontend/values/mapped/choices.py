"""An array that the run chooses: `a if c else b`, or `src` after `src, dst = dst, src` in a loop.

    src[i] = x    ->    if selector == 0: a[i] = x
                        else:             b[i] = x

Control flow carries the selector and the bounds of each candidate, which are all numbers. Views of
one form, which differ only in their bounds, are one candidate.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import repeat
from typing import Any
from weakref import WeakKeyDictionary

from pumice.frontend.values.compound import rows
from pumice.frontend.values.compound.accesses import (
    Access,
    Element,
    Mapping,
    Outcome,
    load,
    perform,
    switch,
)
from pumice.frontend.values.compound.arrays import ArrayValue
from pumice.frontend.values.compound.axes import IN_VIEW, Window
from pumice.frontend.values.mapped.forwarding import Loads, mapped, place_in
from pumice.frontend.values.scalars.arithmetic import choose, operate
from pumice.frontend.values.scalars.value import Index
from pumice.frontend.values.trace import Trace
from pumice.language import records
from pumice.language.signature import Fixed, Scalar

MAX_CANDIDATES = 32
_MAX_BOUNDS = 2048
"""A loop such as `a = a[1:].T` would otherwise nest its views more deeply with each pass."""
_NONE = -1

Parts = tuple[Scalar | Fixed, ...]

_forms = WeakKeyDictionary[Trace, dict[Hashable, int]]()


def _number_of(array: ArrayValue) -> int:
    """Return the selector for a candidate. It is the same in every choice, so none is converted."""
    known = _forms.setdefault(array.trace, {})
    return known.setdefault(array.form, len(known))


@dataclass(frozen=True, eq=False)
class Choice(Mapping):
    sources: tuple[ArrayValue, ...]
    numbers: tuple[Index, ...]
    """The selector."""
    may_be_none: bool = False
    """Whether a fault may have left it with no candidate."""
    loads: Loads = field(default_factory=Loads)

    @property
    def kind(self) -> Hashable:
        return Choice, self.may_be_none

    @property
    def fixed_shape(self) -> tuple[int | None, ...]:
        axes = zip(*(x.fixed_shape for x in self.sources), strict=True)
        return tuple(lengths[0] if len(set(lengths)) == 1 else None for lengths in axes)

    def is_chosen(self, candidate: ArrayValue) -> Any:
        return operate(candidate.trace, "equal", self.numbers[0], _number_of(candidate))

    def extent(self, axis: int) -> Index:
        others = list(self.sources)
        length: Any = 0 if self.may_be_none else self._usable(others.pop()).extent(axis)
        for x in reversed(others):
            length = choose(x.trace, self.is_chosen(x), self._usable(x).extent(axis), length)
        return length

    def _usable(self, candidate: ArrayValue) -> ArrayValue:
        t = candidate.trace
        if not all(map(t.can_use, candidate.wholes())):
            message = "this may be an array that was made inside a branch or loop that has ended"
            raise t.error("merge", message, "call `pm.local` or `pm.shared` before it")
        return candidate

    def forward(self, element: Element, access: Access) -> Outcome:
        t = self.sources[0].trace
        replay = self.loads.replay_of(t, access)

        def arm(candidate: ArrayValue) -> Outcome:
            place = place_in(self._usable(candidate), element)
            own = replace(access, values=(replay(load(place)),)) if replay else access
            return perform(place, own)

        cases = [(self.is_chosen(x), partial(arm, x)) for x in self.sources]
        default = None if self.may_be_none else cases.pop()[1]
        dtype = records.find_field(self.dtype, element.field).dtype
        return self.loads.note(access, switch(t, cases, default, dtype, access))


def none_like(array: ArrayValue) -> ArrayValue:
    """Return what a bad index into a tuple of arrays gives. An access to it touches no memory."""
    opened = _opened(array)
    assert opened.mapping
    return replace(opened, mapping=Choice(opened.mapping.sources, (_NONE,), may_be_none=True))


def of_each(array: ArrayValue, view: Callable[[ArrayValue], ArrayValue]) -> ArrayValue:
    """Return the choice among a view of each candidate. The views must differ in form.

    Unlike a view of the choice, it does not nest more deeply in a loop such as `a = a.T`.
    """
    choice = array.mapping
    selector: Any = _NONE
    assert isinstance(choice, Choice)
    made = [*map(view, choice.sources)]
    for old, new in zip(choice.sources, made, strict=True):
        selector = choose(array.trace, choice.is_chosen(old), _number_of(new), selector)
    candidates = tuple(sorted(made, key=_number_of))
    lengths = zip(*map(rows.asked_shape, made), strict=True)
    asked = [x[0] if len(set(x)) == 1 else None for x in lengths]
    return mapped(Choice(candidates, (selector,), choice.may_be_none), made[0].item_ndim, asked)


def _opened(array: ArrayValue) -> ArrayValue:
    """Return an array as a choice or a slice of one, to which more candidates can be added."""
    is_sliced_at_most = not array.field and all(isinstance(x, Window) for x in array.axes)
    if isinstance(array.mapping, Choice) and is_sliced_at_most and array.exists is True:
        return array
    return mapped(Choice((array,), (_number_of(array),)), array.item_ndim, rows.asked_shape(array))


def _with_candidates(
    array: ArrayValue, like: Sequence[ArrayValue], may_be_none: bool
) -> ArrayValue:
    """Return an opened array with a candidate for each of `like`: its own, if it has that form."""
    assert array.mapping
    own = {x.form: x for x in array.mapping.sources}
    candidates = tuple(own.get(x.form, x) for x in like)
    choice = Choice(candidates, array.mapping.numbers, may_be_none)
    return replace(array, ssa=candidates[0].ssa, mapping=choice)


def _check_can_meet(a: ArrayValue, b: ArrayValue) -> None:
    if len({(x.dtype, x.ndim, x.item_ndim, *records.structs_in(x.dtype)) for x in (a, b)}) > 1:
        message = f"{_type_of(a)} meets {_type_of(b)} here, and only the run could tell which it is"
        help = "arrays that paths choose between need one dtype and one number of axes"
        raise a.trace.error("merge", message, help)


def _type_of(array: ArrayValue) -> str:
    items = ("", "vectors of ", "matrices of ")[array.item_ndim]
    return f"a {array.ndim}-D array of {items}{records.spelling(array.dtype)}"


def widened(first: tuple[ArrayValue, Parts], second: tuple[ArrayValue, Parts]) -> list[ArrayValue]:
    """Return two arrays as choices of one form. Each comes with the types of its bounds.

    The results serve only as layouts: a bound that differs between paths is `IN_VIEW` in them.
    """
    _check_can_meet(first[0], second[0])
    arrays = [
        _opened(array.with_bounds(x.value if isinstance(x, Fixed) else IN_VIEW for x in parts))
        for array, parts in (first, second)
    ]
    choices = [x.mapping for x in arrays if isinstance(x.mapping, Choice)]
    found = {_number_of(x): x for choice in choices for x in choice.sources}
    if len(found) > MAX_CANDIDATES or sum(len(x.bounds()) for x in found.values()) > _MAX_BOUNDS:
        message = f"this may be too many arrays or kinds of view: the limit is {MAX_CANDIDATES}"
        help = "make one array with a further axis, and choose its index"
        raise arrays[0].trace.error("merge", message, help)
    candidates = [found[number] for number in sorted(found)]
    may_be_none = any(x.may_be_none for x in choices)
    return [_with_candidates(x, candidates, may_be_none) for x in arrays]


def in_form_of(array: ArrayValue, like: ArrayValue) -> ArrayValue:
    """Return an array in the form of a layout that `widened` has made to hold it."""
    if array.form == like.form:
        return array
    choice = like.mapping
    assert isinstance(choice, Choice)
    absent = [x.with_bounds(repeat(0)) for x in choice.sources]
    return _with_candidates(_opened(array), absent, choice.may_be_none)
