"""Small kernels that reach the instructions which the larger ones leave out."""

import triton
import triton.language as tl


@triton.jit
def store_rows(out, rows, N: tl.constexpr):
    for r in tl.static_range(len(rows)):
        tl.store(out + r * N + tl.arange(0, N), rows[r])


@triton.jit
def one_dot(a, b, c, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    m, n, k = tl.arange(0, M), tl.arange(0, N), tl.arange(0, K)
    left, right = tl.load(a + m[:, None] * K + k[None, :]), tl.load(b + k[:, None] * N + n[None, :])
    tl.store(c + m[:, None] * N + n[None, :], tl.dot(left, right, out_dtype=c.dtype.element_ty))


@triton.jit
def functions(xs, out, N: tl.constexpr):
    x = tl.load(xs + tl.arange(0, N))
    powers = tl.exp(-x), tl.exp2(x), tl.log(x), tl.log2(x), tl.sqrt(x), tl.rsqrt(x)
    store_rows(out, powers, N)
    others = tl.sin(x * 65536), tl.cos(x), tl.erf(x), tl.floor(x), tl.ceil(x)
    store_rows(out + 6 * N, others, N)


@triton.jit
def float_arithmetic(xs, ys, out, N: tl.constexpr):
    x, y = tl.load(xs + tl.arange(0, N)), tl.load(ys + tl.arange(0, N))
    store_rows(out, (x + y, x - y, x * y, tl.minimum(x, y), tl.maximum(x, y), -tl.abs(x)), N)
    store_rows(out + 6 * N, (tl.where(x < y, x, -y), x >= y), N)


@triton.jit
def integer_arithmetic(xs, ys, out, N: tl.constexpr):
    x, y = tl.load(xs + tl.arange(0, N)), tl.load(ys + tl.arange(0, N))
    store_rows(out, (x * y - x, x // y, x % y, x << (y & 7), x >> (y & 7), ~x ^ y), N)
    others = tl.minimum(x, y), tl.maximum(x, y), x < y, x >= y, x // 7, tl.abs(x)
    store_rows(out + 6 * N, others, N)


@triton.jit
def casts(xs, a, b, c, d, e, f, g, h, source, back, N: tl.constexpr):
    i = tl.arange(0, N)
    x = tl.load(xs + i)
    outputs = a, b, c, d, e, f, g, h
    for r in tl.static_range(len(outputs)):
        tl.store(outputs[r] + i, x.to(outputs[r].dtype.element_ty))
    tl.store(back + i, tl.load(source + i).to(x.dtype))


@triton.jit
def integer_atomics(xs, cells, N: tl.constexpr):
    i = tl.arange(0, N)
    x = tl.load(xs + tl.program_id(0) * N + i)
    tl.atomic_add(cells + i, x)
    tl.atomic_min(cells + N + i, x, sem="relaxed")
    tl.atomic_max(cells + 2 * N + i, x, sem="acquire", scope="sys")
    tl.atomic_and(cells + 3 * N + i, x, sem="release")
    tl.atomic_or(cells + 4 * N + i, x)
    tl.atomic_xor(cells + 5 * N + i, x)
    tl.atomic_xchg(cells + 6 * N + i, 7)
    first = tl.load(cells + 7 * N + i, volatile=True)
    tl.atomic_cas(cells + 7 * N + i, first, tl.full((N,), 9, x.dtype))


@triton.jit
def float_atomics(xs, cells, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.atomic_add(cells + i, tl.load(xs + tl.program_id(0) * N + i))


@triton.jit
def spin_lock(lock, total, N: tl.constexpr):
    i = tl.arange(0, N)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(total + i, tl.load(total + i) + tl.program_id(0) * i)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@triton.jit
def sort_and_count(xs, ordered, counts, N: tl.constexpr, BINS: tl.constexpr):
    x = tl.load(xs + tl.arange(0, N))
    tl.store(ordered + tl.arange(0, N), tl.sort(x))
    tl.store(counts + tl.arange(0, BINS), tl.histogram(x, BINS))
