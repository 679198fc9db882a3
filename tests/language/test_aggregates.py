import cmath
from collections import namedtuple

import numpy as np
import pytest

import pumice as pm
from pumice import ir


@pm.struct
class Mixed:
    flag: pm.uint8
    mass: pm.float64
    count: pm.int16


@pm.struct
class Body:
    position: pm.vec[pm.float32, 3]
    mass: pm.float32 = 1


@pm.struct
class System:
    bodies: (Body, 2)
    phase: pm.complex64
    frame: pm.mat[pm.int32, 2, 2]


def bodies(count):
    made = np.zeros(count, Body.dtype)
    made["position"], made["mass"] = np.arange(3 * count).reshape(count, 3), np.arange(count) + 1
    return made


def code_of(function, *arguments):
    with pytest.raises(pm.CompileError) as caught:
        pm.kernel(function).compile(*arguments, target="cpu")
    return caught.value.diagnostics[0].code


def test_a_struct_is_laid_out_as_in_c():
    assert [Mixed.dtype.fields[name][1] for name in Mixed.dtype.names] == [0, 8, 16]
    assert Mixed.dtype.itemsize == 24


def test_a_packed_record_is_refused_by_name(device):
    packed = np.zeros(2, [("flag", "u1"), ("mass", "f8")])
    with pytest.raises(pm.LaunchError, match="`mass` is packed"):
        pm.kernel(lambda a: None).over(2)(packed)


@pytest.mark.parametrize("step", [1, -2])
def test_a_field_is_written_in_place_and_the_others_are_left(device, step):
    @pm.kernel
    def update(a):
        i = pm.global_id()
        a[i].mass *= 2
        a[i]["count"] = a[i].flag + 250

    host = np.array([(k, k / 2, 0) for k in range(9)], Mixed.dtype)
    on_device, expected = pm.asarray(host), host.copy()
    update.over(len(host[::step]))(on_device[::step])
    expected["mass"][::step] *= 2
    expected["count"][::step] = expected["flag"][::step] + 250
    assert on_device.numpy().tolist() == expected.tolist()
    assert on_device[::step].numpy().tolist() == expected[::step].tolist()


def test_reading_a_record_copies_it(device):
    @pm.kernel
    def shift(out, a):
        i = pm.global_id()
        body = a[i]
        for k in range(3):
            body.position[k] += k
        if i > 1:
            body.mass = body.position.x
        out[i] = body

    a, out = bodies(4), bodies(4)
    shift.over(4)(out, a)
    assert a["position"].tolist() == bodies(4)["position"].tolist()
    assert out["position"].tolist() == (a["position"] + [0, 1, 2]).tolist()
    assert out["mass"].tolist() == [1, 2, 6, 9]


def test_a_change_to_a_copy_that_nothing_reads_is_refused():
    def lost(a):
        body = a[0]
        body.mass = 2

    assert code_of(lost, bodies(1)) == "lost-change"


def test_nested_records_live_in_shared_and_local_memory(device):
    @pm.kernel
    def mirror(systems):
        t = pm.thread_idx.x
        staged, own = pm.shared(4, System), pm.local(2, Body)
        staged[t] = systems[t]
        own[t % 2] = Body(position=pm.vec(t, 0, 0))
        pm.barrier()
        staged[3 - t].bodies[1].position[t % 3] += own[0].mass + own[1].position.x
        staged[3 - t].frame[t % 2, 1] = 7
        systems[t] = staged[3 - t]

    systems = np.zeros(4, System.dtype)
    systems["phase"] = [1j, 2j, 3j, 4j]
    mirror[1, 4](systems)
    assert systems["phase"].tolist() == [4j, 3j, 2j, 1j]
    assert systems["bodies"]["position"][:, 1].tolist() == [
        [1, 0, 0],
        [0, 1, 0],
        [0, 0, 1],
        [3, 0, 0],
    ]
    assert systems["frame"][:, :, 1].tolist() == [[7, 0], [0, 7]] * 2


def test_an_index_into_a_field_is_checked(device):
    @pm.kernel
    def poke(a, k):
        a[0].position[k] = -1

    a = bodies(2)
    with pytest.raises(pm.KernelError, match="out of range"):
        poke.over(1)(a, 3)
    assert a["mass"].tolist() == [1, 2]


