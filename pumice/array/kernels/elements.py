"""How a work item finds its elements."""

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


def element_at(x: Any, place: int) -> Any:
    """Read the element that comes at `place` in row-major order."""
    return x[unflatten(place, x.shape)]


def element(operand: Any, axes: Any, index: tuple[int, ...]) -> Any:
    """Read an operand at `index`.

    The operand has only the `axes` along which it varies, so that the compiler sees what is
    broadcast. For a number, `axes` is `None`.
    """
    return operand if axes is None else operand[tuple(index[axis] for axis in axes)]
