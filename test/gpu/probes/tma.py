"""Bulk copies and mbarriers, with tensor maps from the host and from the program itself."""

import numpy as np
from harness import load_kernel
from numpy.testing import assert_array_equal

import ridge
import ridge.language as tl
from probes.data import integers, product

MAPS = {"host_maps": [], "own_maps": ["host-maps"]}


def descriptor_matmul(launch, maps, depth, stages, m=80, n=40, k=264):
    a, b = integers(m, k, dtype=np.float16), integers(k, n, dtype=np.float16)
    c, kernel = np.ones((m, n), np.float32), load_kernel("test/kernels/matmul_tma.py")
    grid = ridge.cdiv(m, 64), ridge.cdiv(n, 32)
    options = {"num_stages": stages, "disabled_optimisations": MAPS[maps]}
    launch(kernel, grid, a, b, c, m, n, k, 64, 32, depth, **options)
    assert_array_equal(c, product(a, b))


def fallback(launch, maps, n, k):
    """Rows that TMA cannot address, which only the launch shows."""
    descriptor_matmul(launch, maps, 32, 3, n=n, k=k)


# Threads would store rows that are known to be aligned.
@ridge.jit(do_not_specialize=["N"])
def add_next_block(x, out, M, N, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    source = tl.make_tensor_descriptor(x, [M, N], [N, 1], [ROWS, COLUMNS])
    target = tl.make_tensor_descriptor(out, [M, N], [N, 1], [ROWS, COLUMNS])
    top = tl.program_id(0) * ROWS
    total = tl.zeros((ROWS, COLUMNS), x.dtype.element_ty)
    for step in tl.range(2, num_stages=2):
        total += source.load([top + step * ROWS, 0])
    target.store([top, 0], total)


def descriptor_copy(launch, maps, dtype, row_bytes, programs=3):
    """Each element size is a type of map, and each row length a swizzle."""
    columns = row_bytes // np.dtype(dtype).itemsize
    m = 16 * programs - 3
    x, out = integers(m, columns, dtype=dtype), np.ones((m, columns), dtype)
    options = {"num_warps": 1, "disabled_optimisations": MAPS[maps]}
    launch(add_next_block, (programs,), x, out, m, columns, 16, columns, **options)
    assert_array_equal(out, x + np.pad(x[16:], ((0, 16), (0, 0))))


def pool_of_maps(launch):
    """More programs than a card holds at once, so that slots are locked, freed and used again."""
    descriptor_copy(launch, "own_maps", np.int32, 16, programs=5000)


@ridge.jit
def square_each(x, out, shapes, count):
    """Multiplies matrices of 60 rows by their own transposes. `shapes` has each pitch and width."""
    for i in range(tl.program_id(0), tl.load(count), tl.num_programs(0)):
        pitch, width = tl.load(shapes + 2 * i), tl.load(shapes + 2 * i + 1)
        matrix = tl.make_tensor_descriptor(x + 8192, [60, width], [pitch, 1], [64, 32])
        acc = tl.zeros((64, 64), tl.float32)
        for k in range(0, width, 32):
            block = matrix.load([0, k])
            acc = tl.dot(block, block.T, acc)
        tl.store(out + (i * 64 + tl.arange(0, 64)[:, None]) * 64 + tl.arange(0, 64)[None, :], acc)


def get_squares(x, shapes):
    matrices = [x[8192 + np.arange(60)[:, None] * pitch + np.arange(n)] for pitch, n in shapes]
    return [np.pad(product(matrix, matrix.T), (0, 4)) for matrix in matrices]


def late_maps(launch, has_producer):
    """Each program describes one matrix after another, in the same few places of the pool."""
    shapes = np.int32([(32 + 8 * (i % 11), 24 * (i % 5)) for i in range(60)])
    x, out = integers(16384, dtype=np.float16), np.ones((60, 64, 64), np.float32)
    launch(square_each, (4,), x, out, shapes, np.int32([60]), specialise_warps=has_producer)
    assert_array_equal(out, get_squares(x, shapes))


ELEMENTS = [(np.int8, 16), (np.float16, 32), (np.float32, 64), (np.int64, 128), (np.float16, 256)]

CASES = {
    descriptor_matmul: [(m, *tile) for m in MAPS for tile in [(64, 3), (32, 4), (16, 2), (128, 1)]],
    descriptor_copy: [(maps, *element) for maps in MAPS for element in ELEMENTS],
    pool_of_maps: [()],
    late_maps: [(False,), (True,)],
    fallback: [(maps, *sizes) for maps in MAPS for sizes in [(41, 101), (42, 100)]],
}
