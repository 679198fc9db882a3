"""Adapters that say other things than the machine's do."""

from dataclasses import replace

from pumice.runtime.drivers.vulkan.adapters import Answers

LOCAL, MAPPED, CACHED = 1, 2 | 4, 8


def saying(adapter, **answers):
    return replace(adapter, says=Answers(adapter.says | answers))


def discrete(adapter, window_bytes=256 << 20):
    """A device with one kind of memory, made to offer the kinds of a GPU that has its own."""
    if len(adapter.memory_types) > 1:
        return adapter
    (only,) = adapter.memory_types
    kinds = [only._replace(flags=flags) for flags in (LOCAL, MAPPED, MAPPED | CACHED)]
    window = only._replace(flags=LOCAL | MAPPED, heap_bytes=window_bytes)
    return replace(adapter, memory_types=[*kinds, window])
