"""Block pointers, tensor descriptors, atomics and pointer conversions, against NumPy."""

import numpy as np
import pytest
from harness import ATOMIC_UPDATES
from numpy.testing import assert_array_equal

import ridge
import ridge.language as tl
from ridge.tools.tensor_descriptor import TensorDescriptor


@ridge.jit
def copy_blocks(source, padded, doubled, rows, columns, PADDING: tl.constexpr):
    # The first block hangs over the top and the left of the array.
    reads = tl.make_block_ptr(source, (rows, columns), (columns, 1), (-2, -1), (4, 8), (1, 0))
    writes = tl.make_block_ptr(doubled, (columns, rows), (1, columns), (-1, -2), (8, 4), (0, 1))
    whole = tl.make_block_ptr(padded, (12, 8), (8, 1), (0, 0), (4, 8), (1, 0))
    for _ in range(3):
        block = tl.load(reads, boundary_check=(0, 1), padding_option=PADDING)
        tl.store(whole, block.to(whole.dtype.element_ty))
        tl.store(writes, 2 * block.T, boundary_check=(0, 1))
        reads, writes, whole = (
            tl.advance(reads, (4, 0)),
            writes.advance((0, 4)),
            whole.advance((4, 0)),
        )


@pytest.mark.parametrize("padding, fill", [("zero", 0), ("nan", np.nan)])
def test_block_pointers(launch, padding, fill):
    source = np.arange(1, 36, dtype=np.float32).reshape(7, 5)
    padded, doubled = np.ones((12, 8), np.float32), np.zeros_like(source)
    launch(copy_blocks, (1,), source, padded, doubled, 7, 5, padding)
    assert_array_equal(padded, np.pad(source, ((2, 3), (1, 2)), constant_values=fill))
    assert_array_equal(doubled, 2 * source)


@ridge.jit
def shift_block(reads, writes, top):
    writes.atomic_add([top, 0], reads.load([top + 1, 2]).to(writes.dtype))


@ridge.jit
def add_shifted(source, target, rows):
    reads = tl.make_tensor_descriptor(source, [rows, 12], [12, 1], [4, 16])
    writes = tl.make_tensor_descriptor(target, reads.shape, reads.strides, reads.block_shape)
    shift_block(reads, writes, tl.program_id(0) * reads.block_shape[0])


def test_descriptors(launch):
    source, target = np.arange(84, dtype=np.int32).reshape(7, 12), np.ones((7, 12), np.int32)
    launch(add_shifted, (2,), source, target, 7)
    assert_array_equal(target, 1 + np.pad(source[1:, 2:], ((0, 1), (0, 2))))


@ridge.jit
def update(target, values, old, UPDATE: tl.constexpr):
    i = tl.arange(0, 16)
    tl.store(old + i, UPDATE(target + i, tl.load(values + i), i != 5), i != 5)


@pytest.mark.parametrize(
    "name, dtype",
    [(name, np.uint32) for name in ATOMIC_UPDATES]
    + [(name, t) for name in ("max", "min") for t in (np.int64, np.float32, np.float64)]
    + [("add", np.float16), ("xchg", np.float32)],
)
def test_atomics(launch, name, dtype):
    before, values = np.random.default_rng(0).integers(-50, 50, (2, 16)).astype(dtype)
    target, old = before.copy(), before[5].repeat(16)
    launch(update, (1,), target, values, old, getattr(tl, "atomic_" + name))
    assert_array_equal(old, before)
    assert_array_equal(
        target, np.where(np.arange(16) != 5, ATOMIC_UPDATES[name](before, values), before)
    )


@ridge.jit
def swap_twos(target, old):
    i = tl.arange(0, 4)
    tl.store(old + i, tl.atomic_cas(target + i, 2, -i))


@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.int64])
def test_compare_and_swap(launch, dtype):
    target, old = np.array([1, 2, 3, 2], dtype), np.zeros(4, dtype)
    launch(swap_twos, (1,), target, old)
    assert (target.tolist(), old.tolist()) == ([1, -1, 3, -3], [1, 2, 3, 2])


@ridge.jit
def reinterpret(words, out, flags):
    i = tl.arange(0, 8)
    last_byte = (words.to(tl.int64) + 7).to(tl.pointer_type(tl.uint8))
    values = tl.load(last_byte - i.to(tl.uint8))
    tl.store(out + i, values, mask=tl.load(flags + i))
    tl.store(flags + i, values & 6)


def test_pointer_casts_and_boolean_arrays(launch):
    words = np.array([0x04030201, 0x08070605], np.uint32)
    out, flags = np.zeros(8, np.int32), np.arange(8) != 2
    launch(reinterpret, (1,), words, out, flags)
    assert out.tolist() == [8, 7, 0, 5, 4, 3, 2, 1]
    assert flags.view(np.uint8).tolist() == [0, 1, 1, 1, 1, 1, 1, 0]


