"""What it costs the host to pass eight arrays as one state, beside passing them one by one."""

import time
from collections import namedtuple
from dataclasses import make_dataclass

import pumice as pm
from benchmarks.costs import compare

N, BATCH, ROUNDS = 256, 2048, 41
NAMES = list("abcdefgh")
Named, Data = namedtuple("Named", NAMES), make_dataclass("Data", NAMES)


@pm.kernel
def singly(a, b, c, d, e, f, g, h):
    i = pm.global_id()
    a[i] = b[i] + c[i] + d[i] + e[i] + f[i] + g[i] + h[i]


@pm.kernel
def by_field(s):
    singly(s.a, s.b, s.c, s.d, s.e, s.f, s.g, s.h)


@pm.kernel
def by_key(s):
    singly(**s)


class Holder:
    def __init__(self, arrays):
        self.a, self.b, self.c, self.d, self.e, self.f, self.g, self.h = arrays

    @pm.kernel
    def add(self):
        singly(self.a, self.b, self.c, self.d, self.e, self.f, self.g, self.h)


def _trial(launch, args, result):
    device = pm.device()

    def trial():
        device.synchronize()
        start = time.perf_counter()
        for _ in range(BATCH):
            launch(*args)
        return (time.perf_counter() - start) / BATCH

    result[...] = 0
    trial()
    assert result.tolist() == [28] * N
    return trial


def of_eight_arrays():
    arrays = [pm.full(N, k, pm.float32) for k in range(8)]
    a, b, c, d, e, f, g, h = arrays

    @pm.kernel
    def capturing():
        singly(a, b, c, d, e, f, g, h)

    launches = {
        "a named tuple": (by_field.over(N), [Named(*arrays)]),
        "a dataclass": (by_field.over(N), [Data(*arrays)]),
        "a dict": (by_key.over(N), [dict(zip(NAMES, arrays, strict=True))]),
        "a method's self": (Holder(arrays).add.over(N), []),
        "captured": (capturing.over(N), []),
    }
    ours = {name: _trial(*launch, a) for name, launch in launches.items()}
    peers = {"one by one": _trial(singly.over(N), arrays, a)}
    return compare("launch of a state", "µs", ROUNDS, ours, peers, dict.fromkeys(ours, 1.15))
