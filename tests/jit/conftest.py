import pytest

from pumice.jit.call import Call
from pumice.jit.specialization import Specialization


@pytest.fixture
def long_ways(monkeypatch):
    """An item for each launch that has not taken the fast path."""
    taken, run = [], Call.run
    monkeypatch.setattr(Call, "run", lambda call: taken.append(None) or run(call))
    return taken


@pytest.fixture
def driver_calls(device, monkeypatch):
    """The names of the calls that reach the device's driver, in order."""
    calls = []

    def record(name):
        original = getattr(device.driver, name)

        def recorded(*args):
            calls.append(name)
            return original(*args)

        monkeypatch.setattr(device.driver, name, recorded)

    for name in ("load", "prepare", "copy", "download", "block_on", "synchronize"):
        record(name)
    return calls


@pytest.fixture
def compiles(device, monkeypatch, empty_cache):
    """The artifacts that have been compiled for the device, in order."""
    artifacts, original = [], Specialization.compile

    def recorded(*args):
        artifacts.append(original(*args))
        return artifacts[-1]

    monkeypatch.setattr(Specialization, "compile", recorded)
    return artifacts
