"""Atomics in each type, width, order and scope, and programs that rely on their ordering."""

import numpy as np
from harness import ATOMIC_UPDATES
from numpy.testing import assert_array_equal

import ridge
import ridge.language as tl
from probes.data import BF16, integers

ORDERS = ("relaxed", "acquire", "release", "acq_rel")
SCOPES = ("cta", "gpu", "sys")
WAYS = len(ORDERS) * len(SCOPES)

UPDATES = ATOMIC_UPDATES | {"cas": lambda old, new: np.where(old == 1, new, old)}


@ridge.jit
def swap_ones(pointers, values, sem: tl.constexpr, scope: tl.constexpr):
    return tl.atomic_cas(pointers, tl.full(values.shape, 1, values.dtype), values, sem, scope)


@ridge.jit
def update_each_way(targets, values, old, UPDATE: tl.constexpr, N: tl.constexpr):
    """The second update of each pair drops its result, and so may become a `red`."""
    i = tl.arange(0, N)
    x = tl.load(values + i)
    for way in tl.static_range(WAYS):
        at = way * N + i
        tl.store(old + at, UPDATE(targets + at, x, sem=ORDERS[way % 4], scope=SCOPES[way // 4]))
        UPDATE(targets + WAYS * N + at, x, sem=ORDERS[way % 4], scope=SCOPES[way // 4])


def atomic(launch, name, dtype, per_thread):
    n = 64 * per_thread
    before, values = integers(2, WAYS, n, dtype=dtype), integers(n, dtype=dtype)
    targets, old = before.copy(), np.zeros_like(before[0])
    update = swap_ones if name == "cas" else getattr(tl, f"atomic_{name}")
    launch(update_each_way, (1,), targets, values, old, update, n, num_warps=2)
    assert_array_equal(old, before[0])
    assert_array_equal(targets, np.broadcast_to(UPDATES[name](before, values), before.shape))


@ridge.jit
def add_under_lock(lock, total, N: tl.constexpr):
    i = tl.arange(0, N)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(total + i, tl.load(total + i) + i)
    tl.atomic_xchg(lock, 0)


def lock(launch, is_cooperative):
    total = np.zeros(1024, np.int32)
    # The emulator may have only two multiprocessors.
    programs, options = 2 if is_cooperative else 64, {"launch_cooperative_grid": is_cooperative}
    launch(add_under_lock, (programs,), np.zeros(1, np.int32), total, 1024, **options)
    assert_array_equal(total, programs * np.arange(1024))


@ridge.jit
def pass_on(tickets, flags, rows, N: tl.constexpr):
    """Each program waits for the one that started before it, and adds one to that one's row."""
    turn, i = tl.atomic_add(tickets, 1), tl.arange(0, N)
    while tl.load(flags + turn, volatile=True) == 0:
        pass
    tl.atomic_add(flags + turn, 0, sem="acquire")
    tl.store(rows + (turn + 1) * N + i, tl.load(rows + turn * N + i) + 1)
    tl.atomic_xchg(flags + turn + 1, 1, sem="release")


def chain_of_programs(launch):
    flags, rows = np.zeros(49, np.int32), np.zeros((49, 512), np.int32)
    flags[0], rows[0] = 1, np.arange(512)
    launch(pass_on, (48,), np.zeros(1, np.int32), flags, rows, 512)
    assert_array_equal(rows, np.arange(49)[:, None] + np.arange(512))


CASES = {
    lock: [(False,), (True,)],
    chain_of_programs: [()],
    atomic: [
        *[("add", dtype, count) for dtype in (np.float16, BF16) for count in (1, 2, 4, 8)],
        *[("add", np.float32, count) for count in (1, 2, 4)],
        *[("add", dtype, 1) for dtype in (np.float64, np.int32, np.int64)],
        ("add", np.int32, 2),
        *[("cas", dtype, 1) for dtype in (np.int16, np.int32, np.int64)],
        *[(name, t, 1) for name in ("xchg", "and", "or", "xor") for t in (np.int32, np.int64)],
        *[
            (name, dtype, 1)
            for name in ("max", "min")
            for dtype in (np.int32, np.uint32, np.int64, np.uint64)
        ],
    ],
}
