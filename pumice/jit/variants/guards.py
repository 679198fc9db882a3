"""The start of a fast launch: it takes the arguments apart, and checks that they are as before.

    step(out, pm.vec(x, y))   ->   [a0, branch0] = args
                                   if not (kind_of0(branch0) == kind0): return False
                                   [a1, a2] = split0(branch0)
                                   if not (a0.layout is layout0 and type(a1) is type1 and ...): ...
                                   a1 = convert1(a1); a2 = convert2(a2)

Numbers are compared with earlier ones only by identity, which tells 0.0 from -0.0.
"""

import builtins
from collections.abc import Sequence
from itertools import count
from keyword import iskeyword
from types import FunctionType
from typing import Any, Literal

import numpy as np

from pumice.jit.variants import libraries
from pumice.jit.variants.plan_code import as_numpy_array
from pumice.jit.variants.script import Script, listed
from pumice.language import dtypes, states
from pumice.language.captures import MISSING, Captured, Captures, Record, contents
from pumice.language.python import function_fields
from pumice.language.python.addresses import DATA_OFFSET, word_at
from pumice.language.signature import FLOAT, Fixed, Scalar
from pumice.plan.arguments import ArgumentTree, Leaf, Node, ObjectBranch
from pumice.runtime.interop.libraries import Library
from pumice.runtime.views.view import ALIGNMENT, View

Given = Literal["constant", "number", "view", "numpy array", "library array", "unguarded"]
"""How the caller gives a leaf. The last is a number whose class does not say its type, such as an
array of no axes in a `pm.vec`, and a launch with one has no fast path."""


def given_as(leaf: Leaf, value: Any) -> Given:
    if isinstance(value, View):
        return "unguarded" if isinstance(leaf.spec, Scalar) else "view"
    if isinstance(leaf.spec, Scalar):
        return "number" if dtypes.is_number(value) else "unguarded"
    if isinstance(leaf.spec, Fixed):
        return "constant"
    return "numpy array" if isinstance(value, np.ndarray) else "library array"


_PLACES = {
    "name": "owner{0}[name{0}]",
    "attribute": "getattr(owner{0}, name{0})",
    "cell": "owner{0}.cell_contents",
}
_MISSING_CAPTURES = {
    "name": "name{0} not in owner{0}",
    "attribute": "getattr(owner{0}, name{0}, MISSING) is MISSING",
    "cell": "contents(owner{0}) is MISSING",
}


def _is_plain(name: str) -> bool:
    """Return whether an attribute's name can go into the source."""
    return name.isascii() and name.isidentifier() and not iskeyword(name)


def _is_of_function(record: Record) -> bool:
    return type(record.owner) is FunctionType and record.name in function_fields.AUDITED


def _is_ours(record: Record) -> bool:
    """Nothing replaces the globals of Pumice's own modules, nor its functions' code or defaults."""
    if record.kind != "name" and not _is_of_function(record):
        return False
    namespace = record.owner if record.kind == "name" else record.owner.__globals__
    return str(namespace.get("__name__")).startswith("pumice.")


def _worth_guarding(records: Sequence[Record]) -> list[Record]:
    """Leave out what is ours, and the built-ins that only our own code names."""
    theirs = [x for x in records if not _is_ours(x)]
    sought = {x.name for x in theirs if x.seen is MISSING}
    return [x for x in theirs if x.owner is not vars(builtins) or x.name in sought]


