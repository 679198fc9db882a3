"""Judges seeds in processes of their own, so that a crash or a hang can be put down to one."""

import multiprocessing
import time
from multiprocessing.connection import wait

import pumice as pm

PATIENCE = 180
"""The seconds after which a kernel is taken to hang."""


def serve(connection, judge, device):
    with pm.device(device):
        while True:
            connection.send(judge(connection.recv()))


class Worker:
    """A process that takes one seed at a time."""

    def __init__(self, judge, device):
        context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, judge, device), daemon=True)
        self.process.start()
        theirs.close()

    def begin(self, seed):
        self.seed, self.deadline = seed, time.monotonic() + PATIENCE
        self.connection.send(seed)

    def verdict(self, on_failure):
        """Return the verdict on its seed, or None so far."""
        if self.connection.poll():
            try:
                return self.connection.recv()
            except (EOFError, ConnectionError):
                self.process.join(5)
                problem = f"the worker died, with the exit code {self.process.exitcode}"
        elif time.monotonic() > self.deadline:
            problem = f"the worker gave no answer in {PATIENCE} seconds"
        else:
            return None
        self.stop()
        return on_failure(self.seed, problem)

    def stop(self):
        self.process.kill()
        self.process.join()


def verdicts(judge, on_failure, seeds, device, jobs):
    """Yield each seed with `judge(seed)`, or `on_failure(seed, problem)`, as they come in."""
    seeds, busy = iter(seeds), []

    def employ(worker=None):
        if (seed := next(seeds, None)) is not None:
            busy.append(worker if worker and worker.process.is_alive() else Worker(judge, device))
            busy[-1].begin(seed)
        elif worker:
            worker.stop()

    for _ in range(jobs):
        employ()
    while busy:
        wait([worker.connection for worker in busy], timeout=1)
        for worker in busy.copy():
            if verdict := worker.verdict(on_failure):
                yield worker.seed, verdict
                busy.remove(worker)
                employ(worker)
