"""Random kernels. A seed decides one, with its launch and its data."""

from collections.abc import Sequence

from cases import Case
from forms import TOPICS
from forms.calls import forwarding_decorator
from scopes import Kernel, Scope
from statements import Statements

from pumice.language.signature import INT


def generate(seed: int, topics: Sequence[str] = tuple(TOPICS)) -> Case:
    """A kernel keeps to a few of the `topics`, or none, so that its statements interact."""
    kernel = Kernel(seed)
    chance, ids = kernel.chance, list(kernel.ids)
    count = min(len(topics), chance.choice([0, 1, 1, 2, 2, 3, 3] if len(topics) > 1 else [1]))
    kernel.topics = [TOPICS[name] for name in chance.sample(topics, count)]
    # A `return` would keep some threads from a barrier.
    has_barriers = kernel.by_blocks and chance.random() < 0.8
    scope = Scope(dict.fromkeys(ids, INT), counters=ids, is_uniform=has_barriers)
    scope.results = None if has_barriers else ()
    body = Statements(kernel, scope)
    lines = body.ids() + body.bind(body.e.load(0))
    lines += body.sequence(chance.choice([2, 4, 6, 8]))
    lines += body.observe()
    if chance.random() < 0.05:
        kernel.passing.decorators.append(forwarding_decorator(kernel))
    source = kernel.passing.module(kernel.preamble, lines)
    return Case(source, kernel.arguments, kernel.sizes, kernel.by_blocks, kernel.float_type)
