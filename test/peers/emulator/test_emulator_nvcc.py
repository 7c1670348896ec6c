"""nvcc's PTX for the kernels in kernels.cu, against NumPy and plain Python."""

import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from nvcc_ptx import compile_kernels
from programs import normal, small_integers, wide

import ridge
from ridge import emulator


@pytest.fixture(params=["sm_80", "sm_90"])
def run(request):
    ptx = compile_kernels(request.param)

    def launch(entry, grid, block, *args, shared_bytes=0):
        args = [np.int32(a) if isinstance(a, int) else a for a in args]
        return emulator.launch(ptx, entry, grid, block, shared_bytes, args)

    return launch


def test_tiled_transpose(run):
    x, out = normal("f", 45, 70), np.zeros((70, 45), "f")
    counters = run("transpose", (3, 2), (32, 8), x, out, 45, 70)
    assert_array_equal(out, x.T)
    assert counters.global_bytes_loaded == counters.global_bytes_stored == x.nbytes
    assert counters.bank_conflicts == 0


def test_an_unpadded_tile_has_a_bank_conflict_for_every_further_lane(run):
    x, out = normal("f", 64, 64), np.zeros((64, 64), "f")
    counters = run("transpose_unpadded", (2, 2), (32, 8), x, out, 64, 64)
    assert_array_equal(out, x.T)
    assert counters.bank_conflicts == x.size // 32 * 31


def test_warp_reduction(run):
    x, total = np.arange(-700, 4301, dtype="i"), np.zeros(1, "i")
    run("warp_reduction", 5, 96, x, total, x.size)
    assert total[0] == x.sum()


