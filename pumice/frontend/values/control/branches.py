"""Writes an `scf.if`, and merges the variables of its two arms."""

from collections.abc import Container, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from xdsl.dialects import scf
from xdsl.ir import Block, SSAValue

from pumice.frontend.values.compound.lists import lists_in
from pumice.frontend.values.control import holders
from pumice.frontend.values.control.scope import (
    Conflict,
    Foreign,
    Hidden,
    Jumped,
    PartlyBound,
    Raised,
    Scope,
    State,
    content_of,
    is_bound,
    may_hold_closure,
)
from pumice.frontend.values.layouts import (
    NOTHING,
    Layout,
    flatten,
    is_static,
    join,
    layout_of,
    rebuild,
)
from pumice.frontend.values.parts import pick
from pumice.frontend.values.scalars.value import Value
from pumice.frontend.values.trace import Trace
from pumice.language.errors import CompileError
from pumice.language.signature import Fixed


class Branch:
    """One `if` that is being written. Write each `arm`, and then call `merge`."""

    def __init__(self, t: Trace, scope: Scope, condition: Value) -> None:
        self.t, self.scope, self.condition = t, scope, condition
        self._location = t.locate()
        self._before = scope.save()
        self._blocks = [Block(), Block()]
        self._bindings = [self._before, self._before]
        self._has_raised = [False, False]
        self.op: scf.IfOp | None = None

    @contextmanager
    def arm(self, taken: bool) -> Iterator[None]:
        """Write the arm that runs when the condition is `taken`."""
        self.scope.restore(self._before)
        source = self.t.source
        try:
            with self.t.inside(self._blocks[not taken]):
                yield
        except Raised:
            self.t.source, self._has_raised[not taken] = source, True
        else:
            self._bindings[not taken] = self.scope.save()

    def reopen(self) -> None:
        """Undo `merge`, so that the other arm can still be written."""
        assert self.op is not None
        for block, region in zip(self._blocks, self.op.regions, strict=True):
            assert block.last_op is not None
            block.erase_op(block.last_op)
            if block.parent:
                region.detach_block(block)
        self.op.detach()
        self.op.erase()

    def merge(self, live: Container[str] | None = None) -> None:
        """Finish the `if`. Of the user's names, only those in `live` will be read again."""
        self._keep_jumps_apart(live)
        t, (then, otherwise) = self.t, self._bindings
        merged: dict[Hashable, State] = {
            key: x for key, x in self._before.items() if isinstance(key, Foreign)
        }
        yields: list[list[SSAValue]] = [[], []]
        pending: dict[tuple[int, ...], tuple[Layout, list[tuple[Hashable, bool]]]] = {}
        opened: dict[Hashable, tuple[State, object]] = {}
        for key in then | otherwise:
            if then.get(key, NOTHING) is otherwise.get(key, NOTHING):
                merged[key] = then.get(key, NOTHING)
            elif self._is_wanted(key, live):
                contents, is_partly_bound = self._contents(key)
                present = [x for x in contents if x is not NOTHING]
                if len(present) == 1 and (parts := holders.out_of_reach(t, present[0])):
                    opened[key] = present[0], parts  # which keeps the identity of `parts` its own
                    contents = [x if x is NOTHING else parts for x in contents]
                try:
                    content = self._without_result(key, contents)
                    if content is NOTHING and any(x is not NOTHING for x in contents):
                        # Flags that agree on both paths share a result, and so stay one value.
                        same = tuple(map(id, contents))
                        if same not in pending:
                            pending[same] = self._pass_on(contents, yields), []
                        pending[same][1].append((key, is_partly_bound))
                except CompileError as error:
                    merged[key] = Conflict(error)
                    continue
                if content is not NOTHING:
                    merged[key] = PartlyBound(content) if is_partly_bound else content

        self.scope.restore(merged)
        for block, values in zip(self._blocks, yields, strict=True):
            with t.inside(block):
                t.insert(scf.YieldOp, values)
        has_else = yields[1] or self._blocks[1].first_op is not self._blocks[1].last_op
        arms = [self._blocks[0], self._blocks[1] if has_else else None]
        self.op = t.insert(scf.IfOp, [self.condition.ssa], [x.type for x in yields[0]], arms)
        self.op.location = self._location
        results = iter(self.op.results)
        for layout, keys in pending.values():
            content = rebuild(t, layout, results)
            for key, is_partly_bound in keys:
                own = holders.with_parts(t, opened[key][0], content) if key in opened else content
                self.scope[key] = PartlyBound(own) if is_partly_bound else own
        if all(self._has_raised):
            raise Raised

    def _is_wanted(self, key: Hashable, live: Container[str] | None) -> bool:
        if isinstance(key, Foreign):
            return key in self._before  # or else it belongs to a call inside one arm
        return live is None or not isinstance(key, str) or key in live

    def _keep_jumps_apart(self, live: Container[str] | None) -> None:
        """Set aside each value that leaves by `break` or `continue`, if it would widen its name.

        Such a value does not reach the rest of the trip, so it must not change the types there.
        """
        t = self.t
        if any(self._has_raised):
            return
        for block, jumps, goes_on in zip(
            self._blocks, self._bindings, self._bindings[::-1], strict=True
        ):
            if jumps[Hidden.SKIPPING] is not True or jumps[Hidden.RETURNING] is True:
                continue
            for name in [x for x in jumps if isinstance(x, str) and (live is None or x in live)]:
                left, stayed = content_of(jumps[name]), content_of(goes_on.get(name, NOTHING))
                if left is stayed or stayed is NOTHING or goes_on[Hidden.SKIPPING] is True:
                    continue
                with (
                    suppress(CompileError),
                    t.inside(block),
                ):  # a conflict is for the merge to report
                    if join(t, layout_of(t, left), layout_of(t, stayed)) != layout_of(t, stayed):
                        earlier = content_of(jumps.get(Jumped(name)))
                        jumps[Jumped(name)] = (
                            True,
                            pick(t, earlier[0], earlier[1], left) if earlier else left,
                        )
                        del jumps[name]

    def _contents(self, key: Hashable) -> tuple[list[Any], bool]:
        """Return what each arm has for a variable, and whether a path that goes on lacks it."""
        contents, is_partly_bound = [], False
        for bindings, has_raised in zip(self._bindings, self._has_raised, strict=True):
            if has_raised:
                contents.append(NOTHING)
                continue
            binding = bindings.get(key, NOTHING)
            has_ended = self._has_ended(key, bindings)
            # A jump out of a generator's loop does not skip the code that reads a foreign name.
            skips = has_ended if isinstance(key, Foreign) else bindings[Hidden.SKIPPING] is True
            contents.append(NOTHING if has_ended else content_of(binding))
            is_partly_bound |= not skips and not is_bound(binding)
        return contents, is_partly_bound

    def _has_ended(self, key: Hashable, bindings: Mapping[Hashable, State]) -> bool:
        """Return whether a variable's own function has returned on a path, so none can read it."""
        name, returning, returned = key, Hidden.RETURNING, Hidden.RETURNED
        if isinstance(key, Foreign):
            name = key.key
            returning, returned = Foreign(key.scope, returning), Foreign(key.scope, returned)
        if bindings.get(returning) is not True or isinstance(name, Hidden):
            return False
        return not may_hold_closure(content_of(bindings.get(returned)))

    def _without_result(self, key: Hashable, contents: list[State]) -> Any:
        """Return the merged content if the `if` need not yield it, and otherwise `NOTHING`."""
        present = [x for x in contents if x is not NOTHING]
        for content in present:
            if isinstance(content, Conflict):
                raise content.error
        if len({Fixed(x) for x in present}) == 1:
            if is_static(present[0]) or present[0] is content_of(self._before.get(key)):
                return present[0]
        if contents[0] is True and contents[1] is False:
            return self.condition
        return NOTHING

    def _in_arms(self, contents: list[State]) -> Iterator[tuple[Block, State]]:
        """Yield each arm's block and content, whose lists then hold what they did in that arm."""
        for block, bindings, content in zip(self._blocks, self._bindings, contents, strict=True):
            if any(lists_in(content)):
                self.scope.restore(bindings)
            yield block, content

    def _pass_on(self, contents: list[State], yields: list[list[SSAValue]]) -> Layout:
        layouts = [layout_of(self.t, x) for _, x in self._in_arms(contents) if x is not NOTHING]
        layout = join(self.t, layouts[0], layouts[-1])
        flat: list[list[SSAValue]] = []
        for block, content in self._in_arms(contents):
            with self.t.inside(block):
                flat.append(flatten(self.t, content, layout))
        for values, more in zip(yields, flat, strict=True):
            values += more
        return layout
