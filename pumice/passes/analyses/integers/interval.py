"""Arithmetic on closed intervals of unbounded integers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True, slots=True)
class Interval:
    low: int
    high: int

    @staticmethod
    def exactly(value: int) -> Interval:
        return Interval(value, value)

    @staticmethod
    def around(*values: int) -> Interval:
        return Interval(min(values), max(values))

    @staticmethod
    @cache
    def signed(bits: int) -> Interval:
        """Return the range of a signed integer of this width. One bit is a boolean, 0 or 1."""
        return Interval(0, 1) if bits == 1 else Interval(-(1 << bits - 1), (1 << bits - 1) - 1)

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)

    def within(self, other: Interval) -> bool:
        return other.low <= self.low and self.high <= other.high

    def hull(self, other: Interval) -> Interval:
        return Interval(min(self.low, other.low), max(self.high, other.high))

    def clip(self, low: int, high: int) -> Interval:
        """Return the part of the interval from `low` to `high`.

        If that part is empty, the code is unreachable and any answer is sound, so return `self`.
        """
        low, high = max(self.low, low), min(self.high, high)
        return Interval(low, high) if low <= high else self

    def __add__(self, other: Interval) -> Interval:
        return Interval(self.low + other.low, self.high + other.high)

    def __sub__(self, other: Interval) -> Interval:
        return Interval(self.low - other.high, self.high - other.low)

    def __mul__(self, other: Interval) -> Interval:
        a, b, c, d = self.low, self.high, other.low, other.high
        return Interval.around(a * c, a * d, b * c, b * d)

    def __floordiv__(self, other: Interval) -> Interval:
        """Return the range of the quotient as a kernel computes it: a divisor of 0 gives 0."""
        if other.low > 0 or other.high < 0:
            a, b, c, d = self.low, self.high, other.low, other.high
            return Interval.around(a // c, a // d, b // c, b // d)
        if other.low == 0:
            return Interval.around(self.low, 0, self.high)
        return Interval(-self.magnitude, self.magnitude)

    def __mod__(self, other: Interval) -> Interval:
        remainders = Interval(min(other.low + 1, 0), max(other.high - 1, 0))
        return remainders.clip(0, self.high) if self.low >= 0 and other.low >= 0 else remainders
