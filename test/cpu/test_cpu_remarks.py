"""A fast path that the CPU declines gets a remark with its reason, and other kernels get none."""

import numpy as np
import pytest

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["cpu:avx2"])


@ridge.jit
def product(c, a, b, depth, FORM: tl.constexpr):
    side, inner = tl.arange(0, 32), tl.arange(0, 16)
    acc = tl.zeros((32, 32), tl.float32)
    for k in range(0, depth, 32 if FORM == "every other" else 16):
        lhs = a + side[:, None] * depth + (k + inner)[None, :]
        left = tl.load(lhs, inner[None, :] % 2 == 0, 0) if FORM == "even columns" else tl.load(lhs)
        right = tl.load(b + (k + inner)[:, None] * 32 + side[None, :])
        acc += tl.dot(left, right * 2 if FORM == "doubled" else right)
    out = c + side[:, None] * 32 + side[None, :]
    if FORM == "lower triangle":
        tl.store(out, acc, side[:, None] >= side[None, :])
    else:
        tl.store(out, acc)


@ridge.jit
def add_in_a_branch(a, b):
    if a > b:
        tl.device_assert(a == a)
    return a + b


@ridge.jit
def copy(out, x, counter, FORM: tl.constexpr):
    i = tl.arange(0, 64)
    if FORM == "shifted":
        tl.store(x + 1 + i, tl.load(x + i))
    elif FORM == "in place":
        tl.store(x + i, tl.load(x + i) + 1)
    elif FORM == "gathered":
        tl.store(out + i, tl.load(x + i * i % 64))
    elif FORM == "branching sum":
        tl.store(out, tl.reduce(tl.load(x + i), 0, add_in_a_branch))
    elif FORM == "unrolled":
        for step in tl.static_range(33):
            tl.store(x + i, tl.load(x + i) + step)
    else:
        tl.store(out + i, tl.load(x + i))
    if FORM == "counted":
        tl.atomic_add(counter, 1)


def check_remarks(compiled, expected):
    assert len(compiled.remarks) == len(expected), compiled.remarks
    for remark, (loss, reason) in zip(compiled.remarks, expected, strict=True):
        assert loss in remark and reason in remark and __file__ in remark


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("plain", []),
        ("every other", [("not merged", "continue along K")]),
        ("doubled", [("not merged", "is computed")]),
        ("even columns", [("not merged", "not a bound"), ("not read in place", "not a bound")]),
        ("lower triangle", [("not done by its dot", "not an upper bound")]),
    ],
)
def test_a_dot_says_which_paths_it_misses(launch, form, expected):
    a, b, c = (np.ones(shape, np.float32) for shape in [(32, 64), (64, 32), (32, 32)])
    check_remarks(launch(product, (1,), c, a, b, 64, form), expected)


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("plain", []),
        ("in place", []),
        ("shifted", [("not fused with its loads", "may overwrite")]),
        ("gathered", [("never non-temporal", "not contiguous")]),
        ("counted", [("never non-temporal", "atomics")]),
        ("branching sum", [("one element at a time", "more than arithmetic")]),
        ("unrolled", [("no prefetches", "unrolling")]),
    ],
)
def test_a_nest_says_which_paths_it_misses(launch, form, expected):
    out, x = np.zeros(64, np.float32), np.ones(65, np.float32)
    compiled = launch(copy, (1,), out, x, np.zeros(1, np.int32), form)
    if "ymm" not in compiled.asm["asm"]:
        expected = [each for each in expected if "non-temporal" not in each[0]]
    check_remarks(compiled, expected)
