"""How literals meet tensors, `tl.map_elementwise`, printing, and questions about the target."""

import time

import ml_dtypes
import numpy as np
import pytest
from lanes import apply_to_rows, assert_same_floats
from numpy.testing import assert_array_equal

import ridge
import ridge.language as tl


@ridge.jit
def four():
    return 4


@ridge.jit
def beside_literals(x):
    for result in tl.maximum(x, 0.1), tl.clamp(0.1, -1, x), tl.cumsum(x), tl.cumprod(x):
        tl.static_assert(result.dtype == x.dtype)
    tl.static_assert(tl.max(x, 0, return_indices=True)[0].dtype == x.dtype)
    tl.static_assert(tl.cumprod(x.to(tl.int8)).dtype == tl.int32)
    tl.static_assert(isinstance(four(), tl.constexpr))
    return x == 0.1, tl.maximum(x, 0.1), -x, tl.where(x > 0, -0.0, x)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_literals_adapt_and_zeros_keep_their_sign(launch, dtype):
    x = np.array([0.1, 0, -0.0, 2], dtype)
    tenth = float(x[0])
    expected = [[1, 0, 0, 0], [tenth] * 3 + [2], [-tenth, -0.0, 0, -2], [-0.0, 0, -0.0, -0.0]]
    assert_same_floats(apply_to_rows(launch, beside_literals, [x], 4, np.float32), expected)


@ridge.jit
def through_bias_15(bits, x):
    narrow = x.to(tl.float8e4b15).to(tl.uint8, bitcast=True)
    return bits.to(tl.float8e4b15, bitcast=True), narrow


def test_float8_with_a_bias_of_15(launch):
    bits = np.arange(256, dtype=np.uint8)
    values = (((bits & 127).astype(np.uint16) << 7).view(np.float16)) * np.where(bits < 128, 1, -1)
    inputs = [bits, values.astype(np.float32)]
    wide, narrow = apply_to_rows(launch, through_bias_15, inputs, 2, np.float32)
    assert_same_floats(wide, values)
    assert_array_equal(narrow, bits - (bits & 127 == 127))


@ridge.jit
def square_in_place(x, total):
    pointers = x + tl.arange(0, 4).reshape(2, 2)
    matrix = tl.load(pointers)
    tl.store(pointers, tl.dot(matrix, matrix))
    tl.store(total, tl.sum(matrix))


def test_arrays_of_float8_with_a_bias_of_15():
    half, quarter = 14 << 3, 13 << 3
    x, total = np.array([half, 0, half, 0], np.uint8), np.zeros(1, np.float32)
    square_in_place[(1,)](ridge.reinterpret(x, tl.float8e4b15), total)
    assert (list(x), total[0]) == ([quarter, 0, quarter, 0], 1)


@ridge.jit
def count_collatz_steps(n, limit):
    if n < 1:
        return -1, 0
    steps = 0
    while (n := n // 2 if n % 2 == 0 else 3 * n + 1) != 1:
        steps += 1
    total = 0
    for i in range(0, steps, 3):
        for _ in range(2):
            total += 100 // limit if 0 < limit + 0 < i else 1
    return steps, total


@ridge.jit
def map_collatz(n, limit):
    return tl.map_elementwise(count_collatz_steps, n, limit)


def test_each_element_takes_its_own_path(launch):
    def model(n, limit):
        if n < 1:
            return -1, 0
        steps = 0
        while (n := n // 2 if n % 2 == 0 else 3 * n + 1) != 1:
            steps += 1
        return steps, sum(2 * (100 // limit if 0 < limit < i else 1) for i in range(0, steps, 3))

    n = np.arange(-2, 24, dtype=np.int32)
    limit = n % 5
    results = apply_to_rows(launch, map_collatz, [n, limit], 2)
    assert list(map(tuple, results.T)) == list(map(model, n.tolist(), limit.tolist()))


@ridge.jit
def divide_if_safe(a, b):
    if b == 0:
        return -1
    if a == -(2**31) and b == -1:
        return 7
    if 0 <= b < 32 and a << b == 0:
        return 9
    return a // b + a % b


@ridge.jit
def map_division(a, b):
    return [tl.map_elementwise(divide_if_safe, a, b)]


def test_a_mapped_function_divides_and_shifts_only_where_it_would(launch):
    a, b = np.array([[5, -(2**31), 7, 0, 2**30, 100, 9, 0], [0, -1, 2, 0, 2, 40, 0, 99]], np.int32)
    assert_array_equal(
        apply_to_rows(launch, map_division, [a, b], 1), [[-1, 7, 4, -1, 9, 22, -1, 0]]
    )


@ridge.jit
def look_up_two(table0, table1, i, j):
    first = tl.load(table0 + i) if 0 <= i < 4 else -1.0
    return first, tl.load(table1 + j) if 0 <= j < 4 else -1.0


@ridge.jit
def look_up(table, out):
    i = tl.arange(0, 4)[:, None] * 2 + tl.arange(0, 2)
    (found,) = tl.map_elementwise(look_up_two, table, (i - 2) * (1 + (i > 5) * 9999), pack=2)
    tl.store(out + i, found)


def test_a_mapped_function_loads_only_where_it_would(launch):
    table, out = np.arange(4, dtype=np.float32) + 10, np.zeros(8, np.float32)
    launch(look_up, (1,), table, out)
    assert_array_equal(out, [-1, -1, 10, 11, 12, 13, -1, -1])


@ridge.jit
def report(x, SCALE: tl.constexpr):
    i = tl.arange(0, 2)
    value, n = tl.load(x + i), -tl.program_id(0) - 2
    print(f"{n=} ({n:#x}): {i} has {value:6.2f}, 100%s of {SCALE:.1f}")
    tl.device_print(f"after {n}", i)


def test_an_f_string_prints_values(launch, capfd):
    launch(report, (1,), np.array([1.5, -2], np.float16), 0.26)
    assert sorted(capfd.readouterr().out.splitlines()) == [
        "pid (0, 0, 0) idx (0) after -2: 0",
        "pid (0, 0, 0) idx (0) n=-2 (0xfffffffe): 0 has   1.50, 100%s of 0.3",
        "pid (0, 0, 0) idx (1) after -2: 1",
        "pid (0, 0, 0) idx (1) n=-2 (0xfffffffe): 1 has  -2.00, 100%s of 0.3",
    ]


@ridge.jit
def describe_target(out):
    tl.store(out, tl.target_info.is_cuda() + tl.target_info.cuda_capability_geq(9))
    tl.store(out + 1, tl.sum(tl.full([tl.extra.cuda.num_threads()], 1, tl.int32)))
    tl.store(out + 2, tl.extra.cuda.smid() >= 0)
    tl.store(out + 3, tl.extra.cuda.globaltimer())


def test_a_kernel_knows_its_target_and_warps(launch, device):
    out = np.zeros(4, np.int64)
    for warps in 2, 8:
        before = time.monotonic_ns()
        launch(describe_target, (1,), out, num_warps=warps)
        if device != "cuda":
            assert out[0] == device.startswith("emu") * (1 if "sm_8" in device else 2)
        assert list(out[1:3]) == [32 * warps, 1]
        assert out[0] or before <= out[3] <= time.monotonic_ns()
