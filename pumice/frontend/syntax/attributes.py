"""Reads an attribute of any value in a kernel, such as `a.shape`, `v.T` or `grid.dt`."""

from pumice.frontend.builtins import members
from pumice.frontend.stages.textures import Image
from pumice.frontend.syntax import references
from pumice.frontend.values import objects
from pumice.frontend.values.compound.aggregates import Record
from pumice.frontend.values.compound.arrays import ArrayValue, as_array
from pumice.frontend.values.compound.launch_axes import read_axis
from pumice.frontend.values.compound.tiles import TILE_ATTRIBUTES, Tile
from pumice.frontend.values.kinds import RunTime, Traced
from pumice.frontend.values.scalars.value import describe
from pumice.frontend.values.trace import Trace
from pumice.language import names, remedies
from pumice.language.python.classes import MISSING


def attribute(t: Trace, owner: Traced, name: str) -> Traced:
    """Return `owner.name`, unless that is a field or a component, which is a place."""
    if isinstance(owner, names.Axes) and name in ("x", "y", "z"):
        return read_axis(t, owner.name, name)
    if names.is_warp(owner) and name == "size":
        return t.warp_size
    if isinstance(owner, ArrayValue | names.Constant) and name in references.ARRAY_ATTRIBUTES:
        return getattr(as_array(t, owner), name)
    if isinstance(owner, Tile) and name in (*TILE_ATTRIBUTES, "astype"):
        return getattr(owner, name)
    if isinstance(owner, Image) and name == "shape":
        return owner.shape
    if isinstance(owner, Record) and objects.has_member(t, owner, name):
        return objects.attribute(t, owner, name)
    if (found := members.member(t, owner, name)) is not MISSING:
        return found
    if isinstance(owner, RunTime):
        message = f"{describe(owner)} has no attribute `{name}` in a kernel"
        help = remedies.instead_of(name, isinstance(owner, Tile))
        raise t.error("attribute", message, help)
    return objects.attribute(t, owner, name)
