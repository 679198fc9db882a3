"""Finds the faults that launches have recorded, and follows each through the journal's later work.

Everything here is used with the tracker's lock held.
"""

from pumice.runtime.faults.records import FaultRecord
from pumice.runtime.faults.reporters import read_fault
from pumice.runtime.ordering.journal import Fault, Journal


def fault_in(record: FaultRecord) -> Fault:
    return Fault(*read_fault(record.words.tolist()))


def review_journal(journal: Journal) -> list[FaultRecord]:
    """Trace each new fault, and drop the complete entries. Return those entries' records."""
    entries, running, finished, can_fault = journal.entries, [], [], False
    for position, entry in enumerate(entries):  # Fields go by index: this runs for every launch.
        is_running = entry[1] > entry[0].completed  # asked first, so a complete record is final
        if record := entry[2]:
            if record.words[0] and entry[3]:
                journal.trace(position, fault_in(record))
                entry = entries[position]
            if not is_running:
                finished.append(record)
                continue
            can_fault = True
        if is_running:
            running.append(entry)
    entries[:] = running if can_fault else ()
    return finished
