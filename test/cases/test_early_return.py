"""A return under a run-time condition ends that program only, also before a reduction and inside a
helper.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def bias_for(kind):
    if kind == 2:
        return 10.0
    if kind == 3:
        return -10.0
    return 0.5


@ridge.jit
def route(x, kinds, rows, out, stage, N: tl.constexpr):
    p = tl.program_id(0)
    i = tl.arange(0, N)
    kind = tl.load(kinds + p)
    if kind == 0:
        return
    tl.store(stage + p, 1)
    v = tl.load(x + tl.load(rows + p) * N + i)  # the row is out of bounds for kind 0
    if kind > 1:
        if tl.sum(v) < 0:
            tl.store(stage + p, 2)
            return
        v = v - tl.max(v)
    tl.store(out + p * N + i, v + bias_for(kind))


def test_early_return(launch):
    rng = np.random.default_rng(14)
    x = rng.integers(1, 9, (2, 256)).astype(np.float32) * np.array([[1], [-1]], np.float32)
    kinds = np.array([0, 1, 2, 3, 2, 0, 4], np.int32)
    rows = np.array([1 << 20, 1, 0, 0, 1, -(1 << 20), 0], np.int32)
    out, stage = np.full((7, 256), 99, np.float32), np.zeros(7, np.int32)
    launch(route, (7,), x, kinds, rows, out, stage, N=256)
    want = np.full((7, 256), 99.0)
    want[1] = x[1] + 0.5
    want[[2, 3, 6]] = x[0] - x[0].max() + np.array([[10], [-10], [0.5]])
    np.testing.assert_array_equal(out, want)
    assert stage.tolist() == [0, 1, 1, 1, 2, 0, 1]
