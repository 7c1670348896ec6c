"""`ridge.watch`: a kernel's variables at a line, as arrays and in pdb."""

import numpy as np
import pytest
from harness import run_script
from numpy.testing import assert_array_equal

import ridge
import ridge.language as tl


@ridge.jit
def square(tile):
    squared = tile * tile
    return squared


@ridge.jit
def sum_squares(out, x, n, BLOCK: tl.constexpr, MODE: tl.constexpr = "plain"):
    i = tl.arange(0, BLOCK)
    total = tl.zeros([BLOCK], tl.float32)
    for start in range(0, n, BLOCK):
        tile = tl.load(
            x + tl.program_id(0) * n + start + i,
        )
        updated = total + square(tile)
        total = updated
    pair = (total.to(tl.bfloat16), (i < 2, (i - 1).to(tl.uint8)))  # noqa: F841
    tl.store(out + tl.program_id(0), tl.sum(total))


@pytest.fixture
def x():
    return np.arange(24, dtype=np.float32).reshape(2, 12) % 5


def run(x, kernel=sum_squares, **meta):
    out = np.zeros(2, np.float32)
    kernel[(2,)](out, x, 12, **meta)
    assert_array_equal(out, (x * x).sum(1))


@pytest.mark.parametrize("device", ["cpu", "emu:sm_80"], indirect=True)
def test_each_iteration_of_one_program_is_captured(device, x):
    with ridge.watch(sum_squares, "total = updated", program=1) as hits:
        run(x, BLOCK=4)
    run(x, BLOCK=4)
    assert [hit["start"] for hit in hits] == [0, 4, 8]
    assert_array_equal([hit["total"] for hit in hits], (x[1] ** 2).reshape(3, 4).cumsum(0))
    assert (hits[0]["BLOCK"], hits[0]["MODE"], hits[0]["x"]) == (4, "plain", x.ctypes.data)


def test_types_and_tuples_are_kept(x):
    with ridge.watch(sum_squares, "tl.store") as hits:
        run(x, BLOCK=4)
    narrow, (mask, wrapped) = hits[0]["pair"]
    assert_array_equal(narrow, (x[0] ** 2).reshape(3, 4).sum(0), strict=True)
    assert_array_equal(mask, np.arange(4) < 2, strict=True)
    assert_array_equal(wrapped, np.array([255, 0, 1, 2], np.uint8), strict=True)


def test_a_callee_and_a_tuned_kernel_at_once(x):
    tuned = ridge.autotune([ridge.Config({"BLOCK": 4})], [])(sum_squares)
    with ridge.watch(square, "return") as inner, ridge.watch(tuned, "start + i", 1) as outer:
        run(x, tuned)
    assert_array_equal([hit["squared"] for hit in inner], (x[0] ** 2).reshape(3, 4))
    assert_array_equal([hit["tile"] for hit in outer], x[1].reshape(3, 4))


def test_a_line_that_is_never_reached_is_a_warning(x):
    with pytest.warns(ridge.KernelWarning, match=r"program \(0, 1, 0\) never reached"):
        with ridge.watch(sum_squares, "tl.store", (0, 1)):
            run(x, BLOCK=4)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ((square, "tile"), "2 lines of 'square' contain 'tile'"),
        ((square, 1), "no statement on line 1"),
        ((square, "return", -1), "program is -1"),
        ((run, 1), "takes a @jit function"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ridge.watch(*arguments)


def test_pdb_stops_at_the_line(tmp_path):
    source = """
        import io, sys
        import numpy as np, ridge, ridge.language as tl

        @ridge.jit
        def count(out):
            i = tl.program_id(0) * 4 + tl.arange(0, 4)
            tl.store(out + i, i)

        sys.stdin = io.StringIO("p i.tolist()\\ncontinue\\n")
        out = np.zeros(8, np.int32)
        with ridge.watch(count, 7, program=1, stop=True):
            count[(2,)](out)
        print(out.sum())
    """
    printed = run_script(tmp_path, source, PYTHONBREAKPOINT="")
    assert "script.py(7)count()" in printed and "[4, 5, 6, 7]" in printed
    assert printed.endswith("28\n")


@ridge.aggregate
class Scaled:
    tile: tl.tensor
    FACTOR: tl.constexpr


@ridge.jit
def double_if_large(value):
    if value > 1:
        doubled = 2 * value
        return doubled
    return value


@ridge.jit
def use_all_kinds(x):
    scaled = Scaled(tl.load(x + tl.arange(0, 4)), 3)
    narrow = (scaled.tile / 8).to(tl.float8e4b15)
    tl.store(x + tl.arange(0, 4), tl.map_elementwise(double_if_large, scaled.tile) + narrow)


def test_aggregates_biased_floats_and_mapped_functions():
    x = np.arange(4, dtype=np.float32)
    with (
        ridge.watch(use_all_kinds, "narrow =") as outer,
        ridge.watch(double_if_large, "doubled =") as inner,
    ):
        use_all_kinds[(1,)](x)
    assert outer[0]["scaled"].FACTOR == 3
    assert_array_equal(outer[0]["scaled"].tile, [0, 1, 2, 3])
    assert_array_equal(outer[0]["narrow"], np.arange(4) / 8)
    assert_array_equal(inner[0]["doubled"][2:], [4, 6])
    assert_array_equal(x, [0, 1.125, 4.25, 6.375])
