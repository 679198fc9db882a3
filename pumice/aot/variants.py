"""Which variants of a kernel to compile, when no launch is at hand to answer the passes' questions.

Each question is of some kinds. The first variant is given a yes to all. Others are refused the
kinds that a real launch may well fail, alone and together, down to one that assumes nothing. A call
runs the first variant whose requirements it meets, so the choice here decides only speed.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from pumice.language.artifact import Artifact
from pumice.language.formulas import LEAVES, Formula

MAX_COMBINATIONS = 8
"""Of kinds that depend on the shapes."""

_LARGE = 1 << 20
"""A bound this far out is there to keep indices short, and few launches pass it."""


class Kind(NamedTuple):
    name: str
    bound: int = 0
    """Bounds that differ are kinds of their own, since a pass that fails one may ask another."""


ALIGNED, APART, COVERED = Kind("aligned"), Kind("apart"), Kind("covered")
NARROW, WIDE = Kind("indices of 32 bits"), Kind("indices of 64 bits")
_USUAL = APART, ALIGNED, NARROW, COVERED, WIDE
"""What most launches meet, whatever their shapes. The last is the last to be given up."""


def is_always_met(condition: Formula, ranks: dict[str, int]) -> bool:
    """C's arrays are dense."""
    match condition.head, *condition.args:
        case "==", Formula("stride", (name, axis)), Formula("number", (1,)):
            return axis == ranks[name] - 1
        case _:
            return False


def _kinds(condition: Formula, ranks: dict[str, int]) -> Iterator[Kind]:
    heads = {x.head for x in condition.leaves()} - {"number"}
    match condition.head, *condition.args:
        case _ if is_always_met(condition, ranks):
            return
        case "and" | "or", left, right:
            yield from (*_kinds(left, ranks), *_kinds(right, ranks))
        case "apart", _, _:
            yield APART
        case "==", _, _:
            yield ALIGNED if heads == {"address"} else Kind("multiples")
        case ("<=", _, Formula("number", (n,))) | ("<=", Formula("number", (n,)), _) if (
            abs(n) >= _LARGE
        ):
            yield WIDE if abs(n) >= 1 << 32 else NARROW
        case "<=", _, Formula("number", (n,)):
            yield Kind("at most", n)
        case "<=", Formula("number"), _:
            yield Kind("signs" if heads == {"scalar"} else "at least")
        case "<=", Formula("size"), right if right.head in LEAVES:
            yield COVERED
        case _:
            yield Kind("relations")


def variants(
    compile: Callable[[Callable[[Formula], bool]], Artifact], ranks: dict[str, int]
) -> list[Artifact]:
    """`compile` takes what answers the questions, and `ranks` counts each array's axes."""
    found: dict[frozenset[Formula], Artifact] = {}
    assumed: dict[frozenset[Kind], list[Kind]] = {}

    def without(refused: frozenset[Kind], only: bool = False) -> list[Kind]:
        """Compile a variant, and give the kinds that it assumes. With `only`, all that depend on
        the shapes are refused too."""

        def answer(condition: Formula) -> bool:
            kinds = set(_kinds(condition, ranks))
            return not kinds & refused and not (only and kinds - set(_USUAL))

        artifact = compile(answer)
        requires = artifact.plan.requires
        found.setdefault(frozenset(requires), artifact)
        return list(dict.fromkeys(kind for x in requires for kind in _kinds(x, ranks)))

    waiting: list[frozenset[Kind]] = [frozenset()]
    while waiting and len(assumed) < MAX_COMBINATIONS:
        if (refused := waiting.pop(0)) not in assumed:
            assumed[refused] = without(refused)
            waiting += (refused | {kind} for kind in assumed[refused] if kind not in _USUAL)
    plain = without(frozenset(), only=True) if waiting else list(assumed.values())[-1]
    for kind in (APART, ALIGNED, NARROW):
        if kind in assumed[frozenset()]:
            without(frozenset([kind]))
    for count, kind in enumerate(_USUAL, 1):
        if kind in plain:
            plain = without(frozenset(_USUAL[:count]), only=True)
    if plain:
        without(frozenset(_USUAL), only=True)
    return list(found.values())
