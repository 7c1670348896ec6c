"""Clusters: their barrier, messages between producers, and multicast copies."""

import numpy as np
from harness import load_kernel
from numpy.testing import assert_array_equal

import ridge
from probes import roles
from probes.data import integers, product


def banded_matmul(launch, ctas, band, m=256, n=256, k=208, tile=(64, 64, 32), **options):
    """Neighbours share a tile of `b`, or with bands of one row a tile of `a`."""
    a, b = integers(m, k, dtype=np.float16), integers(k, n, dtype=np.float16)
    c = np.full((m, n), np.nan, np.float16)
    grid = (ridge.cdiv(m, tile[0]) * ridge.cdiv(n, tile[1]),)
    arguments = a, b, c, m, n, k, k, 1, n, 1, n, 1, *tile, band
    compiled = launch(load_kernel("kernels/matmul.py"), grid, *arguments, num_ctas=ctas, **options)
    assert_array_equal(c, product(a, b))
    return compiled


def tall_matmul(launch, columns, **options):
    """Two blocks share each program's 256 rows."""
    return banded_matmul(launch, 2, 8, 400, 272, tile=(256, columns, 32), **options)


def persistent_pair(launch, maps):
    """One program has a tile more than the other."""
    return roles.persistent_matmul(launch, maps, num_ctas=2)


def shared_keys(launch, causal, ctas):
    return roles.attention_in_turns(launch, causal, 500, num_ctas=ctas)


CASES = {
    banded_matmul: [(2, 8), (2, 1), (4, 2), (8, 4), (2, 3, 192, 192), (4, 3, 192, 192)],
    tall_matmul: [(64,)],
    persistent_pair: [("host_maps",), ("own_maps",)],
    shared_keys: [(False, 2), (True, 4)],
}
