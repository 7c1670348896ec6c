"""Indices that the CPU takes apart without gathers or divisions, against NumPy."""

import ctypes
import itertools
import mmap

import numpy as np
import pytest

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["cpu:avx512", "cpu:avx2"])


@ridge.jit
def divide_by_scalar(quotients, remainders, a, b):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    divisor = tl.load(b)
    tl.store(quotients + i, tl.load(a + i) // divisor)
    tl.store(remainders + i, tl.load(a + i) % divisor)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_division_by_a_scalar_is_exact_up_to_the_limits(launch, dtype):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    for divisor in [0, 1, -1, 2, 3, -7, 641, 65537, 2**30 + 1, 2**31 - 1, -(2**31), least, most]:
        top = (2**31 - 1) // (abs(divisor) or 1) * abs(divisor)
        edges = [max(top - 1, 0), top, 2**31 - 1, 0] * 16 + [least, least + 1, most, -1] * 16
        a = np.append(edges, np.random.default_rng(0).integers(-(2**31), 2**31, 128)).astype(dtype)
        quotients, remainders = np.empty((2, a.size), dtype)
        launch(divide_by_scalar, (4,), quotients, remainders, a, np.array([divisor], dtype))
        with np.errstate(all="ignore"):
            want = np.fmod(a, dtype(divisor))
            np.testing.assert_array_equal(remainders, want)
            np.testing.assert_array_equal(quotients, (a - want) // dtype(divisor))


@ridge.jit
def look_up(out, x, n, start, d, FORM: tl.constexpr):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    j = start + i
    at = (j // d % 5, j // d * 3 + j % d, j // 8, 3 * j + 1, j ^ 5, -j, j & 63)[FORM]
    tl.store(out + i, tl.load(x + 2000 + at, i < n), i < n)


def quotient(a, b):
    return (a - np.fmod(a, b)) // b


FORMS = [
    lambda j, d: np.fmod(quotient(j, d), 5),
    lambda j, d: quotient(j, d) * 3 + np.fmod(j, d),
    lambda j, d: quotient(j, 8),
    lambda j, d: 3 * j + 1,
    lambda j, d: j ^ 5,
    lambda j, d: -j,
    lambda j, d: j & 63,
]


@pytest.mark.parametrize("form", range(len(FORMS)))
def test_indices_with_a_pattern(launch, form):
    x = (np.arange(4001) * 7 % 127).astype([np.float32, np.int8, np.float64][form % 3])
    for start, d in [(8, 49), (3, 200), (-104, 3), (-75, -40)]:
        out = np.zeros(500, x.dtype)
        launch(look_up, (4,), out, x, 500, start, d, form)
        np.testing.assert_array_equal(out, x[2000 + FORMS[form](start + np.arange(500), d)])


@ridge.jit
def swap_pairs(x, pitch, n, FORM: tl.constexpr):
    row, i = tl.arange(0, 4)[:, None] * pitch, tl.arange(0, 32)[None, :]
    if FORM == "strided":
        at = x + row + 2 * i
        even, odd = tl.load(at, i < n), tl.load(at + 1, i < n)
        tl.store(at + 1, even, i < n)
        tl.store(at, -odd, i < n)
    else:
        at = x + (row + 2 * i)[:, :, None] + tl.arange(0, 2)
        even, odd = tl.split(tl.load(at, (i < n)[:, :, None]))
        tl.store(at, tl.join(-odd, even), (i < n)[:, :, None])


@pytest.mark.parametrize(("form", "pitch"), [("strided", 64), ("strided", 7), ("split", 64)])
def test_pairs(launch, form, pitch):
    """With a pitch of 7, the two stores share elements, and the later one must win."""
    x, n = np.arange(256, dtype=np.float32), 27
    want, at = x.copy(), np.arange(4)[:, None] * pitch + 2 * np.arange(n)
    want[at + 1] = x[at]
    want[at] = -x[at + 1]
    launch(swap_pairs, (1,), x, pitch, n, form)
    np.testing.assert_array_equal(x, want)


@ridge.jit
def multiply_complex(out, x, n, start, FORM: tl.constexpr):
    even = 2 * (start + tl.program_id(0) * 64 + tl.arange(0, 64))
    odd = even + 1
    end = 2 * (n // 2) if FORM == "whole" else n
    a, b = tl.load(x + even, even < end, 0), tl.load(x + odd, odd < end, 0)
    tl.store(out + even, a * a - b * b, even < end)
    tl.store(out + odd, 2 * a * b, odd < end)


@pytest.mark.parametrize("form", ["whole", "cut"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_masks_that_count_the_elements_of_pairs(launch, dtype, form):
    x, out = (np.arange(640) % 23).astype(dtype), np.zeros(640, dtype)
    end = 602 if form == "whole" else 603
    launch(multiply_complex, (5,), out, x, 603, 3, form)
    x[:6] = x[end:] = 0
    want = ((x[::2] + 1j * x[1::2]) ** 2).astype(np.complex128).view(np.float64)
    np.testing.assert_array_equal(out, want)


@ridge.jit
def number_rows(out, first, second, third):
    at = tl.program_id(0) * first + tl.program_id(1) * second + tl.program_id(2) * third
    row = out + at + tl.arange(0, 4)
    tl.store(row, tl.load(row) + at + 1)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_each_program_runs_once_in_whatever_order_its_strides_suggest(launch, order):
    out = np.zeros((7, 31, 5, 4), np.int32)
    launch(
        number_rows, tuple(out.shape[a] for a in order), out, *(out.strides[a] // 4 for a in order)
    )
    np.testing.assert_array_equal(out.ravel(), np.arange(out.size) // 4 * 4 + 1)


@ridge.jit
def widen_rows(out, x, n, start, width, pitch):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    j = start + i
    values = tl.load(x + 3000 + j // width % 9 * pitch + j % width, i < n)
    tl.store(out + i // width * pitch + i % width, values, i < n)


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.int8])
def test_runs_of_any_length_also_where_the_index_is_negative_or_wraps(launch, dtype):
    x, i = (np.arange(6000) * 7 % 127).astype(dtype), np.arange(1999, dtype=np.int32)
    for start, width in [(3, 49), (5, 5), (-333, 71), (2**31 - 701, 130), (7, 255)]:
        out, want = np.zeros((2, 400 * 301), dtype)
        j = (start + i.astype(np.int64)).astype(np.int32).astype(np.int64)
        at = np.fmod(quotient(j, width), 9) * 301 + np.fmod(j, width)
        want[i // width * 301 + i % width] = x[3000 + at]
        launch(widen_rows, (8,), out, x, i.size, start, width, 301)
        np.testing.assert_array_equal(out, want)


@ridge.jit
def bend_rows(out, x, y, n, start: tl.int64, width, shift, FORM: tl.constexpr):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    row, column = (start + i) // width % 64, (start + i) % width
    at, on = x + row * width, i < n
    if FORM == "rotate":
        at += ((column - shift) % width + width) % width
    elif FORM == "reflect":
        at += width - 9 - tl.abs(width - 9 - tl.abs(column - shift))
    elif FORM == "clamp":
        at += tl.minimum(tl.maximum(column - shift, 0), width - 9)
    elif FORM == "concatenate":
        at = tl.where(column < shift, at + column, y + row * shift + column)
    elif FORM == "triangle":
        at += tl.where(column <= row, column, 2 * column)
    else:
        at += column * shift
    tl.store(out + i, tl.load(at, on), on & (column != 1) & (column < width - 2))


BENDS = {
    "rotate": lambda row, column, width, shift: (column - shift) % width,
    "reflect": lambda row, column, width, shift: width - 9 - abs(width - 9 - abs(column - shift)),
    "clamp": lambda row, column, width, shift: np.clip(column - shift, 0, width - 9),
    "concatenate": lambda row, column, width, shift: (
        column + (column >= shift) * (7 + row * (shift - width))
    ),
    "triangle": lambda row, column, width, shift: np.where(column <= row, column, 2 * column),
    "transpose": lambda row, column, width, shift: column * shift,
}


@pytest.mark.parametrize("form", BENDS)
def test_runs_end_where_an_index_changes_sides(launch, form):
    """The last start needs all 64 bits from the middle on."""
    dtype = [np.float32, np.int8, np.float64][list(BENDS).index(form) % 3]
    x, i = np.random.default_rng(0).integers(1, 100, 22000).astype(dtype), np.arange(5003)
    for start, width, shift in [(3, 58, 5), (7, 21, 3), (9, 290, 7), (2**31 - 2501, 37, 5)]:
        out = np.zeros(i.size, dtype)
        launch(bend_rows, (20,), out, x, x[7:], i.size, start, width, shift, form)
        row, column = (start + i) // width % 64, (start + i) % width
        want = x[row * width + BENDS[form](row, column, width, shift)]
        np.testing.assert_array_equal(out, want * ((column != 1) & (column < width - 2)))


@ridge.jit
def drift_rows(out, x, n, start, width, turn, FORM: tl.constexpr):
    i = tl.program_id(0) * 512 + tl.arange(0, 512)
    row, column = (start + i) // width, (start + i) % width
    if FORM == "plane":
        at = row // turn * 3000 + row % turn * 7 + column
    elif FORM == "mirror":
        at = tl.abs(row - turn) * 5 + tl.minimum(row, 2 * turn) + column
    elif FORM == "diagonal":
        at = tl.maximum(column, row - turn) + row
    elif FORM == "falling":
        at = (turn - row) // 90 * 40 + column + 9000
    elif FORM == "single":
        at = tl.where(row == turn, 2 * column, column) + row
    elif FORM == "square":
        at = row * row // 128 + column
    else:
        at = (row - turn + 2147483647).to(tl.int64) // 2**28 * 100 + column + 9000
    tl.store(out + i, tl.load(x + at, i < n), i < n)


DRIFTS = {
    "plane": lambda row, column, turn: row // turn * 3000 + row % turn * 7 + column,
    "mirror": lambda row, column, turn: abs(row - turn) * 5 + np.minimum(row, 2 * turn) + column,
    "diagonal": lambda row, column, turn: np.maximum(column, row - turn) + row,
    "falling": lambda row, column, turn: quotient(turn - row, 90) * 40 + column + 9000,
    "single": lambda row, column, turn: np.where(row == turn, 2 * column, column) + row,
    "square": lambda row, column, turn: row * row // 128 + column,
    "wrapping": lambda row, column, turn: (
        quotient((row - turn + 2**31 - 1).astype(np.int32), 2**28) * 100 + column + 9000
    ),
}


@pytest.mark.parametrize("form", DRIFTS)
def test_runs_that_drift_evenly_until_some_row(launch, form):
    x, i = np.arange(40000, dtype=np.float32), np.arange(9001)
    for start, width, turn in [(3, 9, 301), (5, 21, 160), (0, 37, 115), (7, 8, 177), (9, 8, 178)]:
        out = np.zeros(i.size, np.float32)
        launch(drift_rows, (18,), out, x, i.size, start, width, turn, form)
        np.testing.assert_array_equal(out, DRIFTS[form](*divmod(start + i, width), turn))


@ridge.jit
def move_rows(out, x, height, width, shift, FORM: tl.constexpr, ROWS: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * 128 + tl.arange(0, 128)[None, :]
    on = inside = (rows < height) & (columns < width)
    at = rows * width + columns
    if FORM == "rotate":
        at = rows * width + (columns + width - shift) % width
        on &= rows != 2
    elif FORM == "shift":
        at -= shift
        on &= (columns >= shift) & (rows >= 3)
    elif FORM == "flip":
        at = rows * width + width - 1 - columns
    tl.store(out + rows * (width + 9) + columns, tl.load(x + at, on, 0) + 1, inside)


@pytest.mark.parametrize(("form", "rows"), [("rotate", 8), ("shift", 8), ("flip", 1), ("same", 1)])
@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_rows_of_any_length_end_where_they_should(launch, dtype, form, rows):
    for width in [5, 8, 17, 40, 64, 100, 129, 300]:
        x = np.random.default_rng(0).integers(1, 100, (300, width)).astype(dtype)
        out, want = np.zeros((2, 300, width + 9), dtype)
        moved = {"flip": x[:, ::-1], "same": x}.get(form, np.roll(x, 3, 1))
        if form == "rotate":
            moved[2] = 0
        elif form == "shift":
            moved[:3] = moved[:, :3] = 0
        want[:, :width] = moved + 1
        launch(move_rows, (-(-300 // rows), -(-width // 128)), out, x, 300, width, 3, form, rows)
        np.testing.assert_array_equal(out, want)


@ridge.jit
def mask_bytes(out, x, n, width, start, low, high):
    i = tl.program_id(0) * 512 + tl.arange(0, 512)
    column = start + i % width
    on = (column > low) & (column <= high) & (column.to(tl.int64) < 2147483640)
    tl.store(out + i, tl.load(x + i // width * 200 + i % width, (i < n) & on, 0), i < n)


def test_masks_on_a_row_of_bytes_also_where_its_index_wraps(launch):
    x, i = (np.arange(9000) % 99 + 1).astype(np.int8), np.arange(3000)
    top = 2**31 - 1
    for start, low, high in [(0, 2, 140), (-9, -200, 63), (7, 70, top), (top - 90, -top + 9, top)]:
        out, column = np.ones(i.size, np.int8), (start + i % 150).astype(np.int32)
        launch(mask_bytes, (6,), out, x, i.size, 150, start, low, high)
        on = (column > low) & (column <= high) & (column < 2147483640)
        np.testing.assert_array_equal(out, x[i // 150 * 200 + i % 150] * on)


def test_a_row_that_is_updated_in_place_is_done_once(launch):
    x = np.zeros(128, np.float32)
    launch(move_rows, (1, 1), x, x, 1, 100, 0, "same", 1)
    np.testing.assert_array_equal(x, np.arange(x.size) < 100)


@ridge.jit
def read_table(out, table, codes):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(table + (tl.load(codes + i) & 15), i != 7, 99))


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.int8])
def test_a_small_table_is_read_without_touching_the_pages_beside_it(launch, dtype):
    pages = np.frombuffer(mmap.mmap(-1, 3 * mmap.PAGESIZE), dtype).reshape(3, -1)
    pages[1] = np.arange(pages.shape[1]) % 90
    for page in pages[::2]:
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(page.ctypes.data), mmap.PAGESIZE, 0) == 0
    codes, out = np.random.default_rng(0).integers(0, 16, 64, np.int32), np.empty(64, dtype)
    for table in (pages[1, :16], pages[1, 100:116], pages[1, -16:]):
        launch(read_table, (1,), out, table, codes)
        np.testing.assert_array_equal(out, np.where(np.arange(64) == 7, 99, table[codes]))
