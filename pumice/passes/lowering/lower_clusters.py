"""Work out a block's place in its cluster, and keep the blocks of a cluster alive together.

    cluster.rank()    ->    block_idx.x % 2        (in clusters of 2)

Shared memory exists only while its block runs, so a kernel that reaches into other blocks begins
and ends with a cluster barrier. Without clusters, each block is a cluster of its own.

Needs: the form of the launch. Leaves: `cluster_barrier` and `cluster_array` only in real clusters.
"""

import math

from xdsl.context import Context
from xdsl.dialects.builtin import i64

from pumice.dialects import collectives, kernel
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import erase, find, replace


class LowerClusters(KernelPass):
    name = "lower-clusters"

    def run(self, context: Context, function: FuncOp) -> None:
        shape, block = function.form.cluster or (1, 1, 1), function.body.block
        for op in find(function, collectives.ClusterSizeOp):
            replace(op, Writer.before(op).constant(math.prod(shape), i64))
        for op in find(function, collectives.ClusterRankOp):
            w = Writer.before(op)
            rank = w.constant(0, i64)
            for axis in (axis for axis in range(3) if shape[axis] > 1):
                place = w.apply(kernel.ModOp, w.index(kernel.BlockIdxOp, axis), shape[axis])
                rank = w.add(rank, w.multiply(place, math.prod(shape[:axis])))
            replace(op, rank)
        if function.cluster is None:
            for op in find(function, collectives.ClusterArrayOp):
                replace(op, op.array)
            for op in find(function, collectives.ClusterBarrierOp):
                Writer.before(op).insert(collectives.BarrierOp)
                erase(op)
        elif find(function, collectives.ClusterArrayOp):
            Writer.at_start(block, function.location).insert(collectives.ClusterBarrierOp)
            Writer(block, function.location).insert(collectives.ClusterBarrierOp)
