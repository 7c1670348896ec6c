"""Dots in the forms that matter to `tcgen05`. Other targets use their own instructions for them."""

import numpy as np

from probes.dots import TYPES, run


def sum_in_tensor_memory(launch, lhs, rhs):
    run(launch, (lhs, rhs), (128, 32, 64), "CFC")


def lhs_in_tensor_memory(launch, dtype, rows):
    run(launch, (dtype, dtype), (rows, 16, 64), "CFC", negate=True)


CASES = {
    sum_in_tensor_memory: TYPES,
    lhs_in_tensor_memory: [(np.float16, 64), (np.int8, 128)],
}
