"""Dots in the forms that matter to `tcgen05`. Other targets run them as they can."""

import numpy as np

from probes import block_scales, picked_rows
from probes.clusters import tall_matmul
from probes.dots import TYPES, lhs_from_a_dot, run


def sum_in_tensor_memory(launch, lhs, rhs):
    run(launch, (lhs, rhs), (128, 32, 64), "CFC")


CASES = {
    sum_in_tensor_memory: TYPES,
    lhs_from_a_dot: [(np.float16, 128, 4)],
    block_scales.run: [(formats,) for formats in block_scales.FORMATS],
    picked_rows.move_rows: [()],
    tall_matmul: [(128,)],
}
