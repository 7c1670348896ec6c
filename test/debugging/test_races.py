"""Races between programs in global memory, which `reference` and the emulator report alike."""

import inspect
import re

import numpy as np
import pytest

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["reference", "emu:sm_90"], indirect=True)


def zeros(count, dtype=np.int32):
    return np.zeros(count, dtype)


def line_of(kernel, text):
    lines, start = inspect.getsourcelines(kernel.fn)
    return start + next(i for i, line in enumerate(lines) if text in line)


def find_race(kernel, grid, *args):
    """The element, the programs and the lines that the report names."""
    with pytest.raises(ridge.KernelFault, match="race between programs") as caught:
        kernel[grid](*args)
    text = str(caught.value)
    return (
        re.search(r"element -?\d+ of '\w+'", text)[0],
        set(re.findall(r"program (\(.*?\))", text)),
        {int(line) for line in re.findall(r"\.py:(\d+):", text)},
    )


@ridge.jit
def fill_tiles(out, step, distinct, BLOCK: tl.constexpr):
    program = tl.program_id(0) + tl.program_id(1)
    tl.store(out + program * step + tl.arange(0, BLOCK), 1 + program * distinct)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.int64])
def test_tiles_that_overlap_by_one_element(device, dtype):
    found = find_race(fill_tiles, (1, 2), zeros(256, dtype), 127, 1, 128)
    lines = {line_of(fill_tiles, "tl.store")}
    assert found == ("element 127 of 'out'", {"(0, 0, 0)", "(0, 1, 0)"}, lines)
    fill_tiles[(2,)](zeros(256, dtype), 128, 1, 128)


def test_equal_values_are_no_race(device):
    out = zeros(256)
    fill_tiles[(4,)](out, 32, 0, 128)
    assert out.sum() == 224


def test_the_check_can_be_turned_off(device, monkeypatch):
    monkeypatch.setenv("RIDGE_CHECK_RACES", "0")
    out = zeros(4)
    fill_tiles[(2,)](out, 0, 1, 4)
    assert set(out) <= {1, 2}
    monkeypatch.setenv("RIDGE_CHECK_RACES", "no")
    with pytest.raises(ridge.Error, match="RIDGE_CHECK_RACES is 'no'"):
        fill_tiles[(2,)](out, 0, 1, 4)


@ridge.jit
def shift(target, source, distance):
    value = tl.load(source + 1 + tl.program_id(0) + distance)
    tl.store(target + 1 + tl.program_id(0), value)


@pytest.mark.parametrize("distance, element", [(1, 2), (-1, 1)])
def test_a_load_races_with_a_store_before_or_after_it(device, distance, element):
    x = np.arange(4, dtype=np.int32)
    found = find_race(shift, (2,), x, x, distance)
    lines = {line_of(shift, "tl.load"), line_of(shift, "tl.store")}
    assert found == (f"element {element} of 'target'", {"(0, 0, 0)", "(1, 0, 0)"}, lines)
    shift[(2,)](x, x, 0)
    shift[(2,)](zeros(4), x, distance)


@ridge.jit
def share_scratch(out, scratch, distinct):
    tl.store(scratch, 7 + tl.program_id(0) * distinct)
    tl.debug_barrier()
    tl.store(out + tl.program_id(0), tl.load(scratch))


def test_a_program_may_read_back_what_all_write_alike(device):
    out = zeros(64)
    share_scratch[(64,)](out, zeros(1), 0)
    assert (out == 7).all()
    assert find_race(share_scratch, (64,), out, zeros(1), 1)[0] == "element 0 of 'scratch'"


@ridge.jit
def read_then_agree(out, flag):
    if tl.program_id(0) == 0:
        tl.store(out, tl.load(flag))
    tl.debug_barrier()
    tl.store(flag, 1)


def test_equal_stores_still_race_with_a_load_of_the_old_value(device):
    assert find_race(read_then_agree, (2,), zeros(1), zeros(1))[0] == "element 0 of 'flag'"


@ridge.jit
def arrive_at_three(x, which, ADDS: tl.constexpr):
    if tl.program_id(0) != which:
        tl.store(x, 3)
    elif ADDS:
        tl.atomic_add(x, 3)
    else:
        tl.store(x, 7)
        tl.debug_barrier()
        tl.store(x + 1, tl.load(x))
        tl.debug_barrier()
        tl.store(x, 3)


