"""Tiles: small matrices that a whole block works on, in a kernel that is launched by `tiles`."""

from pumice.language.tiles import (
    arange,
    dot,
    full,
    load,
    map,
    max,
    min,
    reduce,
    store,
    sum,
    where,
    zeros,
)

__all__ = [
    "arange",
    "dot",
    "full",
    "load",
    "map",
    "max",
    "min",
    "reduce",
    "store",
    "sum",
    "where",
    "zeros",
]
