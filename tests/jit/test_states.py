"""Dataclasses and dicts are passed part by part, as tuples are."""

import dataclasses
import pickle
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pytest

import pumice as pm
from pumice import ir
from tests.devices import WITH_DEBUG


@dataclass
class Line:
    values: pm.Array
    slope: float
    name: str = "line"
    log: list = field(default_factory=list)

    def __post_init__(self):
        self.half = self.slope / 2

    def index(self, i):  # a tuple has a method of this name
        return self.values[i] * self.slope

    @property
    def last(self):
        return self.values[len(self.values) - 1]


@dataclass(frozen=True, slots=True)
class Hit:
    distance: float
    which: int = -1

    def __add__(self, other):
        return Hit(self.distance + other.distance, max(self.which, other.which))

    def __rmul__(self, scale):
        return dataclasses.replace(self, distance=scale * self.distance)


class Span(NamedTuple):
    low: float
    high: float


@pm.kernel
def evaluate(out, state):
    i, line = pm.global_id(), state["lines"][0]
    out[i] = line.index(i) + line.half + line.last + state.get("shift", 0) + state.get("none", 100)


def expected(values, slope, shift):
    return (values * slope + slope / 2 + values[-1] + shift + 100).tolist()


@WITH_DEBUG
def test_a_nested_state_gives_what_python_does(device):
    out, values = pm.zeros(3, pm.float64), np.array([1.0, 2.0, 4.0])
    for slope, shift in ((2, 1), (0.5, 3)):
        line = Line(pm.asarray(values), slope, log=[None] * 1000)
        evaluate.over(3)(out, {"lines": (line,), "shift": shift})
        assert out.tolist() == expected(values, slope, shift)


def test_a_changed_number_or_array_compiles_nothing_and_takes_the_fast_path(monkeypatch):
    with pm.device("cpu"):
        out, line = pm.zeros(3, pm.float64), Line(pm.array.ones(3, dtype=pm.float64), 1.5)
        state = {"lines": (line,), "shift": 1}
        evaluate.over(3)(out, state)
        monkeypatch.setattr("pumice.jit.launcher.Call", None)
        line.values, line.slope, line.half, state["shift"] = (
            pm.full(3, 2.0, pm.float64),
            4.0,
            2.0,
            7,
        )
        evaluate.over(3)(out, state)
    assert out.tolist() == expected(np.full(3, 2.0), 4, 7)


def test_a_dict_with_other_keys_or_another_order_is_not_mistaken():
    @pm.kernel
    def digits(out, state):
        for key, value in state.items():
            out[0] = out[0] * 10 + (value if key != "skip" else 0)
        out[1] = len(state) + 10 * ("a" in state) + 100 * sum(state[key] for key in state)

    for state, result in [
        ({"a": 1, "b": 2}, [12, 312]),
        ({"b": 2, "a": 1}, [21, 312]),
        ({"skip": 2, "two words": 1}, [1, 302]),
    ]:
        for name in ("cpu", "debug"):
            digits.over(1)(out := pm.zeros(2, pm.int64, device=name), state)
            assert out.tolist() == result


@WITH_DEBUG
def test_states_are_made_changed_and_merged_in_a_kernel(device):
    def nearest(out, x, start, span):
        best = start
        for k in range(len(x)):
            if x[k] < best.distance:
                best = Hit(x[k], which=k)
        total = x[0] * (best + Hit(1.0))
        wide = span._replace(high=span.high + total.distance)
        out[0], out[1], out[2] = total.which, wide.high, wide._asdict()["low"]
        out[3] = (best == start) + 2 * isinstance(best, Hit) + 4 * isinstance(best, tuple)

    x, ours, pythons = np.array([3.0, 1.0, 2.0]), np.zeros(4), np.zeros(4)
    pm.kernel(nearest).over(1)(ours, x, Hit(9.0), Span(5.0, 6.0))
    nearest(pythons, x, Hit(9.0), Span(5.0, 6.0))
    assert ours.tolist() == pythons.tolist() == [1, 12, 5, 2]


def test_fields_ask_what_their_annotations_do():
    @dataclass
    class Filter:
        taps: pm.In[pm.float32]
        width: pm.Const[int]
        gain: pm.float32

    @pm.kernel
    def apply(out, f):
        out[0] = len(pm.local(f.width, pm.int8)) + f.gain * f.taps[0]

    @pm.kernel
    def spoil(f):
        f.taps[0] = 0

    out, taps = np.zeros(1), np.ones(1, np.float32)
    apply.over(1)(out, Filter(taps, 3, 0.1))
    assert out[0] == 3 + np.float32(0.1)
    with pytest.raises(pm.LaunchError, match=r"`f.taps` must be an array of float32"):
        apply.over(1)(out, Filter(out, 3, 0.1))
    with pytest.raises(pm.CompileError, match="read-only-write"):
        spoil.over(1)(Filter(taps, 3, 0.1))


