"""What the analyses claim of random kernels is true of every work item, run one by one.

`PUMICE_TEST_SEEDS=5000` tries more kernels.
"""

import itertools
import math
import os
from collections import Counter, defaultdict

from xdsl.ir import Operation

import pumice as pm
from pumice.dialects import kernel
from pumice.dialects.types import is_integer
from pumice.passes.analyses.integers.bounds import Bounds
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.rewriting import find
from tests.passes.brute_force import Programs, compile_until, define, run

SEEDS = range(int(os.environ.get("PUMICE_TEST_SEEDS", "25")))
EXTREMES = [2**31 - 1, -(2**31), 2**32, 2**62, 2**63 - 1, -(2**63)]


def cases(folder, statement, kernels_per_seed=1):
    """Kernels around `statement(programs, names)`, each with two launches and a description."""
    for seed in range(len(SEEDS) * kernels_per_seed):
        programs = Programs(seed)
        depth = programs.random.choice([0, 1, 1, 2, 2, 3])
        body = programs.block(["i", "i", "j"], lambda x, own=programs: statement(own, x), depth)
        definition = define(body, folder / f"kernel_{seed}.py")
        for launch in programs.launch(), programs.launch(EXTREMES):
            yield programs, definition, launch, "\n".join([f"seed {seed}, {launch}", *body])


def any_access(programs, names):
    x, y, z = (programs.expression(names, depth) for depth in (2, 1, 1))
    forms = [f"a[{x}]", f"b[{x}, {y}]", f"a[i + {y} : {x} + j][{z}]", f"a[j + {y} :: -2][{z}]"]
    return f"{programs.random.choice(forms)} = 1"


def test_intervals_polynomials_and_proofs_hold(tmp_path):
    tally = Counter()
    for programs, definition, launch, case in cases(tmp_path, any_access):
        function = compile_until("remove-checks", definition, launch)
        bounds = Bounds(Ranges(function))
        claims = {op: proven_goals(programs, bounds, launch, op) for op in stores_of(function)}

        def visit(item, op, values, bounds=bounds, launch=launch, claims=claims, case=case):
            for x in filter(lambda x: is_integer(x.type), op.operands if not op.regions else ()):
                known = bounds.ranges.at(op, x)
                assert known.low <= values[x] <= known.high, case
                assert value_of(bounds.expressions.of(x), bounds, launch, values) == values[x], case
            for goal in claims.get(op, ()):
                tally["proofs"] += 1
                assert value_of(goal, bounds, launch, values) >= 0, case

        run(function, launch, visit)
    assert tally["proofs"] > 50 * len(SEEDS)


def stores_of(function):
    return find(function, kernel.StoreOp)


def proven_goals(programs, bounds, launch, store):
    """Of some random goals about the integers in reach of a store, those that are proven."""
    reach, op = [], store
    while isinstance(op, Operation) and op.parent and op is not bounds.ranges.function:
        earlier = itertools.takewhile(lambda x, op=op: x is not op, op.parent.ops)
        reach += [*op.parent.args, *(result for x in earlier for result in x.results)]
        op = op.parent_op()
    known = [bounds.expressions.of(x) for x in reach if is_integer(x.type)]
    choice, proven = programs.random.choice, []
    for _ in range(12):
        index = bounds.expressions.of(choice([*store.indices, *store.indices]))
        goal = (choice([index, choice(known)]) - choice(known)) * choice([1, -1])
        goal += choice([-1, 0, 0, 1])
        condition = bounds.condition(store, goal)
        if condition if isinstance(condition, bool) else launch.value_of(condition):
            proven.append(goal)
    return proven


def value_of(polynomial, bounds, launch, values):
    def atom(number):
        if number < 0:
            return launch.value_of(bounds.expressions.formulas[number])
        return values[bounds.expressions.values[number]]

    return sum(factor * math.prod(map(atom, term)) for term, factor in polynomial.terms.items())


