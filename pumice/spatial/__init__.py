"""Structures that kernels search: a hash grid for neighbours, and trees for rays and distances."""

from pumice.spatial.grid import HashGrid
from pumice.spatial.primitives import BoxBVH, TriangleBVH
from pumice.spatial.tree import BVH, Hit, Nearest

__all__ = ["BVH", "BoxBVH", "HashGrid", "Hit", "Nearest", "TriangleBVH"]
