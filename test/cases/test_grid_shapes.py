"""Each program of a 1-, 2- or 3-axis grid runs once with the right ids, and a grid with a zero axis
runs nothing.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def visit(count, sizes):
    x = tl.program_id(0)
    y = tl.program_id(1)
    z = tl.program_id(2)
    at = (x * 4 + y) * 4 + z
    tl.atomic_add(count + at, 1)
    tl.store(sizes + at, tl.num_programs(0) * 100 + tl.num_programs(1) * 10 + tl.num_programs(2))


def test_grid_shapes(launch):
    for grid in ((0,), (3,), (0,), (2, 3), (4, 0), (2, 3, 4), (1, 1, 0), (1, 1, 2)):
        count, sizes = np.zeros((4, 4, 4), np.int32), np.zeros((4, 4, 4), np.int32)
        launch(visit, grid, count, sizes)
        x, y, z = (grid + (1, 1))[:3]
        want = np.zeros((4, 4, 4), np.int32)
        want[:x, :y, :z] = 1
        np.testing.assert_array_equal(count, want)
        np.testing.assert_array_equal(sizes, want * (100 * x + 10 * y + z))