@pytest.mark.parametrize("adds", [False, True])
@pytest.mark.parametrize("which", [0, 1])
def test_a_value_that_is_equal_only_in_one_order(device, which, adds):
    assert find_race(arrive_at_three, (2,), zeros(2), which, adds)[0] == "element 0 of 'x'"


@ridge.jit
def accumulate(total, out, ZEROES: tl.constexpr, READS: tl.constexpr):
    if ZEROES and tl.program_id(0) == 0:
        tl.store(total, 0)
    tl.atomic_add(total, 1)
    if READS:
        tl.store(out + tl.program_id(0), tl.load(total))


def test_atomics_race_only_with_plain_accesses(device):
    total = zeros(1)
    accumulate[(50,)](total, zeros(50), False, False)
    assert total[0] == 50
    for mistake in (True, False), (False, True):
        lines = find_race(accumulate, (2,), zeros(1), zeros(2), *mistake)[2]
        assert line_of(accumulate, "atomic_add") in lines and len(lines) == 2


@ridge.jit
def add_under_lock(total, lock, TAKE: tl.constexpr, GIVE: tl.constexpr, SCOPE: tl.constexpr):
    i = tl.arange(0, 128)
    while tl.atomic_cas(lock, 0, 1, sem=TAKE, scope=SCOPE) == 1:
        pass
    tl.store(total + i, tl.load(total + i) + 1)
    if GIVE == "store":
        tl.debug_barrier()
        tl.store(lock, 0)
    else:
        tl.atomic_xchg(lock, 0, sem=GIVE)


@pytest.mark.parametrize(
    "take, give", [("acq_rel", "acq_rel"), ("acquire", "release"), ("acquire", "store")]
)
def test_a_lock_orders_its_holders(device, take, give):
    total = zeros(128)
    add_under_lock[(40,)](total, zeros(1), take, give, "gpu")
    assert (total == 40).all()


@pytest.mark.parametrize(
    "orders",
    [("relaxed", "release", "gpu"), ("acquire", "relaxed", "gpu"), ("acquire", "release", "cta")],
)
def test_a_lock_that_is_too_weak(device, orders):
    assert "of 'total'" in find_race(add_under_lock, (2,), zeros(128), zeros(1), *orders)[0]


@ridge.jit
def relay(values, flags, first):
    """Each program waits for the one before, and reads what that one or the first has written."""
    program = tl.program_id(0)
    seen = 1
    if program > 0:
        while tl.load(flags + program - 1, volatile=True) == 0:
            pass
        seen = tl.load(values + (0 if first else program - 1))
    tl.store(values + program, seen + 1)
    tl.debug_barrier()
    tl.store(flags + program, 1)


@pytest.mark.parametrize("first, last", [(0, 21), (1, 3)])
def test_volatile_flags_order_a_chain_of_programs(device, first, last):
    values = zeros(20)
    relay[(20,)](values, zeros(20), first)
    assert values[-1] == last


@ridge.jit
def signal_early(data, flag, out):
    if tl.program_id(0) == 0:
        tl.atomic_xchg(flag, 1)
        tl.store(data, 5)
    else:
        while tl.atomic_add(flag, 0) == 0:
            pass
        tl.store(out, tl.load(data))


def test_a_flag_covers_only_what_came_before_it(device):
    assert find_race(signal_early, (2,), zeros(1), zeros(1), zeros(1))[0] == "element 0 of 'data'"


@ridge.jit
def sum_in_last(parts, counter, out, WAITS: tl.constexpr, N: tl.constexpr):
    tl.store(parts + tl.program_id(0), 1 + tl.program_id(0))
    ticket = tl.atomic_add(counter, 1)
    if (ticket if WAITS else tl.program_id(0)) == N - 1:
        tl.store(out, tl.sum(tl.load(parts + tl.arange(0, N))))
        tl.store(counter, 0)


def test_the_last_to_count_may_read_all_but_not_the_last_by_id(device):
    out = zeros(1)
    sum_in_last[(64,)](zeros(64), zeros(1), out, True, 64)
    assert out[0] == 64 * 65 // 2
    # In order of ids the result is right, but only by luck.
    find_race(sum_in_last, (64,), zeros(64), zeros(1), out, False, 64)


