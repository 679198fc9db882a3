"""Times contenders in turn, so that drift touches all alike."""

import statistics
import time
from functools import partial

ROUNDS = 5


def medians(timers):
    """For each name, the median of what its timer returns: the seconds of one launch."""
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(x[name] for x in rounds) for name in timers}


def seconds_each(launch, count, wait=lambda: None):
    """By the host's clock, over `count` launches. `wait` waits for the device."""
    wait()
    start = time.perf_counter()
    for _ in range(count):
        launch()
    wait()
    return (time.perf_counter() - start) / count


def batch_timer(launch, batch_seconds, pause_seconds, wait=lambda: None):
    """A timer of batches, each after a pause. `launch` must have run once already."""

    def seconds(count):
        time.sleep(pause_seconds)
        launch()  # A device takes a while to turn from one contender's work to another's.
        return seconds_each(launch, count, wait)

    return partial(seconds, max(1, round(batch_seconds / seconds(1))))
