"""How a function becomes one stage of drawing or of tracing rays."""

from collections.abc import Callable, Hashable
from typing import Any

from xdsl.dialects.builtin import StringAttr

from pumice.dialects import graphics
from pumice.frontend.stages import drawing, textures, tracing
from pumice.frontend.values.trace import Trace
from pumice.language.stages import DRAWING, Binding, Stage

HANDLERS: dict[Hashable, Callable[..., Any]] = {
    **drawing.HANDLERS,
    **textures.HANDLERS,
    **tracing.HANDLERS,
}


def begin(t: Trace, stage: Stage) -> Any:
    """Set what each `return` of the stage does, and return the value that the stage is handed."""
    t.function.attributes[graphics.STAGE] = StringAttr(stage.kind)
    return (drawing if stage.kind in DRAWING else tracing).begin(t, stage)


def bound(t: Trace, binding: Binding) -> Any:
    """Return the texture or the scene that a binding stands for."""
    return textures.Image(t, binding) if binding.texel else tracing.Scene(binding.slot)
