"""The `staging` dialect: how tiles get from one place in a block to another. It is private."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import IntAttr
from xdsl.ir import Dialect, SSAValue
from xdsl.irdl import irdl_op_definition, prop_def

from pumice.dialects.tile import TileOp

WORKERS = "staging.workers"
"""On a kernel: how many of its threads hold the tiles. Any others only send."""
AT = "at"
"""On an operation that needs shared memory: where that begins, in bytes."""
BYTES = "staging.bytes"
"""On a kernel: the bytes of shared memory that its tile operations need in all."""


@irdl_op_definition
class PutOp(TileOp):
    """A copy in shared memory of a tile that is in registers. A narrow float may become f32."""

    name = "staging.put"


@irdl_op_definition
class TakeOp(TileOp):
    """A copy in registers of a tile that is in shared memory."""

    name = "staging.take"


@irdl_op_definition
class TradeOp(TileOp):
    """A copy in another spread, for which the lanes of each warp trade words with each other."""

    name = "staging.trade"


@irdl_op_definition
class RingOp(TileOp):
    """Room for `depth` tiles, which are received in the order that they are sent."""

    name = "staging.ring"
    depth = prop_def(IntAttr)


@irdl_op_definition
class SendOp(TileOp):
    """Waits for room in a ring, and starts to copy a tile there from a global array at an index.

    Its neighbours in shared memory lie along the array's axis `along`, and the lines of those along
    `across`. What is past an edge is 0.
    """

    name = "staging.send"
    along = prop_def(IntAttr)
    across = prop_def(IntAttr)

    @property
    def array(self) -> SSAValue:
        return self.operands[1]

    @property
    def indices(self) -> Sequence[SSAValue]:
        return self.operands[2:]


@irdl_op_definition
class ReceiveOp(TileOp):
    """Waits for a ring's next tile."""

    name = "staging.receive"


@irdl_op_definition
class ReleaseOp(TileOp):
    """Gives the room of a received tile back to its ring."""

    name = "staging.release"


Staging = Dialect("staging", [PutOp, TakeOp, TradeOp, RingOp, SendOp, ReceiveOp, ReleaseOp])