def test_divergent_loop(run):
    def steps_from(x):
        return 0 if x == 1 else 1 + steps_from(3 * x + 1 if x % 2 else x // 2)

    steps = np.zeros(150, "i")
    run("collatz", 3, 70, steps, steps.size)
    assert_array_equal(steps, [steps_from(i + 1) for i in range(150)])


def test_histogram(run):
    x, counts = np.random.default_rng(0).poisson(90, 5000).astype("B"), np.zeros(256, "I")
    run("histogram", 4, 96, x, counts, x.size, shared_bytes=1024)
    assert_array_equal(counts, np.bincount(x, minlength=256))


def test_warp_exchanges(run):
    x, out = np.random.default_rng(0).integers(0, 8, 32).astype("i"), np.zeros((10, 32), "i")
    run("warp_exchanges", 1, 32, x, out)
    lane = np.arange(32)

    def mask(flags):
        return (flags << lane).sum().astype("i")

    expected = [
        x[np.where(lane % 8 < 3, lane, lane - 3)],
        x[np.where(lane % 16 > 12, lane, lane + 3)],
    ]
    expected += [x[lane ^ 5], x[lane // 4 * 4 + 2], mask(x > 2), any(x > 6), all(x > 0)]
    expected += [[mask(x == v) for v in x], (x - lane).reshape(2, 16).max(1).repeat(16), sum(x > 2)]
    assert_array_equal(out, np.broadcast_arrays(*expected))


def test_recursion_function_pointers_and_local_memory(run):
    fibonacci, primes = [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55], [2, 3, 5, 7, 11, 13, 17, 19]

    def expect(t):
        values = primes[: t % 8 + 1][::-1] + primes[t % 8 + 1 :]
        return ((t % 11) ** 3 if t % 2 else fibonacci[t % 11]) + 1000 * values[t % 3]

    out = np.zeros(50, "i")
    run("calls", 1, 50, out)
    assert_array_equal(out, [expect(t) for t in range(50)])


def signed(value, bits):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def test_bit_tricks(run):
    def expect(x, y):
        both, funnel, shifted = x << 32 | y, y << 32 | x, x << y % 32 & 0xFFFFFFFF
        octets = funnel.to_bytes(8, "little")
        return [
            int(f"{x:032b}"[::-1], 2),
            32 - (x >> y % 32).bit_length(),
            both.bit_count(),
            (shifted & -shifted).bit_length(),
            int.from_bytes(bytes(octets[i] for i in (7, 2, 0, 5)), "little"),
            funnel << y % 32 >> 32,
            funnel >> min(y % 64, 32),
            x * y >> 32,
            signed(x, 32) * signed(y, 32) >> 32,
            signed(x, 24) * signed(y, 24),
            abs(signed(x, 32) - signed(y, 32)) + 1,
            1 + sum(signed(octets[i], 8) * signed(octets[4 + i], 8) for i in range(4)),
            both * both >> 80,
            both * x + both * both % 2**64 >> 64,
        ]

    x, y = np.random.default_rng(0).integers(0, 2**32, (2, 256), "I")
    x[:4], y[:4] = [0, 0, 2**32 - 1, 2**31], [0, 2**32 - 1, 2**32 - 1, 2**31]
    out = np.zeros((14, 256), "I")
    run("bit_tricks", 1, 256, x, y, out)
    expected = [[v % 2**32 for v in expect(int(a), int(b))] for a, b in zip(x, y, strict=True)]
    assert_array_equal(out.T, expected)


@pytest.mark.parametrize("dtype", ["uint32", "int64", "uint64"])
def test_remainder(run, dtype):
    x, y = np.frombuffer(np.random.default_rng(0).bytes(2048), dtype).reshape(2, -1)
    y, out = y >> 20 | 1, np.zeros_like(x)
    run(f"remainder_{dtype}", 1, x.size, x, y, out)
    assert_array_equal(out, np.fmod(x, y))


def neighbours(exact, dtype):
    """The values of a type just below and just above a fraction."""
    near = dtype(float(exact))
    around = [np.nextafter(near, dtype(-np.inf)), near, np.nextafter(near, dtype(np.inf))]
    below = max(v for v in around if Fraction(float(v)) <= exact)
    return [below, min(v for v in around if Fraction(float(v)) >= exact)]


def test_directed_rounding(run):
    x, y, out = normal("f", 128), normal("f", 128, seed=1), np.zeros((10, 128), "f")
    run("roundings", 1, 128, x, y, out)
    for column, a, b, bits in zip(out.T, x.tolist(), y.tolist(), x.view("i").tolist(), strict=True):
        a, b = Fraction(a), Fraction(b)
        expected = [
            v for exact in (a + b, a * b, a / b, bits) for v in neighbours(exact, np.float32)
        ]
        assert_array_equal(column, expected + neighbours(a, np.float16))


@pytest.mark.parametrize("entry, dtype", [("library_f32", "f"), ("library_f64", "d")])
def test_math_library(run, entry, dtype):
    x, out = np.geomspace(0.01, 20, 128).astype(dtype), np.zeros((14, 128), dtype)
    run(entry, 1, 128, x, out)
    x = wide(x)
    expected = [np.tan(x * 2**30), np.arctan2(x, 2), np.arcsin(x / 32), np.tanh(x), x**1.5]
    expected += [np.log1p(x), np.expm1(x), np.cbrt(x), [math.lgamma(v + 3) for v in x]]
    expected += [np.fmod(x, 0.75), np.floor(x + 0.5), 1 / x, np.sqrt(x), np.ceil(x)]
    assert_allclose(out, expected, rtol=16 * np.finfo(dtype).eps)


def test_pairs_of_halves(run):
    x, y, out = normal("e", 256), normal("e", 256, seed=1), np.zeros((6, 256), "e")
    run("pairs", 1, 128, x, y, out)
    fused = wide(x) * y + x
    expected = [fused, fused.clip(0), (x + y).clip(0, 1), np.maximum(x, y), x < y, -abs(x)]
    assert_array_equal(out, np.array(expected).astype("e"))


def test_producer_and_consumer(run):
    x, out = normal("f", 5, 32), np.zeros((5, 32), "f")
    run("producer_consumer", 1, 64, x, out, 5)
    assert_array_equal(out, 2 * x[:, ::-1])


@pytest.mark.parametrize(
    "entry, m, operand, total", [("f32", 16, "e", "f"), ("f16", 8, "e", "e"), ("s32", 32, "b", "i")]
)
def test_wmma(run, entry, m, operand, total):
    a, b = small_integers(operand, m, 32), small_integers(operand, 256 // m, 32, seed=1)
    c = small_integers(total, m, 256 // m)
    expected = wide(a) @ wide(b).T + 2 * c
    run(f"wmma_{entry}", 1, 32, a, b, c)
    assert_array_equal(c, expected)


def test_printf_and_assert(run, capfd):
    run("speak", 1, 2, 2)
    assert (
        capfd.readouterr().out == "thread 0:  0.00 0x10000000000%\nthread 1:  0.25 0x10000000000%\n"
    )
    with pytest.raises(ridge.KernelFault, match=r"threadIdx.x < limit .*thread \(2, 0, 0\)"):
        run("speak", 1, 4, 2)