class Guards:
    """Writes the guards. After them, `a{n}` holds a number, a view or a NumPy array.

    A library's own array stays in `theirs{n}`. The setup unpacks the first launch's arguments into
    the same variables, and notes there what later launches are compared with.
    """

    def __init__(
        self, script: Script, tree: ArgumentTree, given: Sequence[Given], written: Sequence[int]
    ) -> None:
        self._script, self._tree, self._given, self._written = script, tree, given, written
        self._branch_numbers = count()
        self._names_read: set[str] = set()

    def write(
        self, captures: Captures, captured: Sequence[Captured], library: Library | None
    ) -> None:
        self._names_read = {record.name for record in captures.records}
        roots, explicit = self._tree.roots, len(self._tree.roots) - len(captured)
        script, numbers = self._script, range(len(self._tree.leaves))
        with script.block("try:"):
            self._unpack(roots[:explicit], "args")
            if captured:
                self._unpack(roots[explicit:], listed(map(self._place_of, captured, count())))
            if library:
                theirs = [n for n in numbers if self._given[n] == "library array"]
                libraries.make_views(script, library, theirs)
            alike = [condition for n in numbers for condition in self._is_alike(n)]
            script.require(*alike, self._is_current(captures))
        script.add("except Exception: return False")
        for n, convert in self._tree.converters.items():
            call = f"{script.name(f'convert{n}', convert)}(a{n})"
            if self._tree.leaves[n].spec == FLOAT:
                script.add(f"if type{n} is not float: a{n} = {call}")
            else:
                script.setup(f"first{n}, converted{n} = a{n}, values[{n}]")
                script.add(f"a{n} = converted{n} if a{n} is first{n} else {call}")

    def _place_of(self, captured: Captured, position: int) -> str:
        """Return an expression that reads a captured array."""
        n = f"_of_hidden{position}"
        self._script.use(**{f"owner{n}": captured.owner, f"name{n}": captured.name})
        return _PLACES[captured.kind].format(n)

    def _variable(self, number: int) -> str:
        return f"theirs{number}" if self._given[number] == "library array" else f"a{number}"

    def _unpack(self, nodes: Sequence[Node], values: str) -> None:
        """Give each of the nodes a variable, from the expression `values`, and split branches."""
        script = self._script
        branches = {next(self._branch_numbers): x for x in nodes if not isinstance(x, Leaf)}
        unnamed = iter(branches)
        variables = [
            self._variable(self._tree.numbers[x.name])
            if isinstance(x, Leaf)
            else f"branch{next(unnamed)}"
            for x in nodes
        ]
        line = f"[{listed(variables)}] = {values}"
        script.setup(line)
        script.add(line)
        for n, branch in branches.items():
            ask = "type" if branch.kind_of is type else script.name(f"kind_of{n}", branch.kind_of)
            kind = f"{ask}(branch{n})"
            script.setup(f"kind{n} = {kind}")
            script.require(f"{kind} == kind{n}")
            parts = f"{script.name(f'split{n}', branch.split)}(branch{n})"
            parts = f"branch{n}" if branch.split is iter else parts
            if isinstance(branch, ObjectBranch):
                self._require_methods(branch, n)
                if branch.names and all(map(_is_plain, branch.names)):  # which is quicker
                    parts = listed(f"branch{n}.{name}" for name in branch.names)
            self._unpack(branch.children, parts)

    def _require_methods(self, branch: ObjectBranch, n: int) -> None:
        """Decline if the instance has come to hide a member of its class that the kernel read."""
        members = states.members_of(branch.cls).difference(branch.names) & self._names_read
        for k, name in enumerate(sorted(members) if branch.cls.__dictoffset__ else ()):
            member = self._script.name(f"member{n}_{k}", name)
            self._script.decline_if(f"{member} in branch{n}.__dict__")

    def _is_alike(self, n: int) -> list[str]:
        """Return the conditions under which a leaf has the type and layout that it first had."""
        script, leaf = self._script, self._tree.leaves[n]
        match self._given[n]:
            case "constant":
                script.use(Fixed=Fixed)
                fixed = script.name(f"fixed{n}", leaf.spec)
                script.setup(f"constant{n} = a{n}")
                return [f"(a{n} is constant{n} or Fixed(a{n}) == {fixed})"]
            case "number":
                return [] if leaf.is_exact else [self._has_same_class(n)]
            case "view":
                return [self._has_same_layout(n)]
            case "library array":
                return [self._has_same_class(n), self._has_same_layout(n)]
            case "numpy array":
                return [self._has_same_class(n), *self._is_same_numpy_array(n)]
            case "unguarded":
                raise AssertionError(f"`{leaf.label}` cannot be guarded")

    def _has_same_class(self, n: int) -> str:
        self._script.setup(f"type{n} = type({self._variable(n)})")
        return f"type({self._variable(n)}) is type{n}"

    def _has_same_layout(self, n: int) -> str:
        """A view may stand in for one of another layout, which covers the same bytes."""
        first = f"a{n}" if self._given[n] == "view" else f"values[{n}]"
        self._script.setup(f"layout{n}, given_layout{n} = values[{n}].layout, {first}.layout")
        return f"a{n}.layout is given_layout{n}"

    def _is_same_numpy_array(self, n: int) -> list[str]:
        """Return conditions on all but the address, which they leave in its variable."""
        script, array = self._script, as_numpy_array(n)
        script.use(word_at=word_at)
        script.setup(
            f"{array.layout} = values[{n}].layout",
            f"shape{n}, strides{n}, dtype{n} = a{n}.shape, a{n}.strides, a{n}.dtype",
        )
        address = f"({array.address} := word_at(id(a{n}) + {DATA_OFFSET}).value)"
        conditions = [f"a{n}.{x} == {x}{n}" for x in ("shape", "strides", "dtype")]
        conditions.append(f"{address} % {ALIGNMENT} == {array.layout}.misalignment")
        if n in self._written:
            conditions.append(f"a{n}.flags.writeable")
        return conditions

    def _is_current(self, captures: Captures) -> str:
        """Return a condition, which may raise: that what the kernel captured has not changed."""
        self._script.use(captures=captures, contents=contents, MISSING=MISSING)
        records = _worth_guarding(captures.records)
        identical = [self._is_identical(n, record) for n, record in enumerate(records)]
        return f"({' and '.join(identical) or True} or captures.current())"

    def _is_identical(self, n: int, record: Record) -> str:
        kind, owner, name, seen = record
        self._script.use(**{f"owner{n}": owner, f"name{n}": name, f"seen{n}": seen})
        if _is_of_function(record):  # `owner` and `seen` keep both objects where they are.
            pointer = self._script.name(f"pointer{n}", function_fields.pointer_to(owner, name))
            address = self._script.name(f"seen_at{n}", None if seen is None else id(seen))
            return f"{pointer}.value == {address}"
        if kind == "attribute" and _is_plain(name) and seen is not MISSING:
            return f"owner{n}.{name} is seen{n}"
        if seen is MISSING:
            return _MISSING_CAPTURES[kind].format(n)
        return f"{_PLACES[kind].format(n)} is seen{n}"
