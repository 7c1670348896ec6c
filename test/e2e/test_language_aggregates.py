"""`@aggregate` classes, and the other ways in which Python's objects reach a kernel."""

import subprocess

import numpy as np
import pytest
from harness import ROOT
from numpy.testing import assert_array_equal

import ridge
import ridge.language as tl


@ridge.aggregate
class Span:
    start: tl.tensor
    SIZE: tl.constexpr = 4

    @ridge.jit
    def indices(self):
        return self.start + tl.arange(0, self.SIZE)

    @ridge.jit
    def __add__(self, distance):
        return ridge.aggregate_replace(self, start=self.start + distance)

    @ridge.jit
    def __rmul__(self, factor):
        return factor * self.indices()

    def __getitem__(self, index, _semantic=None):
        return tl.add(self.start, index, _semantic=_semantic)


@ridge.aggregate
class Window(Span):
    data: tl.tensor = None

    @ridge.jit
    def load(self):
        return tl.load(self.data + self.indices())


@ridge.aggregate
class Totals:
    sums: tl.tensor
    span: Span

    @ridge.constexpr_function
    def __init__(self, span, sums=None):
        self.span = span
        self.sums = tl.zeros([span.SIZE], tl.int32) if sums is None else sums


@ridge.jit
def sum_windows(data, out, n):
    window = Window(tl.program_id(0), data=data)
    totals = Totals(Span(1))
    tl.static_assert(isinstance(window, Window) and not isinstance(totals, Window))
    for _ in range(n):
        if window[1] != 5:
            totals = Totals(totals.span + 1, totals.sums + window.load())
        window += window.SIZE
    tl.store(out + tl.arange(0, 4), totals.sums + 100 * totals.span)


def test_records_pass_through_loops_and_branches(launch):
    data, out = np.arange(16, dtype=np.int32) ** 2, np.zeros(4, np.int32)
    launch(sum_windows, (1,), data, out, 4)
    assert_array_equal(out, data.reshape(4, 4)[[0, 2, 3]].sum(0) + 100 * np.arange(4, 8))


@ridge.aggregate
class Scaling:
    FACTOR: tl.constexpr
    SHIFT: tl.constexpr = 1

    @ridge.jit
    def __call__(self, x):
        return x * self.FACTOR + self.SHIFT


@ridge.jit
def apply(out, FUNCTION: tl.constexpr):
    tl.store(out, FUNCTION(tl.load(out)))


def run(function, value=3):
    out = np.array([value], np.int32)
    apply[(1,)](out, function)
    return out[0]


def test_records_from_the_host_are_constants():
    scaling = Scaling(10)
    assert [run(scaling), run(ridge.aggregate_replace(scaling, SHIFT=2))] == [31, 32]
    with pytest.raises(AttributeError, match="immutable"):
        scaling.SHIFT = 0
    with pytest.raises(TypeError, match="FACTOR"):
        Scaling()


def test_a_changed_method_is_compiled_again(monkeypatch):
    assert run(Scaling(10)) == 31

    @ridge.jit
    def negate(self, x):
        return -x

    monkeypatch.setattr(Scaling, "__call__", negate)
    assert run(Scaling(10)) == -3


@ridge.must_use_result("it changes nothing")
@ridge.jit
def successor(x):
    return x + 1


@ridge.jit
def misuse(x, MISTAKE: tl.constexpr):
    span = Span(tl.load(x))
    if MISTAKE == "never changes":
        span.start = 0
    elif MISTAKE == "has no field 'stop'":
        ridge.aggregate_replace(span, stop=1)
    elif MISTAKE == "'SIZE' of type 'Span' must be known at compile time":
        Span(0, span.start)
    elif MISTAKE == "is missing the argument 'start'":
        Span()
    elif MISTAKE == "'-' does not apply to an instance":
        span - 1
    else:
        successor(x)


@pytest.mark.parametrize(
    "mistake",
    [
        "never changes",
        "has no field 'stop'",
        "'SIZE' of type 'Span' must be known at compile time",
        "is missing the argument 'start'",
        "'-' does not apply to an instance",
        "must be used: it changes nothing",
    ],
)
def test_mistakes(mistake):
    with pytest.raises(ridge.CompilationError, match=mistake):
        misuse[(1,)](np.zeros(1, np.int32), mistake)


def test_the_command_line_reads_classes():
    command = [ROOT / "build/bin/ridge", "compile", __file__, "--kernel-name", "sum_windows"]
    command += ["--signature", "*i32,*i32,i32", "--target", "cpu", "--emit", "mlir"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "scf.for" in done.stdout, done.stderr


SHIFTS = {tl.int32: 5, tl.int64: 6}


def look_up_shift(dtype):
    return SHIFTS[dtype]


@tl.constexpr
def bits_for(dtype):
    return look_up_shift(dtype)


@tl.core.extern
def count_ones(x, _semantic=None):
    symbols = {(tl.dtype("int32"),): ("__nv_popc", tl.dtype("int32"))}
    return tl.core.extern_elementwise("", "", [x], symbols, is_pure=True, _semantic=_semantic)


POINTER = tl.pointer_type(tl.int32)


@ridge.jit
def use_plain_python(x):
    tl.static_assert(POINTER.element_ty == x.dtype and x.dtype != tl.float8e4b8)
    return tl.tensor.abs(count_ones(x)) << bits_for(x.dtype)


def test_marked_functions_and_host_types(monkeypatch):
    assert run(use_plain_python, 0b1101) == 3 << 5
    monkeypatch.setitem(SHIFTS, tl.int32, 1)
    assert run(use_plain_python, 0b1101) == 3 << 1


@ridge.aggregate
class Version:
    MAJOR: tl.constexpr
    MINOR: tl.constexpr

    def __eq__(self, other):
        return self.MAJOR == other.MAJOR

    def __bool__(self):
        return self.MAJOR > 0


@ridge.jit
def compare_versions(x):
    return (Version(1, 2) != Version(1, 3)) + 2 * (Version(1, 2) != Version(2, 2))


@ridge.jit
def ask_for_truth(x):
    return x if Version(0, 0) else 0


def test_no_method_of_a_record_is_passed_over():
    assert run(compare_versions) == 2
    with pytest.raises(ridge.CompilationError, match="call its __bool__"):
        run(ask_for_truth)


@ridge.constexpr_function
def use_tables(one):
    table = {one: 2, "a": 4, 1.0: 3}
    facts = (len(table), table[1], sum(table.values()), len(table.keys()), len({one, 1, 2}))
    return facts + (table == {"a": 4, 1: 3}, table == {"a": 4, 1: 2}, {one, 2} == {2, 1}, 2 in {2})


@ridge.jit
def check_tables(x):
    tl.static_assert(use_tables(1) == TABLE_FACTS)
    return x


TABLE_FACTS = use_tables(1)


def test_dicts_and_sets_are_as_in_python():
    assert run(check_tables) == 3