def test_records_vectors_and_complex_numbers_pass_by_value(device):
    @pm.kernel
    def gather(out, body: Body, z, v, typed: pm.complex64):
        out[:] = (body.mass, body.position[2], z.imag, v[1], typed.real)

    out = np.zeros(5)
    gather.over(1)(out, Body(position=(1, 2, 3), mass=4), 5j, pm.vec(0.5, 0.1), 0.1 + 0j)
    assert out.tolist() == [4, 3, 5, 0.1, float(np.float32(0.1))]
    with pytest.raises(pm.LaunchError, match="`body`"):
        gather.over(1)(out, Mixed(), 5j, pm.vec(0.5, 0.1), 0j)


def test_a_field_of_a_constant_table_and_an_atomic_on_a_field(device):
    table = pm.constant(bodies(3))

    @pm.kernel
    def weigh(a):
        pm.atomic.add(a["mass"], 1, table[pm.global_id()].position.y)

    a = bodies(2)
    weigh.over(3)(a)
    assert a["mass"].tolist() == [1, 2 + 1 + 4 + 7]


COMPLEX_FUNCTIONS = (
    lambda a, b: a + b,
    lambda a, b: a - 2,
    lambda a, b: a * b,
    lambda a, b: a / b,
    lambda a, b: 1j * a.conjugate() + b.imag,
    lambda a, b: a**3 + b**-2,
    lambda a, b: a**b,
    lambda a, b: abs(a) + np.angle(b),
    lambda a, b: np.exp(a) + np.log(b),
    lambda a, b: np.sqrt(a),
    lambda a, b: np.sin(a) - np.cos(b),
    lambda a, b: cmath.rect(*cmath.polar(a)),
    lambda a, b: a if a != b and a else 1.5,
)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.complex64, 2e-5), (np.complex128, 1e-13)])
def test_complex_arithmetic_matches_numpy(device, rng, dtype, tolerance):
    @pm.kernel
    def compute(out, a, b):
        i = pm.global_id()
        for k, function in enumerate(COMPLEX_FUNCTIONS):
            out[i, k] = function(a[i], b[i])

    a, b = (rng.normal(size=(2, 40)) + 1j * rng.normal(size=(2, 40))).astype(dtype)
    a[0], a[1] = b[0], -4
    out = np.zeros((40, len(COMPLEX_FUNCTIONS)), dtype)
    compute.over(40)(out, a, b)
    expected = [[f(x, y) for f in COMPLEX_FUNCTIONS] for x, y in zip(a, b, strict=True)]
    np.testing.assert_allclose(out, expected, rtol=tolerance, atol=tolerance)


def test_a_python_complex_stays_as_narrow_as_its_data():
    @pm.kernel
    def turn(a):
        z = 0j
        for _ in range(len(a)):
            z = z * 0.5j + a[0]
        a[1] = z

    assert "double" not in turn.compile(pm.ArraySpec(pm.complex64)).source


def test_a_complex_number_is_not_stored_as_a_real_one():
    def drop(a):
        a[0] = a[1] * 1j

    assert code_of(drop, np.zeros(2)) == "type"


def test_vectors_and_matrices_match_numpy(device, rng):
    @pm.kernel
    def geometry(out, points, matrices):
        i = pm.global_id()
        a, b = pm.vec(points[i, k] for k in range(3)), pm.vec(points[i, 3], points[i, 4], 1)
        m = pm.mat(pm.vec(matrices[r, c] for c in range(3)) for r in range(3))
        total = pm.vec(0.0, 0.0, 0.0)
        for k in range(3):
            total += m[k] * a[k]
        total.z -= 1
        out[i, 0] = 2 * a - b / 4
        out[i, 1] = pm.cross(a, b)
        out[i, 2] = (m @ m.T) @ a
        out[i, 3] = total
        out[i, 4] = pm.dot(a, b), pm.length(a), a @ m[:, 1]

    points, m = rng.normal(size=(5, 5)), rng.normal(size=(3, 3))
    out = np.zeros((5, 5, 3))
    geometry.over(5)(out, points, m)
    for row, point in zip(out, points, strict=True):
        a, b = point[:3], np.append(point[3:], 1)
        scalars = a @ b, np.linalg.norm(a), a @ m[:, 1]
        expected = 2 * a - b / 4, np.cross(a, b), m @ m.T @ a, a @ m - [0, 0, 1], scalars
        np.testing.assert_allclose(row, expected, atol=1e-12)


def test_shapes_that_do_not_match_are_refused():
    def add(a):
        a[0] = (pm.vec(1, 2) + pm.vec(1, 2, 3)).x

    assert code_of(add, np.zeros(1)) == "shape"


def test_a_named_tuple_passes_through_control_flow(device):
    Best = namedtuple("Best", "value place")

    @pm.kernel
    def largest(out, a):
        best = Best(a[0], 0)
        for k, x in enumerate(a):
            if x > best.value:
                best = Best(x, place=k)
        out[0] = best.place

    out = np.zeros(1, int)
    largest.over(1)(out, np.array([1.0, 5.0, 2.0]))
    assert out[0] == 1


