"""Infers the types of the variables that a loop carries, by translating its body until they settle.

    total = 0.0                 # pass 1: `total` enters as a Python float, and comes round float32
    for i in range(n):          # pass 2: it enters as float32, and comes round the same
        total += f(x[i])

Each pass over an outer loop meets its inner loops again. If they started afresh, a nest of depth d
would take 2**d passes over its innermost body. So each loop remembers what it settled on for given
inputs (`loop_memory`), and needs one pass when it meets them again: d + 1 in all. Types that were
found for other inputs are never reused, since wider inputs can give narrower results: with int8, a
Python float gives float64, and a float32 gives float32.

So the passes can still double at each level if the innermost body reads a widening variable of
every loop around it. The limit on a kernel's size bounds them.

A plain sum needs only one pass, however deep its nest, since `accumulators` predicts its type.
"""

import ast
from collections.abc import Callable, Hashable, Iterable, Sequence

from pumice.frontend.syntax.accumulators import predict_types
from pumice.frontend.syntax.frames import Frame
from pumice.frontend.syntax.loop_inputs import inputs_of
from pumice.frontend.syntax.loop_memory import LoopMemory
from pumice.frontend.values.control.loops import Layouts, Loop, layouts_in
from pumice.frontend.values.control.scope import Foreign


def write_settled(
    frame: Frame,
    node: ast.For | ast.While,
    carried: Sequence[Hashable],
    write: Callable[[Loop], None],
) -> Loop:
    """Call `write` for each pass over a loop's body, and return the last loop, not yet closed."""
    translation = frame.translation
    outer = translation.open_loop
    memory = outer.inner((frame.t.here, node)) if outer else LoopMemory()
    cells = (frame.scope.key_of(x) for x in translation.cells)
    carried = [*carried, *(x for x in cells if x in memory.carried and x not in carried)]

    def write_pass(layouts: Layouts) -> Loop:
        memory.begin_pass()
        write(loop := Loop(frame.t, frame.scope, carried, layouts))
        return loop

    inputs = inputs_of(frame, node, carried) if outer and _are_own(carried) else None
    recalled = memory.recall(inputs) if inputs else None
    translation.open_loop = memory
    if recalled is None:
        loop = _first_pass(frame, node, layouts_in(frame.t, frame.scope, carried), write_pass)
    else:
        loop = write_pass(recalled)
    while (wider := loop.widened()) != loop.head:
        loop.discard()
        loop = write_pass(wider)
    translation.open_loop, memory.carried = outer, loop.head.keys()
    if inputs and _are_own(loop.head):
        memory.remember(inputs, loop.head)
    return loop


def _are_own(keys: Iterable[Hashable]) -> bool:
    """Return whether no variable is another frame's, which the next pass would make anew."""
    return not any(isinstance(key, Foreign) for key in keys)


def _first_pass(
    frame: Frame,
    node: ast.For | ast.While,
    entering: Layouts,
    write_pass: Callable[[Layouts], Loop],
) -> Loop:
    predicted = predict_types(frame, node, entering)
    frame.updated_names.difference_update(predicted)
    loop = write_pass(entering | predicted)
    # A constant condition may have left an update out, and then its variable keeps its type.
    if unreached := predicted.keys() - frame.updated_names:
        frame.mispredicted_names.update(unreached)
        loop.discard()
        return write_pass(entering)
    return loop
