"""A texture inside a stage."""

from collections.abc import Callable, Hashable
from typing import Any

from xdsl.dialects.builtin import IntegerAttr, f32, i32, i64

from pumice.dialects import graphics
from pumice.frontend.stages import ports
from pumice.frontend.values.compound.aggregates import Vector
from pumice.frontend.values.kinds import Resource, Traced
from pumice.frontend.values.scalars.value import Value, describe
from pumice.frontend.values.trace import Trace
from pumice.language import graphics as names
from pumice.language.dtypes import FLOAT32
from pumice.language.signature import INT, Scalar
from pumice.language.stages import DRAWING, TRACING, Binding


class Image(Resource):
    DESCRIPTION = "a texture"

    def __init__(self, t: Trace, binding: Binding) -> None:
        assert binding.texel is not None
        self._t, self.texel, self.has_mipmaps = t, binding.texel, binding.has_mipmaps
        self.slot = IntegerAttr(binding.slot, i32)
        self.word = f32 if self.texel.dtype == FLOAT32 else i32

    @property
    def shape(self) -> tuple[Any, ...]:
        t = self._t
        op = t.insert(graphics.ImageShapeOp, (), [i32, i32], slot=self.slot, texel=self.word)
        return *(Value(t, t.resize(x, i64), INT) for x in op.results), *self.texel.shape


def _sample(t: Trace, image: Traced, uv: Traced, level: Traced = None) -> Traced:
    stage = ports.require_stage(t, "sample", *DRAWING, *TRACING)
    if not isinstance(image, Image):
        help = "pass a `graphics.Texture` or a `graphics.Sampler` as an argument"
        raise t.error("type", f"`sample` takes a texture, not {describe(image)}", help, True)
    operands = ports.floats(t, uv, "`uv`", 2)
    if level is not None or not (image.has_mipmaps and stage.kind == "fragment"):
        operands += ports.floats(t, 0 if level is None else level, "`level`", 1)
    op = t.insert(graphics.SampleOp, operands, [image.word] * 4, slot=image.slot)
    channels = [Value(t, x, Scalar(image.texel.dtype)) for x in op.results]
    return Vector(t, channels[: image.texel.shape[0]]) if image.texel.shape else channels[0]


HANDLERS: dict[Hashable, Callable[..., Any]] = {names.sample: _sample}
