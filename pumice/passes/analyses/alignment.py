"""Finds when an access to global memory is aligned for a vector of several elements."""

import math

from pumice.dialects import low
from pumice.dialects.function import FuncOp
from pumice.passes.analyses.integers.expressions import Expressions
from pumice.passes.analyses.integers.polynomial import Polynomial
from pumice.plan.formulas import Formula, chain, leaf


def alignment_condition(
    function: FuncOp,
    access: low.FlatAccess,
    offset: Polynomial,
    expressions: Expressions,
    width: int,
) -> Formula | None:
    """Return the launch condition under which `offset` is aligned for `width` elements.

    Return `None` if no launch can promise that alignment.
    """
    name = function.name_of(access.array)
    needs = [leaf("address", name).multiple_of(width * access.dtype.itemsize)]
    terms = {
        monomial: factor % width for monomial, factor in offset.terms.items() if factor % width
    }
    if () in terms:
        # A constant that is out of step can be made up for only by values of the launch.
        fixed = Polynomial(term for term in terms.items() if max(term[0], default=-1) < 0)
        if not any(expressions.formulas[atom].head != "stride" for atom in fixed.atoms):
            return None
        needs.append(expressions.to_formula(fixed).multiple_of(width))
        terms = {
            monomial: factor for monomial, factor in terms.items() if monomial not in fixed.terms
        }
    for monomial, factor in terms.items():
        known = Polynomial([(tuple(atom for atom in monomial if atom < 0), 1)])
        if not known.atoms:
            return None
        needs.append(expressions.to_formula(known).multiple_of(width // math.gcd(factor, width)))
    return chain("and", sorted(set(needs), key=str))
