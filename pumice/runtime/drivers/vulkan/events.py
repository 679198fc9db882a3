"""Points in a stream's work, and the device's clock at them."""

from __future__ import annotations

import ctypes
import math
from collections import deque
from functools import partial
from typing import NamedTuple

from pumice.language.errors import DeviceError
from pumice.language.python.locks import Lock
from pumice.runtime.drivers.vulkan import binding as vk
from pumice.runtime.drivers.vulkan.batches import Counter, Stream
from pumice.runtime.drivers.vulkan.context import Context

_QUERIES_IN_A_POOL = 256


class Query(NamedTuple):
    pool: int
    number: int


class Point(NamedTuple):
    counter: Counter
    value: int


class Event:
    """Until it is recorded, it is done."""

    def __init__(self, counter: Counter, query: Query | None) -> None:
        self.point, self.query = Point(counter, 0), query

    def record(self, stream: Stream) -> None:
        if not (query := self.query):
            self.point = Point(stream.counter, stream.flush())
            return
        # The point moves with the batch, so that the query is never lent again while it is in use.
        stream.flush(
            stream.command("vkCmdResetQueryPool", *query, 1),
            stream.command("vkCmdWriteTimestamp", vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, *query),
            partial(setattr, self, "point", Point(stream.counter, stream.submitted + 1)),
        )

    def is_done(self) -> bool:
        return self.point.counter.has_reached(self.point.value)

    def wait(self, seconds: float = math.inf) -> None:
        self.point.counter.wait(self.point.value, seconds)


class Clock:
    """Lends the timestamp queries of timed events."""

    def __init__(self, context: Context) -> None:
        self._context, self._lock = context, Lock()
        self._bits = context.adapter.families[context.family].timestampValidBits
        self._pools: list[int] = []
        self._unused: list[Query] = []
        self.dropped: deque[Event] = deque()
        """The device may have yet to write their queries."""

    def query(self) -> Query | None:
        if not self._bits:
            return None
        with self._lock:
            if self.dropped and self.dropped[0].is_done():
                return self.dropped.popleft().query
            if not self._unused:
                description = vk.VkQueryPoolCreateInfo(
                    queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=_QUERIES_IN_A_POOL
                )
                api = self._context.api
                self._pools.append(pool := api.create(api.vkCreateQueryPool, description))
                self._unused += (Query(pool, number) for number in range(_QUERIES_IN_A_POOL))
            return self._unused.pop()

    def _ticks(self, event: Event) -> int:
        if event.query is None:
            raise DeviceError("this device's queue has no timestamps (timestampValidBits is 0)")
        context, ticks = self._context, ctypes.c_uint64()
        flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
        context.api.vkGetQueryPoolResults(
            context.device, *event.query, 1, 8, ctypes.byref(ticks), 8, flags
        )
        return ticks.value

    def seconds(self, earlier: Event, later: Event) -> float:
        """The clock wraps, and the events may be in either order."""
        half = 1 << max(self._bits - 1, 0)
        ticks = (self._ticks(later) - self._ticks(earlier) + half) % (2 * half) - half
        return ticks * self._context.adapter.says["timestampPeriod"] / 1e9

    def destroy(self) -> None:
        for pool in self._pools:
            self._context.api.vkDestroyQueryPool(self._context.device, pool, None)
