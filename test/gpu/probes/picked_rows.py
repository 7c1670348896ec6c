"""A descriptor's gathers and scatters."""

import numpy as np
from numpy.testing import assert_array_equal

import ridge
import ridge.language as tl
from probes.data import integers, product


@ridge.jit
def routed_matmul(a, b, c, sources, targets, M, K, TILE: tl.constexpr):
    """Row `targets[i]` of c is row `sources[i]` of a times b, which is transposed."""
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [1, TILE[2]])
    right = tl.make_tensor_descriptor(b, [TILE[1], K], [K, 1], [TILE[1], TILE[2]])
    result = tl.make_tensor_descriptor(c, [M, TILE[1]], [TILE[1], 1], [1, TILE[1]])
    i = tl.arange(0, TILE[0])
    rows = tl.load(sources + i)
    total = tl.zeros([TILE[0], TILE[1]], tl.float32)
    for k in range(0, K, TILE[2]):
        total = tl.dot(left.gather(rows, k), right.load([0, k]).T, total)
    result.scatter(total.to(tl.float16), tl.load(targets + i), 0)


def pick(matrix, rows):
    is_inside = (rows >= 0) & (rows < len(matrix))
    return np.where(is_inside[:, None], matrix[rows % len(matrix)], 0)


def route_rows(launch, tile=(128, 64, 64), k=208, **options):
    """Some numbers lie outside the matrix, on either side."""
    random, m = np.random.default_rng(3), tile[0] + 5
    a, b = integers(m, k, dtype=np.float16), integers(tile[1], k, dtype=np.float16)
    sources = random.integers(-3, m + 3, tile[0], np.int32)
    targets = random.permutation(np.arange(-3, m + 3, dtype=np.int32))[: tile[0]]
    c = np.full((m, tile[1]), 99, np.float16)
    expected, is_inside = c.copy(), (targets >= 0) & (targets < m)
    expected[targets[is_inside]] = product(pick(a, sources), b.T)[is_inside]
    launch(routed_matmul, (1,), a, b, c, sources, targets, m, k, tile, **options)
    assert_array_equal(c, expected)


@ridge.jit
def paged_sum(weights, pages, table, out, rows, count, D: tl.constexpr):
    cache = tl.make_tensor_descriptor(pages, [rows, D], [D, 1], [1, D])
    i, j = tl.arange(0, 128), tl.arange(0, 32)
    left = tl.load(weights + i[:, None] * 32 + j[None, :])
    total = tl.zeros([128, D], tl.float32)
    for step in range(count):
        total = tl.dot(left, cache.gather(tl.load(table + step * 32 + j), 0), total)
    tl.store(out + i[:, None] * D + tl.arange(0, D)[None, :], total)


def sum_pages(launch, count=5, width=128, **options):
    """Each iteration has other rows."""
    weights, pages = integers(128, 32, dtype=np.float16), integers(50, width, dtype=np.float16)
    table = np.random.default_rng(4).integers(-1, 52, (5, 32), np.int32)
    out = np.full((128, width), np.nan, np.float32)
    launch(paged_sum, (1,), weights, pages, table, out, len(pages), count, width, **options)
    expected = sum(product(weights, pick(pages, rows)) for rows in table[:count])
    assert_array_equal(out, expected)


@ridge.jit
def copy_rows(source, target, numbers, rows, columns, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    reader = tl.make_tensor_descriptor(source, [rows, columns], [columns, 1], [1, COLUMNS])
    writer = tl.make_tensor_descriptor(target, [rows, columns], [columns, 1], [1, COLUMNS])
    i = tl.arange(0, ROWS)
    writer.scatter(reader.gather(tl.load(numbers + i), 0), tl.load(numbers + ROWS + i), 0)


def move_rows(launch, rows=32, columns=40, width=64):
    """Only the running kernel can tell whether the rows are aligned."""
    numbers = np.random.default_rng(5).permutation(2 * rows).astype(np.int32)
    source = integers(2 * rows, columns, dtype=np.float16)
    target, expected = np.full_like(source, 9), np.full_like(source, 9)
    expected[numbers[rows:], :width] = source[numbers[:rows], :width]
    launch(copy_rows, (1,), source, target, numbers, 2 * rows, columns, rows, width)
    assert_array_equal(target, expected)
