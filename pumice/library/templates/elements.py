"""The template for elementwise operations, and how a work item finds its elements."""

from typing import Any

from pumice.language.names import global_id


def work_item(ndim: int, first: int = 0) -> tuple[int, ...]:
    return tuple(global_id(first + axis) for axis in (*range(ndim),))


def unflatten(number: int, shape: Any) -> tuple[int, ...]:
    index = ()
    for length in shape[:0:-1]:
        number, last = divmod(number, length)
        index = (last, *index)
    return (number, *index) if shape else ()
