"""Which variants of a kernel to compile, when no launch is at hand to answer the passes' questions.

Each question is of some kinds. The first variant is given a yes to all. Others are refused the
kinds that a real launch may well fail, alone and together, down to one that assumes nothing. A call
runs the first variant whose requirements it meets, so the choice here decides only speed.

Those variants have no schedule. Before them come one or two that are scheduled for a large launch.
"""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from pumice.aot.entries import Entry
from pumice.language.signature import MAX_GRID
from pumice.passes.analyses.overlap import rows_are_apart
from pumice.plan.artifact import Artifact
from pumice.plan.formulas import LEAVES, Formula

Compile = Callable[[Callable[[Formula], bool]], Artifact]
"""Compiles a variant, given what answers the questions."""
Attempt = tuple[dict[Formula, bool], Artifact]

MAX_ITEMS = 1 << 48
"""The glue refuses a longer array or launch, so no variant is needed for one."""

MAX_COMBINATIONS = 8
"""Of kinds that depend on the shapes and the numbers."""

_LIMITS = {"shape": MAX_ITEMS, "span": MAX_ITEMS, "size": MAX_ITEMS, "grid": max(MAX_GRID)}
_LARGE = 1 << 20
"""A bound this far out is there to keep indices short, and few launches pass it."""


class Kind(NamedTuple):
    name: str
    bound: int = 0
    """Bounds that differ are kinds of their own, since a pass that fails one may ask another."""


ALIGNED, APART, COVERED = Kind("aligned"), Kind("apart"), Kind("covered")
MULTIPLES = Kind("multiples")
NARROW, WIDE = Kind("indices of 32 bits"), Kind("indices of 64 bits")
_USUAL = frozenset([APART, ALIGNED, NARROW, COVERED, WIDE])
"""What most launches meet, whatever their shapes."""


def _is_always_met(condition: Formula, entry: Entry) -> bool:
    match condition.head, *condition.args:
        case "==", Formula("shape" | "stride" as head, (name, axis)), Formula("number", (n,)):
            # C's arrays are dense, and the library itself gives the shape of their vectors.
            inner = entry.arrays[name].item_shape
            if (after := entry.arrays[name].ndim - 1 - axis) > len(inner):
                return False
            if head == "stride":
                return n == math.prod(inner[len(inner) - after :])
            return after < len(inner) and n == inner[-1 - after]
        case "or", _, Formula("<=", (Formula("shape", (name, _)), _)):
            return condition in rows_are_apart(name, entry.arrays[name].ndim)
        case "<=", left, right if entry.geometry.get(left) == right:
            return True
        case "<=", Formula(head), Formula("number", (n,)) if head in _LIMITS:
            return n >= _LIMITS[head]
        case _:
            return False


def requirements(artifact: Artifact, entry: Entry) -> list[Formula]:
    """Those that a call can fail."""
    return [x for x in artifact.plan.requires if not _is_always_met(x, entry)]


def _kinds(condition: Formula, entry: Entry) -> Iterator[Kind]:
    heads = {x.head for x in condition.leaves()} - {"number"}
    match condition.head, *condition.args:
        case _ if _is_always_met(condition, entry):
            return
        case "and" | "or", left, right:
            yield from (*_kinds(left, entry), *_kinds(right, entry))
        case "apart", _, _:
            yield APART
        case "==", _, _:
            yield ALIGNED if heads == {"address"} else MULTIPLES
        case ("<=", _, Formula("number", (n,))) | ("<=", Formula("number", (n,)), _) if (
            abs(n) >= _LARGE
        ):
            yield WIDE if abs(n) >= 1 << 32 else NARROW
            if heads == {"scalar"}:  # A seed takes all 64 bits, however short the arrays are.
                yield Kind("small numbers")
        case "<=", _, Formula("number", (n,)):
            yield Kind("at most", n)
        case "<=", Formula("number"), _:
            yield Kind("signs" if heads == {"scalar"} else "at least")
        case "<=", Formula("size"), right if right.head in LEAVES:
            yield COVERED
        case _:
            yield Kind("relations")


def _for_large_launches(compile: Compile, entry: Entry, tried: list[Attempt]) -> list[Artifact]:
    """Return the scheduled variants. Each also requires the sizes that its schedule was chosen for.

    A kernel that no schedule is ever made for is added to `tried` instead.
    """
    found: list[Artifact] = []
    for refused in ({}, {MULTIPLES}):
        answers: dict[Formula, bool] = {}

        def allows(condition: Formula, refused: Collection[Kind] = refused) -> bool:
            return all(kind not in refused for kind in _kinds(condition, entry))

        artifact = compile(lambda x, said=answers: said.setdefault(x, allows(x)))
        requires = artifact.plan.requires
        if not (preferred := [x for x, yes in answers.items() if yes and x not in requires]):
            tried.append((answers, artifact))
            break
        found.append(
            replace(artifact, plan=replace(artifact.plan, requires=(*requires, *preferred)))
        )
        if all(MULTIPLES not in _kinds(x, entry) for x in requires):
            break
    return found


def variants(scheduled: Compile, compile: Compile, entry: Entry) -> list[Artifact]:
    """The quickest first. `compile` is as `scheduled`, but leaves the scheduler out."""
    tried: list[Attempt] = []
    large = _for_large_launches(scheduled, entry, tried)

    def without(refused: frozenset[Kind], is_plain: bool = False) -> list[Kind]:
        """Make a variant, and give the kinds that it assumes. A plain one has only usual ones."""

        def allows(condition: Formula) -> bool:
            kinds = set(_kinds(condition, entry))
            return not kinds & refused and (kinds <= _USUAL or not is_plain)

        same = (x for said, x in tried if all(allows(c) == yes for c, yes in said.items()))
        if (artifact := next(same, None)) is None:
            answers: dict[Formula, bool] = {}
            artifact = compile(lambda x: answers.setdefault(x, allows(x)))
            tried.append((answers, artifact))
        return list(dict.fromkeys(k for x in artifact.plan.requires for k in _kinds(x, entry)))

    waiting: list[frozenset[Kind]] = [frozenset()]
    done: set[frozenset[Kind]] = set()
    while waiting and len(done) < MAX_COMBINATIONS:
        if (refused := waiting.pop(0)) not in done:
            done.add(refused)
            waiting += (refused | {kind} for kind in without(refused) if kind not in _USUAL)
    without(frozenset(), is_plain=True)
    for kind in (APART, ALIGNED, NARROW):
        without(frozenset([kind]))
    for refused in frozenset([APART]), frozenset([APART, ALIGNED]), _USUAL:
        without(refused, is_plain=True)

    ordered: list[tuple[frozenset[Formula], Artifact]] = []
    for _, artifact in tried:
        needs = frozenset(requirements(artifact, entry))
        if all(needs != other for other, _ in ordered):
            # It goes before any that assumes only a part of what it does.
            lesser = (n for n, (other, _) in enumerate(ordered) if other < needs)
            ordered.insert(next(lesser, len(ordered)), (needs, artifact))
    return [*large, *(artifact for _, artifact in ordered)]
