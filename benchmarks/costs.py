"""The runtime's cases measure costs, so less is better. Their contenders take turns."""

import os
import statistics
from pathlib import Path

_PER_SECOND = {"s": 1, "ms": 1e3, "µs": 1e6}


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def row(case, contender, median, unit, spread=0.0, ratio=1.0, peer="", verdict=""):
    figures = {"median": median, "unit": unit, "spread": spread, "ratio": ratio}
    return {"case": case, "contender": contender, **figures, "peer": peer, "verdict": verdict}


def verdict(value, limit, unit):
    return f"{'meets' if value <= limit else 'MISSES'} {limit:.3g}{unit}"


def compare(case, unit, rounds, ours, peers, limits):
    """A row for each contender, which is a function that gives the seconds that one trial took.

    `limits` has the most that some of ours should cost, in times the cheapest peer.
    """
    contenders = ours | peers
    trials = [[trial() for trial in contenders.values()] for _ in range(rounds)]
    times = dict(zip(contenders, zip(*trials, strict=True), strict=True))
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    peer = min(peers, key=medians.get)
    for name, median in medians.items():
        lower, _, upper = statistics.quantiles(times[name], method="inclusive")
        ratio = median / medians[peer]
        judged = verdict(ratio, limits[name], "x") if name in limits else ""
        spread = (upper - lower) / median
        yield row(case, name, median * _PER_SECOND[unit], unit, spread, ratio, peer, judged)