@ridge.jit
def draw_tickets(counters, tickets, READS: tl.constexpr):
    lanes = tl.arange(0, 4)
    if tl.program_id(0) == 0:
        tl.store(tickets + lanes, tl.atomic_add(counters + lanes, 1, sem="relaxed"))
    elif READS:
        tl.store(tickets + 4, tl.load(counters + 2))
    else:
        tl.store(tickets + 4, tl.atomic_add(counters + 2, 1, sem="relaxed"))


def test_relaxed_updates_whose_results_are_used_race_only_with_a_plain_load(device):
    counters = zeros(4)
    draw_tickets[(2,)](counters, zeros(5), False)
    assert counters.tolist() == [1, 1, 2, 1]
    assert find_race(draw_tickets, (2,), zeros(4), zeros(5), True)[0] == "element 2 of 'counters'"


@ridge.jit
def count_in_rounds(parts, counter, out, rounds, WRITES_FIRST: tl.constexpr):
    for i in range(rounds):
        own = parts + tl.program_id(0) * rounds + i
        if WRITES_FIRST:
            tl.store(own, 1)
        before = tl.max(tl.atomic_add(counter + tl.zeros((4,), tl.int32), 1))
        if not WRITES_FIRST:
            tl.store(own, 1)
        if before == 4 * rounds * tl.num_programs(0) - 1:
            tl.store(out, tl.sum(tl.load(parts + tl.arange(0, 8))))


def test_each_repeat_of_an_update_releases_what_came_before_it(device):
    out = zeros(1)
    count_in_rounds[(4,)](zeros(8), zeros(1), out, 2, True)
    assert out[0] == 8
    element, _, _ = find_race(count_in_rounds, (4,), zeros(8), zeros(1), out, 2, False)
    assert element.endswith("of 'parts'")


@ridge.jit
def write_bytes(words, distance):
    tl.store(words.to(tl.pointer_type(tl.int8)) + tl.program_id(0) * distance, 1 + tl.program_id(0))


def test_programs_may_share_an_element_but_not_a_byte(device):
    write_bytes[(8,)](zeros(2), 1)
    assert find_race(write_bytes, (2,), zeros(2), 0)[0] == "element 0 of 'words'"


@ridge.jit
def copy_blocks(target, source, step):
    x = tl.make_tensor_descriptor(source, [64, 64], [64, 1], [32, 64])
    y = tl.make_tensor_descriptor(target, [64, 64], [64, 1], [32, 64])
    y.store([tl.program_id(0) * step, 0], x.load([tl.program_id(0) * 32, 0]))


def test_descriptors_are_checked(device):
    x = np.arange(4096, dtype=np.float32)
    copy_blocks[(2,)](np.zeros_like(x), x, 32)
    assert find_race(copy_blocks, (2,), np.zeros_like(x), x, 31)[0] == "element 1984 of 'target'"


@ridge.jit
def scatter(out, places, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + tl.load(places + i), i + 1)


def test_a_scatter_races_only_on_repeated_places(device):
    places = np.random.default_rng(0).permutation(4096).astype(np.int32)
    scatter[(32,)](zeros(4096), places, 128)
    places[-1] = places[0]
    element, programs, _ = find_race(scatter, (32,), zeros(4096), places, 128)
    assert (element, programs) == (f"element {places[0]} of 'out'", {"(0, 0, 0)", "(31, 0, 0)"})


@ridge.jit
def fill_rows(out, other, stride, columns):
    i = tl.arange(0, 8)
    tl.store(out + tl.program_id(0) * stride + i, 1, i < columns)
    tl.store(other, 2)


@pytest.mark.filterwarnings("error")
def test_a_store_into_the_gaps_of_a_view_is_a_warning(device):
    whole = zeros((4, 8))
    fill_rows[(4,)](whole[:, :6], whole[:, 6:], 8, 6)
    fill_rows[(4,)](whole[::-1, :6], zeros(1), -8, 6)
    with pytest.warns(ridge.KernelWarning, match="gap of a view: element (6|14) of 'out'") as seen:
        fill_rows[(2,)](whole[:, :6], zeros(1), 8, 7)
    assert [warning.lineno for warning in seen] == [line_of(fill_rows, "i < columns")]
    assert whole[0, 6] == 1
