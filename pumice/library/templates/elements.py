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


def element(operand: Any, axes: Any, index: tuple[int, ...]) -> Any:
    """Read an operand at `index`.

    The operand has only the `axes` along which it varies, so that the compiler sees what is
    broadcast. For a number, `axes` is `None`.
    """
    return operand if axes is None else operand[tuple(index[axis] for axis in axes)]


def each(arguments: Any, function: Any, axes: Any) -> None:
    """Apply `function` to this work item's elements, and store the value in every output.

    `arguments` holds the outputs, and then one operand for each entry of `axes`.
    """
    outputs, index = arguments[: -len(axes)], work_item(arguments[0].ndim)
    operands = arguments[-len(axes) :]
    value = function(*tuple(element(x, own, index) for x, own in zip(operands, axes, strict=True)))
    for out in outputs:
        out[index] = value
