"""The classes of the `tile` dialect's operations and its type."""

from pumice.dialects.tile import (
    ArangeOp,
    DotOp,
    ItemOp,
    LoadOp,
    MapOp,
    ReduceOp,
    StoreOp,
    TileType,
    TransposeOp,
    YieldOp,
)

__all__ = [
    "ArangeOp",
    "DotOp",
    "ItemOp",
    "LoadOp",
    "MapOp",
    "ReduceOp",
    "StoreOp",
    "TileType",
    "TransposeOp",
    "YieldOp",
]
