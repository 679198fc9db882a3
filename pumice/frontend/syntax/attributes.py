"""Reads an attribute of any value in a kernel, such as `a.shape`, `v.T` or `grid.dt`."""

from types import MethodType

from pumice.frontend.builtins import constructors, library
from pumice.frontend.stages.textures import Image
from pumice.frontend.syntax import references
from pumice.frontend.values import objects
from pumice.frontend.values.compound.aggregates import METHODS, Aggregate, Record, Vector
from pumice.frontend.values.compound.arrays import ArrayValue, as_array
from pumice.frontend.values.compound.tiles import TILE_ATTRIBUTES, Tile
from pumice.frontend.values.kinds import RunTime, Traced
from pumice.frontend.values.scalars.value import Value, describe
from pumice.frontend.values.trace import Trace
from pumice.language import names, remedies


def attribute(t: Trace, owner: Traced, name: str) -> Traced:
    """Return `owner.name`, unless that is a field or a component, which is a place."""
    if isinstance(owner, names.Axes) and name in ("x", "y", "z"):
        return library.read_axis(t, owner.name, name)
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
    if isinstance(owner, Value | Aggregate):
        if name in ("dtype", *(("shape", "T") if isinstance(owner, Vector) else ())):
            return getattr(owner, name)
        if name in ("real", "imag") and isinstance(owner, Value):
            return constructors.part(t, owner, name)
        if name in METHODS:
            return MethodType(METHODS[name], owner)
    if isinstance(owner, RunTime):
        message = f"{describe(owner)} has no attribute `{name}` in a kernel"
        help = remedies.instead_of(name, isinstance(owner, Tile))
        raise t.error("attribute", message, help)
    return objects.attribute(t, owner, name)
