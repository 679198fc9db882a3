"""Polynomials with integer coefficients, whose variables (atoms) are identified by numbers."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from typing import TypeAlias

Monomial: TypeAlias = tuple[int, ...]
"""A product of atoms, in ascending order. The empty product is 1."""


class Polynomial:
    __slots__ = ("terms",)

    def __init__(self, terms: Iterable[tuple[Monomial, int]] = ()) -> None:
        total: dict[Monomial, int] = {}
        for monomial, factor in terms:
            total[monomial] = total.get(monomial, 0) + factor
        if 0 in total.values():
            total = {monomial: factor for monomial, factor in total.items() if factor}
        self.terms = total

    @staticmethod
    def of(value: Polynomial | int) -> Polynomial:
        return Polynomial([((), value)]) if isinstance(value, int) else value

    @staticmethod
    def atom(number: int) -> Polynomial:
        return Polynomial([((number,), 1)])

    @property
    def constant(self) -> int:
        return self.terms.get((), 0)

    @property
    def atoms(self) -> set[int]:
        return {atom for monomial in self.terms for atom in monomial}

    @property
    def leading(self) -> tuple[Monomial, int]:
        """The term of the highest degree. The polynomial must not be 0."""
        return max(self.terms.items(), key=lambda term: (len(term[0]), term[0][::-1]))

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return Polynomial([*self.terms.items(), *Polynomial.of(other).terms.items()])

    def __neg__(self) -> Polynomial:
        return Polynomial((monomial, -factor) for monomial, factor in self.terms.items())

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        return Polynomial(
            (tuple(sorted(left + right)), a * b)
            for left, a in self.terms.items()
            for right, b in Polynomial.of(other).terms.items()
        )

    def split(self, atom: int) -> tuple[Polynomial, Polynomial] | None:
        """Return `(a, b)` with `self == a * atom + b`, or `None` if `self` is not linear in it."""
        if any(monomial.count(atom) > 1 for monomial in self.terms):
            return None
        terms = self.terms.items()
        slope = ((tuple(x for x in m if x != atom), factor) for m, factor in terms if atom in m)
        return Polynomial(slope), Polynomial(term for term in terms if atom not in term[0])

    def substitute(self, atom: int, value: Polynomial) -> Polynomial:
        total = Polynomial()
        for monomial, factor in self.terms.items():
            term = Polynomial([(tuple(x for x in monomial if x != atom), factor)])
            for _ in range(monomial.count(atom)):
                term *= value
            total += term
        return total

    def divide(self, divisor: Polynomial) -> tuple[Polynomial, Polynomial]:
        """Return `(q, r)` with `self == q * divisor + r`.

        The divisor's leading term divides no term of `r`.
        """
        quotient, remainder, rest = Polynomial(), Polynomial(), self
        if not divisor.terms:
            return quotient, self
        atoms, scale = divisor.leading
        while rest.terms:
            monomial, factor = rest.leading
            if factor % scale == 0 and Counter(atoms) <= Counter(monomial):
                others = tuple(sorted((Counter(monomial) - Counter(atoms)).elements()))
                term = Polynomial([(others, factor // scale)])
                quotient, rest = quotient + term, rest - term * divisor
            else:
                term = Polynomial([(monomial, factor)])
                remainder, rest = remainder + term, rest - term
        return quotient, remainder

    def reduced(self) -> Polynomial:
        """Divide out the variable terms' common factor, keeping the solutions of `self >= 0`."""
        common = math.gcd(*(factor for monomial, factor in self.terms.items() if monomial)) or 1
        return Polynomial((monomial, factor // common) for monomial, factor in self.terms.items())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))