def test_the_builder_has_records_vectors_and_complex_numbers(device):
    b = ir.KernelBuilder("scale")
    a, out, z = b.array("a", Body), b.array("out", pm.complex64), b.scalar("z", complex)
    i = b.global_id()
    body = a[i]
    a["mass"][i] = b.call(pm.dot, body.position, b.call(pm.vec, 1, 1, 0))
    out[i] = z * body.mass
    with pytest.raises(pm.CompileError, match="lost-change"):
        body.mass = 1

    host, result = bodies(2), np.zeros(2, np.complex64)
    b.build().over(2)(host, result, 2j)
    assert (host["mass"].tolist(), result.tolist()) == ([1, 7], [2j, 4j])


def test_text_with_records_reads_back(device):
    @pm.kernel
    def turn(a):
        a[0].phase = a[0].bodies[1].mass * 1j

    systems = np.zeros(1, System.dtype)
    systems["bodies"]["mass"] = 3
    ir.load(turn.compile(systems).stages[0][1]).over(1)(systems)
    assert systems["phase"][0] == 3j


def test_a_struct_inherits_fields_as_a_dataclass_does(device):
    @pm.struct
    class Charged(Body):
        charge: pm.int8 = -1
        position: pm.vec[pm.float64, 2]

    @pm.kernel
    def make(a):
        a[0] = Charged((5, 6))

    assert Charged.dtype.names == ("position", "mass", "charge")
    assert Charged.dtype["position"] == pm.vec[pm.float64, 2]
    assert Body.dtype.names == ("position", "mass")
    a = np.zeros(1, Charged.dtype)
    make.over(1)(a)
    assert a[0] == Charged((5, 6)) == np.array(((5, 6), 1, -1), Charged.dtype)


POWERS = (-3, -2, 0, 1, 2, 7, 50, 2.0, -0.5, 1j, 1 + 1j)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_whole_powers_are_exact_and_those_of_zero_are_numpys(device, dtype):
    kinds = pm.constant(np.array([(int, float, complex).index(type(x)) for x in POWERS]))

    @pm.kernel
    def power(out, z, exponents):
        i = pm.global_id()
        for k, literal in enumerate(POWERS):
            out[0, i, k], out[2, i, k] = z[i] ** literal, 0j**literal
        for k, loaded in enumerate(exponents):
            if kinds[k] == 0:
                out[1, i, k] = z[i] ** int(loaded.real)
            elif kinds[k] == 1:
                out[1, i, k] = z[i] ** float(loaded.real)
            else:
                out[1, i, k] = z[i] ** complex(loaded)

    z = np.array([0, 1 + 1j, -1, 2j], dtype)
    out = np.zeros((3, len(z), len(POWERS)), dtype)
    power.over(len(z))(out, z, np.array(POWERS))
    with np.errstate(all="ignore"):
        expected = np.array([[x**k for k in POWERS] for x in z])
    expected = np.array([expected, expected, expected[[0] * len(z)]])
    for part in (np.real, np.imag):
        np.testing.assert_array_equal(part(out)[..., :8], part(expected)[..., :8])
        np.testing.assert_allclose(part(out), part(expected), atol=1e-6)


def test_vectors_can_be_summed_and_records_chosen_by_a_key(device):
    @pm.kernel
    def gather(out, a):
        out[0] = sum(body.position for body in a)
        out[1] = sum(body.position for body in a if body.mass > 1)
        out[2] = sum(body.position for body in a[:0])
        out[3] = sum((a[0].position, a[1].position), start=1)
        out[4] = min(a, key=lambda body: abs(body.mass - 2)).position

    out, a = np.ones((5, 3)), bodies(3)
    gather.over(1)(out, a)
    assert out.tolist() == [[9, 12, 15], [9, 11, 13], [0, 0, 0], [4, 6, 8], [3, 4, 5]]


def test_an_atomic_reaches_an_array_inside_a_record(device):
    @pm.kernel
    def count(a):
        i = pm.global_id()
        pm.atomic.add(a[1].bodies[1].position, i % 3, 1)
        pm.atomic.max(a[0].frame, (1, i % 2), i)

    a = np.zeros(2, System.dtype)
    count.over(100)(a)
    assert a["bodies"]["position"].tolist() == [[[0] * 3] * 2, [[0] * 3, [34, 33, 33]]]
    assert a["frame"].tolist() == [[[0, 0], [98, 99]], [[0, 0], [0, 0]]]