@ridge.jit
def persistent_matmul(a, b, c, M, N, K, BLOCK: tl.constexpr):
    """Rows past the edge are redirected to row 0, so the promise of contiguity fails there. The
    idiom is common, because Triton acts on it only along the axis of unit stride."""
    columns = tl.cdiv(N, BLOCK)
    for tile in tl.range(tl.program_id(0), tl.cdiv(M, BLOCK) * columns, tl.num_programs(0)):
        m = tile // columns * BLOCK + tl.arange(0, BLOCK)
        n = tile % columns * BLOCK + tl.arange(0, BLOCK)
        rows = tl.max_contiguous(tl.multiple_of(tl.where(m < M, m, 0), BLOCK), BLOCK)
        cols = tl.max_contiguous(tl.multiple_of(n % N, BLOCK), BLOCK)
        total = tl.zeros((BLOCK, BLOCK), tl.float32)
        for start in range(0, K, BLOCK):
            k = start + tl.arange(0, BLOCK)
            lhs = tl.load(a + rows[:, None] * K + k[None, :], mask=k[None, :] < K)
            rhs = tl.load(b + k[:, None] + cols[None, :] * K, mask=k[:, None] < K)
            total = tl.dot(lhs, rhs, total)
        tl.store(c + m[:, None] * N + n[None, :], total, (m[:, None] < M) & (n[None, :] < N))


def test_promises_about_clamped_rows(launch):
    a, b = (np.random.default_rng(n).integers(-3, 4, (n, 48)).astype(np.float16) for n in (37, 21))
    c = np.zeros((37, 21), np.float32)
    launch(persistent_matmul, (2,), a, b, c, 37, 21, 48, 16)
    assert_array_equal(c, a.astype(np.float32) @ b.T)


@ridge.jit
def add_under_lock(lock, total, rows):
    i = tl.arange(0, 64)
    pointers = rows + tl.program_id(0) * 64 + i
    tl.multiple_of(pointers, 16)
    row = tl.load(pointers)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    if tl.load(lock + 1) == 0:
        tl.atomic_xchg(lock + 1, 1)
    else:
        row += tl.load(total + i)
    tl.store(total + i, row)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


def test_spin_lock(launch):
    rows = np.arange(9 * 64, dtype=np.int32).reshape(9, 64)
    lock, total = np.zeros(2, np.int32), np.full(64, -1, np.int32)
    launch(add_under_lock, (9,), lock, total, rows)
    assert_array_equal(total, rows.sum(0))


@ridge.jit
def copy_atomically(source, target, n):
    i = tl.arange(0, 256)
    tl.atomic_store(target + i, tl.atomic_load(source + i, i < n), i != 1, sem="relaxed")


@pytest.mark.parametrize("dtype", [np.bool_, np.float16, np.int64])
def test_atomic_loads_and_stores(launch, dtype):
    source, target = (np.arange(200) % 7).astype(dtype), np.ones(256, dtype)
    source.flags.writeable = False
    launch(copy_atomically, (1,), source, target, 200)
    assert_array_equal(target, [source[0], 1, *source[2:], *[0] * 56])


@ridge.jit
def hand_over(data, flags, out):
    i = tl.arange(0, 128)
    if tl.program_id(0) == 0:
        tl.atomic_poll(flags, 7)
        tl.store(out + i, tl.load(data + i))
        seen = tl.atomic_poll(flags + tl.arange(0, 2), 7, timeout_ns=2000)
        tl.store(out + 128 + tl.arange(0, 2), seen)
    else:
        tl.store(data + i, i)
        tl.atomic_store(flags, 7)


def test_polling(launch):
    data, flags, out = np.zeros(128, np.int32), np.zeros(2, np.int16), np.zeros(130, np.int32)
    launch(hand_over, (2,), data, flags, out)
    assert_array_equal(out, [*range(128), 1, 0])


@ridge.jit
def move_rows(source, target, rows):
    picks = tl.load(rows + tl.arange(0, 8))
    target.scatter(source.gather(picks, 4), 7 - tl.arange(0, 8), -4)


def test_descriptors_gather_scatter_and_round(device):
    if device == "cuda":
        pytest.skip("the descriptors hold host arrays")
    x = np.random.default_rng(0).standard_normal((5, 16), np.float32)
    y, rows = np.ones((7, 16), np.float32), np.array([0, 4, 4, -1, 5, 2, 1, 3], np.int32)
    source = TensorDescriptor.from_tensor(x, [1, 16], round_f32_to_tf32=True)
    move_rows[(1,)](source, TensorDescriptor.from_tensor(y, [1, 16]), rows)
    # In its normal range, fp16 has the precision of tf32.
    padded = np.pad(x.astype(np.float16), ((0, 1), (0, 4)))
    assert_array_equal(y, np.hstack([padded[rows[:0:-1], 8:], np.ones((7, 4))]))


@ridge.jit
def clear(p: tl.const):
    tl.store(p + 1, 0)


def test_a_const_pointer_cannot_be_written_through():
    with pytest.raises(ridge.CompilationError, match="annotated with tl.const"):
        clear[(1,)](np.zeros(2))
