"""A kernel sees the present values of the names around it: no launch runs stale code."""

import enum
import gc
import sys
import types
import weakref

import numpy as np
import pytest

import ridge
import ridge.language as tl

OFFSET = 10
WRAPPED = tl.constexpr(100)
settings = types.ModuleType("settings")
settings.FACTOR = 2
this_module = sys.modules[__name__]


@ridge.jit
def helper(x):
    return x * settings.FACTOR


@ridge.jit
def negate(x):
    return -x


@ridge.jit
def compute(out):
    tl.store(out, abs(helper(3)) + OFFSET + WRAPPED)


@ridge.jit
def apply(out, function: tl.constexpr):
    tl.store(out, function(4.0))


def run(kernel, *args):
    out = np.zeros(1, np.float32)
    kernel[(1,)](out, *args)
    return out[0]


@pytest.mark.parametrize(
    "holder, name, value, expected",
    [
        (this_module, "OFFSET", 20, 126),
        (this_module, "OFFSET", 10.5, 116.5),
        (this_module, "WRAPPED", tl.constexpr(200), 216),
        (WRAPPED, "value", 300, 316),
        (settings, "FACTOR", 5, 125),
        (this_module, "helper", negate, 113),
        (this_module, "abs", negate, 104),
    ],
    ids=["number", "type", "constexpr", "its value", "module", "callee", "builtin"],
)
def test_a_change_takes_effect(holder, name, value, expected, monkeypatch):
    assert run(compute) == 116
    with monkeypatch.context() as patch:
        patch.setattr(holder, name, value, raising=False)
        assert run(compute) == expected
    assert run(compute) == 116


def test_other_changes_cause_no_recompilation(monkeypatch):
    out = np.zeros(1, np.float32)
    before = compute[(1,)](out)
    monkeypatch.setattr(this_module, "out", "a global that a parameter hides", raising=False)
    assert compute[(1,)](out) is before


def test_functions_as_arguments(monkeypatch):
    assert [run(apply, function) for function in (helper, negate, tl.sqrt)] == [8, -4, 2]
    monkeypatch.setattr(settings, "FACTOR", 3)
    assert run(apply, helper) == 12


def test_modules_of_the_language():
    from ridge.language import math
    from ridge.language.extra import libdevice

    @ridge.jit
    def kernel(out):
        tl.store(out, libdevice.pow(math.sqrt(9.0), tl.extra.cuda.libdevice.floor(2.5)))

    assert run(kernel) == 9
    assert hasattr(tl, "gather") and not hasattr(tl, "gathr")


def test_closures():
    value = 1

    @ridge.jit
    def kernel(out):
        tl.store(out, value)

    assert run(kernel) == 1
    value = 2
    assert run(kernel) == 2


def test_enumerations_and_constexpr_functions():
    class Mode(enum.Enum):
        ONE, TWO = 1, 2

    @ridge.constexpr_function
    def double(n):
        return 2 * n

    @ridge.jit
    def kernel(out, MODE: tl.constexpr):
        tl.store(out, double(1) if MODE == Mode.ONE else double(2))

    assert [run(kernel, Mode.ONE), run(kernel, Mode.TWO), double(3)] == [2, 4, 6]


def test_the_value_of_an_enum_member():
    class Mode(enum.Enum):
        ONE, TWO = 1, 2

    @ridge.jit
    def kernel(out, MODE: tl.constexpr):
        tl.store(out, Mode.TWO.value if MODE.value == Mode.TWO else MODE.name == "ONE")

    assert [run(kernel, Mode.ONE), run(kernel, Mode.TWO)] == [1, 2]


@ridge.jit
def store_level(out, SETTINGS: tl.constexpr):
    tl.store(out, SETTINGS.inner.level)


def make_module(name, **members):
    module = types.ModuleType(name)
    vars(module).update(members, np=np)
    return module


@pytest.mark.parametrize(
    "make",
    [
        lambda name, **members: types.SimpleNamespace(**members),
        lambda name, **members: type(name, (), {**members, "method": classmethod(print)}),
        make_module,
    ],
)
def test_holders_that_are_passed_whole(make):
    first, second = (make("outer", inner=make("outer.inner", level=n)) for n in (4, 5))
    first.inner.parent = first
    assert [run(store_level, first), run(store_level, second)] == [4, 5]

    @ridge.jit
    def kernel(out):
        store_level(out, first)

    assert run(kernel) == 4
    first.inner.level = 6
    assert [run(kernel), run(store_level, first)] == [6, 6]
    out = np.zeros(1, np.float32)
    assert kernel[(1,)](out) is kernel[(1,)](out)


def test_a_function_without_jit_is_refused():
    def plain(x):
        return x

    with pytest.raises(ridge.CompilationError, match="'plain', which has no @jit"):
        run(apply, plain)


def test_kernels_are_freed():
    kernel = ridge.jit(compute.fn)
    run(kernel)
    reference = weakref.ref(kernel)
    del kernel
    gc.collect()
    assert reference() is None


def test_a_zero_that_changes_its_sign():
    zero = 0.0

    @ridge.jit
    def kernel(out):
        tl.store(out, zero)

    assert not np.signbit(run(kernel))
    zero = -0.0
    assert np.signbit(run(kernel))


def test_tables_that_a_constexpr_function_reads():
    table = {"sizes": [1]}

    @ridge.constexpr_function
    def add_up():
        return sum(table["sizes"]) + table.get("extra", 0) + 100 * (7 in table.get("set", ()))

    @ridge.jit
    def kernel(out):
        tl.store(out, add_up())

    for change in (
        lambda: None,
        lambda: table.update(extra=10),
        lambda: table["sizes"].append(2),
        lambda: table.update(set={6}),
        lambda: table["set"].add(7),
        lambda: table.pop("extra"),
    ):
        change()
        assert run(kernel) == add_up()
    out = np.zeros(1, np.float32)
    assert kernel[(1,)](out) is kernel[(1,)](out)


@pytest.mark.parametrize("decorate", [ridge.jit, lambda function: function])
def test_functions_in_a_table(decorate):
    def make(value):
        @decorate
        def get():
            return value * settings.FACTOR

        return get

    table = {}

    @ridge.constexpr_function
    def call():
        return table["get"]()

    @ridge.jit
    def kernel(out):
        tl.store(out, call())

    for value in 1, 2:
        table["get"] = make(value)
        assert run(kernel) == 2 * value
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(settings, "FACTOR", 5)
        assert run(kernel) == 10
