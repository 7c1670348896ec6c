"""A flattened nest starts each tile anew, and runs its epilogue even with no inner steps."""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def products(a, b, c, count, tiles, first, last):
    i = tl.arange(0, 64)
    k = tl.arange(0, 32)
    done = 0
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
        rows = (tile * 48 + i) % 160
        left = a + rows[:, None] * 96 + k
        total = tl.zeros((64, 64), tl.float32) + tile
        for step in range(first, last):
            right = tl.load(b + (step * 32 + k[:, None]) * 64 + i)
            total = tl.dot(tl.load(left), right, total)
            left += 32
        done += 1
        tl.store(c + tile * 4096 + i[:, None] * 64 + i, total * done)
    tl.store(count + tl.program_id(0), done)


def test_flattened_loops(launch):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-2, 3, shape).astype(np.float16) for shape in [(160, 96), (96, 64)])
    for tiles, first, last in [(5, 0, 3), (3, 2, 3), (3, 3, 2), (0, 0, 3)]:
        c, count = np.ones((5, 64, 64), np.float32), np.full(2, -1, np.int32)
        launch(products, (2,), a, b, c, count, tiles, first, last)
        depth = max(last - first, 0) * 32
        for tile in range(tiles):
            rows = a[(tile * 48 + np.arange(64)) % 160, :depth].astype(np.float32)
            total = tile + rows @ b[first * 32 :][:depth].astype(np.float32)
            np.testing.assert_array_equal(c[tile], total * (tile // 2 + 1))
        assert count.tolist() == [(tiles + 1) // 2, tiles // 2]
