"""Turn each access through a view into an access to the whole array.

    s = a[i, 2:n:3]    ->    start = min(2, a.shape[1]);  length = ...
    x = s[k]                 assert k < length
                             x = a[i, start + 3 * k if k < length else -1]

The array's own check cannot see the ends of a slice, so an index past them becomes -1, which
touches no memory either. No other pass knows views, so a pipeline that does not begin with this one
runs it first all the same.

Needs: nothing. Leaves: no `kernel.view`, `kernel.placement` or `kernel.index_space`.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import DiagnosticException

from pumice.dialects import kernel
from pumice.dialects.access import QUIET
from pumice.dialects.types import array_type
from pumice.dialects.views import (
    CHECKED,
    WHOLE_AXIS,
    IndexSpaceOp,
    Integer,
    PlacementOp,
    Slice,
    Span,
    ViewOp,
    whole_array,
)
from pumice.dialects.writer import Writer, constant_of
from pumice.language import records
from pumice.language.errors import CompileError
from pumice.passes.finding import finding
from pumice.passes.lowering.slicing import Chosen, Slicer
from pumice.passes.rewriting import erase, find, replace

VIEW_OPS = (ViewOp, PlacementOp, IndexSpaceOp)
_TAKE_VIEWS = (*VIEW_OPS, kernel.ExtentOp, kernel.IndexedAccess)


@dataclass(frozen=True)
class LowerViews(ModulePass):
    name = "lower-views"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        lower_views(op)


def lower_views(root: Operation) -> None:
    """Lower the views inside an operation. It may be malformed, since `validate` comes later."""
    if not (found := find(root, VIEW_OPS)):
        return
    views = [op for op in found if not isinstance(op, PlacementOp)]
    users = {use.operation for view in views for x in view.results for use in x.uses}.union(found)
    lowering = _Lowering()
    for op in find(root, Operation):
        if op in users:
            lowering.lower(op)
    for view in reversed(views):
        erase(view)


@dataclass(frozen=True)
class _Layout:
    """Where a view lies in its whole array."""

    array: SSAValue
    axes: tuple[Chosen | Span | None, ...]
    """The array's axes, and then those of `field`. `None` is an axis that the view has whole."""
    field: str = ""

    @property
    def open_axes(self) -> list[int]:
        """The axis of the array for each axis of the view."""
        return [n for n, axis in enumerate(self.axes) if not isinstance(axis, Chosen)]

    def with_field(self, field: str) -> "_Layout":
        path = f"{self.field}.{field}".strip(".")
        type = array_type(self.array)
        rank = len(type.shape) + len(records.find_field(type.dtype, path).axes)
        return _Layout(self.array, self.axes + (None,) * (rank - len(self.axes)), path)

    def span(self, position: int) -> Span | None:
        axis = self.axes[position]
        return axis if isinstance(axis, Span) else None

    def whole_length(self, s: Slicer, position: int) -> Integer:
        type = array_type(self.array)
        lengths = *type.shape, *(n for n, _ in records.find_field(type.dtype, self.field).axes)
        if (fixed := lengths[position]) is not None:
            return fixed
        if isinstance(space := self.array.owner, IndexSpaceOp):
            return space.length(position)
        return s.extent(self.array, position)

    def length(self, s: Slicer, position: int) -> Integer:
        return span.length if (span := self.span(position)) else self.whole_length(s, position)