def test_each_array_of_a_state_is_tracked_by_itself():
    @pm.kernel
    def copy(state):
        state["to"][0] = state["from"][0]

    frozen = np.ones(1)
    frozen.flags.writeable = False
    copy.over(1)({"to": (out := np.zeros(1)), "from": frozen})
    assert out[0] == 1
    with pytest.raises(pm.LaunchError, match=r"`state.to` is a read-only array"):
        copy.over(1)({"to": frozen, "from": out})


def test_a_state_in_a_tuned_and_pickled_kernel():
    def launcher(out, unused):
        return evaluate.over(len(out))

    out, values = np.zeros(3), np.array([1.0, 2.0, 4.0])
    state = pickle.loads(pickle.dumps({"lines": (Line(values, 2.0),)}))
    pm.autotune(pickle.loads(pickle.dumps(evaluate)), {"unused": [1, 2]}, launcher)(out, state)
    assert out.tolist() == expected(values, 2, 0)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda s: s["line"].slop, "this `Line` has no attribute `slop`"),
        (lambda s: s["lime"], "no key 'lime': it has 'line'"),
        (lambda s: s[0], "key must be a string"),
        (lambda s: s.line, "no attribute `line`"),
        (lambda s: s["line"][0], "no method `__getitem__`"),
        (lambda s: s["line"] + s["line"], "no method `__add__`"),
        (lambda s: sum(s["line"]), "a `Line` is not a sequence"),
        (lambda s: Line(s["line"].values, 1.0), "cannot run `Line.__post_init__`"),
    ],
)
def test_a_state_is_no_tuple(use, message):
    @pm.kernel
    def store(out, state):
        out[0] = use(state)

    with pytest.raises(pm.CompileError, match=message):
        store.over(1)(np.zeros(1), {"line": Line(np.zeros(1), 1.0)})


def test_a_state_that_holds_itself_is_refused():
    state = {}
    state["lines"] = state
    with pytest.raises(pm.LaunchError, match="holds itself"):
        evaluate.over(1)(np.zeros(1), state)


def test_the_builder_takes_a_state(device):
    b = ir.KernelBuilder("shifted")
    s = b.state("s", {"out": pm.ArraySpec(pm.float32), "hit": Hit(0.5), "span": Span(0.5, 0.5)})
    s["out"][b.global_id()] = s["hit"].distance * s["hit"].which + s["span"].high
    shifted, out = pickle.loads(pickle.dumps(b.build())), pm.zeros(2, pm.float32)
    shifted.over(2)({"out": out, "hit": Hit(3, 2), "span": Span(0, 1)})
    assert out.tolist() == [7, 7]
    with pytest.raises(pm.LaunchError, match=r"`s` must hold \['s.out', 's.hit', 's.span'\]"):
        shifted.over(2)({"hit": Hit(3, 2), "out": out})
    with pytest.raises(pm.LaunchError, match=r"`s\.hit\.which` must be a number of type int"):
        shifted.over(2)({"out": out, "hit": Hit(3, 2.5), "span": Span(0, 1)})


@WITH_DEBUG
def test_a_state_may_index_its_array_in_its_own_way(device):
    @dataclass
    class Ring:
        cells: pm.Array

        def __getitem__(self, k):
            return self.cells[k % len(self.cells)]

        def __setitem__(self, k, value):
            self.cells[k % len(self.cells)] = value

    def turn(state, k):
        state["ring"][k] = state["ring"][-1] * 2
        state["ring"][k + 1] += 0.5

    ours, pythons = np.arange(3.0), np.arange(3.0)
    pm.kernel(turn).over(1)({"ring": Ring(ours)}, 3)
    turn({"ring": Ring(pythons)}, 3)
    assert ours.tolist() == pythons.tolist() == [4, 1.5, 2]


@dataclass(order=True)
class Contact:
    distance: float
    face: int
    weight: float = field(default=0.0, compare=False)


def compare_contacts(out, a, b):
    c = Contact(a.distance, a.face, 9.0)
    out[0], out[1], out[2], out[3] = a < b, a >= b, a == c, min(b, a).weight


@WITH_DEBUG
def test_a_dataclass_compares_the_fields_that_it_says(device):
    out = np.zeros(4)
    pm.kernel(compare_contacts).over(1)(out, Contact(1.0, 2, 5.0), Contact(1.0, 3, 4.0))
    assert out.tolist() == [1, 0, 1, 5]


def test_a_default_of_none_suits_any_annotation():
    @pm.kernel
    def store(out, line: Line = None, x: pm.Array = None):
        out[0] = (1 if line is None else line.slope) + (2 if x is None else x[0])

    store.over(1)(out := np.zeros(1))
    assert out[0] == 3
    store.over(1)(out, Line(out, 10.0), np.full(1, 20.0))
    assert out[0] == 30


def test_a_dict_with_rules_of_its_own_is_refused():
    class Doubling(dict):
        def __getitem__(self, key):
            return 2 * super().__getitem__(key)

    @pm.kernel
    def store(out, options):
        out[0] = options["x"]

    store.over(1)(out := np.zeros(1), {"x": 1})
    with pytest.raises(pm.LaunchError, match="plain dict"):
        store.over(1)(out, Doubling(x=1))
