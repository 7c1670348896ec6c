"""Random kernels give the reference interpreter's result on every device.

RIDGE_RANDOM_SEEDS=1000:2000 runs other seeds than the quick default.
"""

import functools
import os
import runpy

import kernel_generator as generator
import ml_dtypes
import numpy as np
import pytest

FIRST, END = map(int, os.environ.get("RIDGE_RANDOM_SEEDS", "0:60").split(":"))


def numpy_type(name):
    return ml_dtypes.bfloat16 if name == "bfloat16" else np.dtype(name)


@functools.cache
def make_array(name):
    rng, bound = np.random.default_rng(generator.TYPES.index(name)), generator.INPUT_BOUND
    return rng.integers(-bound, bound + 1, generator.INPUT_SIZE).astype(numpy_type(name))


def make_inputs(rng):
    arrays = map(make_array, generator.TYPES)
    table = rng.integers(0, generator.TABLE_SIZE, generator.TABLE_SIZE, dtype=np.int32)
    n, stride = rng.choice([1, 7, 16, 29, 48, 160]), rng.choice([1, 16, 37, 64, 64])
    return [*arrays, table, int(n), int(stride), int(rng.integers(generator.MAX_TRIPS + 1))]


@pytest.mark.parametrize("seed", range(FIRST, END))
def test_random_kernel(seed, launch, monkeypatch, tmp_path):
    written = generator.KernelGenerator(seed)
    path = tmp_path / f"random_{seed}.py"
    path.write_text(written.source)
    kernel = runpy.run_path(str(path))["kernel"]
    rng = np.random.default_rng(seed)
    inputs = make_inputs(rng)
    options = {"num_warps": int(rng.choice([1, 2, 4, 4, 8])), "num_stages": int(rng.integers(1, 5))}
    grid, size = (generator.PROGRAMS,), generator.PROGRAMS * generator.MAX_ELEMENTS
    actual, expected = (
        [np.full(size, 5, numpy_type(name)) for name in written.output_types] for _ in range(2)
    )

    launch(kernel, grid, *actual, *inputs, **options)
    monkeypatch.setenv("RIDGE_DEVICE", "reference")
    kernel[grid](*expected, *inputs)

    for got, want in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(
            got.astype(np.float64),
            want.astype(np.float64),
            err_msg=f"{path} with {options} and n, stride, trips = {inputs[-3:]}",
        )
