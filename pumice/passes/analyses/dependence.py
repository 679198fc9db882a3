"""Finds the values that depend on others, through operands and through control flow."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue

from pumice.passes.channels import CONTROL_FLOW, channels_of, controls_of
from pumice.passes.rewriting import find

Causes = Callable[[Operation], Sequence[SSAValue] | None]


class Dependences:
    """The graph of which value influences which, inside one operation."""

    def __init__(self, root: Operation, causes: Causes = lambda op: op.operands) -> None:
        """`causes` gives the values that decide the results of an operation with no regions.

        Where it gives `None`, those results are listed in `sources`.
        """
        self._influenced: dict[SSAValue, list[SSAValue]] = defaultdict(list)
        self.sources: list[SSAValue] = []
        for op in find(root, Operation):
            if type(op) in CONTROL_FLOW:
                for channel in channels_of(op):
                    for source in (*channel.sources, *controls_of(op)):
                        self._influenced[source] += channel.values
                if isinstance(op, scf.ForOp):
                    for bound in controls_of(op):
                        self._influenced[bound].append(op.body.block.args[0])
            elif (found := causes(op)) is None:
                self.sources += op.results
            else:
                for cause in found:
                    self._influenced[cause] += op.results

    def on(self, values: Iterable[SSAValue]) -> set[SSAValue]:
        """Return some values, with all that depend on them."""
        return _reachable(self._influenced, values)

    def behind(self, values: Iterable[SSAValue]) -> set[SSAValue]:
        """Return some values, with all that they depend on."""
        causes: dict[SSAValue, list[SSAValue]] = defaultdict(list)
        for cause, effects in self._influenced.items():
            for effect in effects:
                causes[effect].append(cause)
        return _reachable(causes, values)


def _reachable(edges: dict[SSAValue, list[SSAValue]], values: Iterable[SSAValue]) -> set[SSAValue]:
    pending = list(values)
    reached = set(pending)
    while pending:
        fresh = set(edges.get(pending.pop(), ())) - reached
        reached |= fresh
        pending += fresh
    return reached


def inputs_of(op: Operation) -> list[SSAValue]:
    """Return the operands of an operation, and of all those inside it."""
    return [x for inner in (op, *find(op, Operation)) for x in inner.operands]


def is_inside(value: SSAValue, op: Operation) -> bool:
    """Return whether a value is defined in one of an operation's regions."""
    owner = value.owner
    block = owner if isinstance(owner, Block) else owner.parent
    return block is not None and op.is_ancestor(block)


def enclosing(op: Operation) -> list[Operation]:
    """Return the branches and loops around an operation, from the outermost."""
    outer = op.parent_op()
    return [*enclosing(outer), outer] if outer and type(outer) in CONTROL_FLOW else []


def computation_of(
    values: Iterable[SSAValue], is_wanted: Callable[[SSAValue], bool]
) -> list[Operation]:
    """Return the operations that compute some values, each after those that it uses.

    The search stops at the values that are not wanted, and at the arguments of blocks.
    """
    found: dict[Operation, None] = {}
    pending = [(value, False) for value in reversed(list(values))]
    while pending:
        value, is_ready = pending.pop()
        if not isinstance(op := value.owner, Operation) or op in found or not is_wanted(value):
            continue
        if is_ready:
            found[op] = None
        else:
            used = (x for x in reversed(inputs_of(op)) if not (op.regions and is_inside(x, op)))
            pending += [(value, True), *((x, False) for x in used)]
    return list(found)