class _Lowering:
    """Lowers the operations that make or use views, which it is given in the program's order."""

    def __init__(self) -> None:
        self._layouts: dict[SSAValue, _Layout] = {}
        self._chosen: dict[Hashable, Chosen] = {}
        """The indices that accesses have used, so that `s[k] += x` checks its index once."""

    def lower(self, op: Operation) -> None:
        self._verify(op)
        if isinstance(op, IndexSpaceOp):
            return
        s, source = Slicer(Writer.before(op)), op.operands[0]
        whole = _Layout(source, (None,) * len(array_type(source).shape))
        layout = self._layouts.get(source, whole)
        match op:
            case ViewOp():
                self._layouts[op.result] = _view(s, op, layout.with_field(op.field_path))
            case PlacementOp():
                replace(op, *map(s.value, _placement(op, layout)))
            case kernel.ExtentOp():
                replace(op, s.value(layout.length(s, layout.open_axes[op.axis.data])))
            case _:
                assert isinstance(op, kernel.IndexedAccess)
                self._access(s, op, layout.with_field(op.word("field")))

    def _verify(self, op: Operation) -> None:
        """Refuse what cannot be lowered. `validate` finds the rest."""
        if not isinstance(op, _TAKE_VIEWS):
            raise _refusal(op, "ill-typed", f"`{op.name}` cannot take a view")
        try:
            op.verify_()
        except DiagnosticException as error:
            raise _refusal(
                op, "ill-typed", f"`{op.name}`: {' '.join(str(error).split())}"
            ) from None
        if isinstance(op, IndexSpaceOp):
            return
        source = op.operands[0]
        if isinstance(op, kernel.IndexedAccess) and type(whole_array(source).owner) is IndexSpaceOp:
            raise _refusal(op, "ill-typed", f"`{op.name}`: an index space has no memory")
        if isinstance(source.owner, ViewOp) and source not in self._layouts:
            raise _refusal(op, "dominance", "this uses a view before it is made")

    def _access(self, s: Slicer, op: kernel.IndexedAccess, layout: _Layout) -> None:
        """Redirect an access. One with the wrong number of indices stays so, for `validate`."""
        axes, safe = list(layout.axes), list[int]()
        spare = range(len(axes), len(axes) + op.index_count - len(layout.open_axes))
        axes += [None] * len(spare)
        given = zip((*layout.open_axes, *spare), op.indices, op.index_styles, strict=False)
        for number, (position, index, style) in enumerate(given):
            span, is_safe = axes[position], number in op.safe_axes
            assert not isinstance(span, Chosen)
            reports = not is_safe and QUIET not in op.attributes
            literal = constant_of(index)
            key = op.parent, span, index if literal is None else literal, style, reports
            if key not in self._chosen:
                self._chosen[key] = s.choose(span, index, style, reports)
            axes[position] = self._chosen[key]
            safe += [position] if is_safe else []

        chosen = [axis for axis in axes if isinstance(axis, Chosen)]
        op.operands = [layout.array, *(s.value(axis.index) for axis in chosen), *op.values]
        op.field, op.safe = StringAttr(layout.field) if layout.field else None, None
        op.mark_safe([position for position in safe if position < len(chosen)])
        op.attributes.pop("written", None)
        if any(axis.style for axis in chosen):
            op.attributes["written"] = ArrayAttr(StringAttr(axis.style) for axis in chosen)


def _view(s: Slicer, op: ViewOp, source: _Layout) -> _Layout:
    axes = list(source.axes)
    for position, entry, style in zip(source.open_axes, op.entries, op.index_styles, strict=True):
        span = source.span(position)
        if isinstance(entry, Span):
            axes[position] = s.within(span, entry)
        elif not isinstance(entry, Slice):
            axes[position] = s.choose(span, entry, style)
        elif entry != WHOLE_AXIS:
            axes[position] = s.within(span, s.slice(entry, source.length(s, position)))
    for position, axis in enumerate(axes if CHECKED in op.attributes else ()):
        if isinstance(axis, Chosen):
            length = source.whole_length(s, position)
            message = f"index {{}} is out of range for axis {position}, of length {{}}"
            s.check(s.is_inside(axis.index, length), message, axis.index, length)
    return _Layout(source.array, tuple(axes), source.field)


def _placement(op: PlacementOp, layout: _Layout) -> Sequence[Integer]:
    if op.axis.data not in range(len(layout.axes)):
        raise _refusal(op, "ill-typed", f"`{op.name}`: the whole array has no axis {op.axis.data}")
    match layout.axes[op.axis.data]:
        case Chosen(index):
            return index, 1
        case Span(start, step):
            return start, step
        case None:
            return 0, 1


def _refusal(op: Operation, code: str, message: str) -> CompileError:
    return CompileError([finding(op, code, message)])