def test_a_check_is_removed_only_where_it_cannot_fail(tmp_path):
    tally = Counter()
    for _, definition, launch, case in cases(tmp_path, any_access):

        def visit(item, op, values, launch=launch, case=case):
            if isinstance(op, kernel.IndexedAccess):
                for axis in op.safe_axes:
                    tally["unchecked"] += 1
                    assert 0 <= values[op.indices[axis]] < launch.length, case

        run(compile_until("bound-loops", definition, launch), launch, visit)
    assert tally["unchecked"] > len(SEEDS)


def nearly_own_element(programs, names):
    """An element that belongs to one work item, or would but for a small mistake."""
    choice, k = programs.random.choice, names[-1]
    width = choice(["n", "m", "2", "3", "4", "pm.global_size(1)", "pm.global_size(1)"])
    low = choice(["j", "j", k, f"{k} % {width}", f"j + {k}", f"{width} - 1 - j", "j + 1", "0"])
    high = choice(["i", "i", "i", k, "(n - i)", "(i + 1)", programs.expression(names, 1)])
    flat = f"{high} * {width} + {low}"
    forms = [f"a[{flat}]", f"a[({flat}) * 2 + {programs.term(names)}]", f"b[{high}, {low}]"]
    forms += [f"b[({flat}) // {width}, ({flat}) % {choice([width, 'n'])}]", f"b[j, {high}]"]
    forms += [f"a[{high} * {width} + i - i :][{low}]", f"a[{programs.expression(names)}]"]
    other = choice([width, "n", "m", "2"])
    area = choice([f"({width} * {other})", f"({width} * {other})", "(n * m)", "4"])
    forms += [f"a[({flat}) * {other} + {k}]", f"a[int(pm.int8({high}) * pm.int8(64)) + {low}]"]
    forms += [f"b[({flat}) >> {choice('12')}, ({flat}) & {choice('1237')}]"]
    forms += [f"b[i // {area} * 8 + i // {width} % {other} + 32 * j, i % {width}]"]
    forms += [f"b[i // {area} * {width} + i % {width}, i % {area} // {width} * 4 + j]"]
    return choice(forms)


def is_contended(function, launch, counts):
    """Whether two work items store to one element, among the stores for which `counts` holds."""
    writers = defaultdict(set)

    def visit(item, op, values):
        if isinstance(op, kernel.StoreOp):
            indices = [values[x] for x in op.indices]
            if counts(indices):
                writers[op.array, *indices].add(item)

    run(function, launch, visit)
    return any(len(items) > 1 for items in writers.values())


def test_an_update_stays_plain_only_where_no_items_meet(tmp_path):
    tally = Counter()
    for _, definition, launch, case in cases(
        tmp_path, lambda *given: f"{nearly_own_element(*given)} += 1", kernels_per_seed=4
    ):
        function = compile_until("remove-checks", definition, launch)
        inside = range(launch.length).__contains__
        assert not is_contended(function, launch, lambda x, f=inside: all(map(f, x))), case
        if math.prod(launch.size) > 1:
            tally["plain"] += bool(stores_of(function))
            tally["atomic"] += bool(find(function, kernel.AtomicOp))
    assert min(tally["plain"], tally["atomic"]) > len(SEEDS) / 5


def test_an_update_is_refused_only_where_items_do_meet(tmp_path):
    def update(programs, names):
        elements = nearly_own_element(programs, names), f"a[{programs.expression(names, 1)}]"
        return f"{programs.random.choice(elements)} *= 3"

    refusals = 0
    for _, definition, launch, case in cases(tmp_path, update, kernels_per_seed=4):
        try:
            compile_until("fuse-dots", definition, launch)
        except pm.CompileError as error:
            assert {x.code for x in error.diagnostics} == {"racing-update"}, case
            function = compile_until("remove-checks", definition, launch, ["refuse-races"])
            assert is_contended(function, launch, lambda _: True), case
            refusals += 1
    assert refusals > len(SEEDS) / 10
