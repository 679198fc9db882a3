"""The memory in which kernels record their faults.

Each launch that can fault has a record to itself, so a fault is known to be that launch's, and it
cuts short no other launch's loops. A record is in host memory that kernels can write, so looking at
it takes no driver call. The two words that a launch's threads race for are on the device: a claim
on the record, and a flag that its loops poll.
"""

import ctypes
import threading
from collections import deque
from collections.abc import Callable

from pumice.language.errors import KernelError
from pumice.language.python.locks import RLock
from pumice.plan.artifact import FAULT_RECORD_LENGTH
from pumice.runtime.faults.reporters import read_fault
from pumice.runtime.memory.scratch import Scratch

_FLAG_OFFSET = 4
"""From the claim, in bytes."""

_RECORD_BYTES, _CLAIM_BYTES = 8 * FAULT_RECORD_LENGTH, 2 * _FLAG_OFFSET
_IN_A_SLAB = 1536
"""Enough for a GPU's stream that is as far behind as it may be. CUDA can wait to allocate more."""
_MADE_AT_ONCE = 64


class FaultRecord:
    __slots__ = ("_claims", "address", "claim", "flag", "is_kept", "words")

    def __init__(self, words: memoryview, address: int, claims: Scratch, claim: int) -> None:
        self.words = words
        """The first is 0 unless a fault has been recorded."""
        self.address, self.claim, self._claims = address, claim, claims
        self.flag = claim + _FLAG_OFFSET
        self.is_kept = False
        """Whether a graph uses it for every replay. Otherwise it is free after one launch."""

    def clear_claim(self) -> None:
        self._claims.clear(_CLAIM_BYTES, self.claim - self._claims.address)


class FaultRecords:
    """A device's records. One that has held no fault is used again as it is."""

    def __init__(self, allocate: Callable[[int, bool], Scratch]) -> None:
        self.free: list[FaultRecord] = []
        self.dropped: deque[FaultRecord] = deque()
        """The kept records whose graphs have gone."""
        self._slabs: list[tuple[Scratch, Scratch]] = []
        """The memory of the records and of their claims. Each slab lasts as long as the device."""
        self._allocate, self.lock = allocate, RLock()
        self._add_slab()

    def take(self) -> FaultRecord:
        while True:
            try:
                return self.free.pop()
            except IndexError:
                with self.lock:
                    self._make_more()

    def _add_slab(self) -> None:
        records = self._allocate(_IN_A_SLAB * _RECORD_BYTES, True)
        self._slabs += [(records, self._allocate(_IN_A_SLAB * _CLAIM_BYTES, False))]
        self._used = 0

    def _make_more(self) -> None:
        if self._used == _IN_A_SLAB:
            self._add_slab()
        (records, claims), first = self._slabs[-1], self._used
        self._used += _MADE_AT_ONCE
        slab = (ctypes.c_char * (_IN_A_SLAB * _RECORD_BYTES)).from_address(records.host_address)
        words = memoryview(slab).cast("B").cast("q")
        for n in range(first, self._used):
            address, claim = records.address + n * _RECORD_BYTES, claims.address + n * _CLAIM_BYTES
            own = words[n * FAULT_RECORD_LENGTH : (n + 1) * FAULT_RECORD_LENGTH]
            self.free.append(FaultRecord(own, address, claims, claim))


class OwnRecord(threading.local):
    """Each thread's record for the CPU launches that run on that thread, and on no stream."""

    def __init__(self) -> None:
        self.record = (ctypes.c_int64 * (FAULT_RECORD_LENGTH + 1))()
        claim = ctypes.addressof(self.record) + _RECORD_BYTES
        self.words = ctypes.addressof(self.record), claim, claim + _FLAG_OFFSET, 0
        """The addresses of the record, the claim and the flag. Such a launch has no log."""

    def run(self, kernel: Callable[[bytes], None], arguments: bytes) -> None:
        """Run a kernel whose arguments name this record, and raise its fault."""
        record = self.record
        try:
            kernel(arguments)
            if record[0]:
                text, message = read_fault(record[:-1])
                raise KernelError(text, message.location)
        except BaseException:
            ctypes.memset(record, 0, ctypes.sizeof(record))
            raise
