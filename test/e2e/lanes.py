"""Runs a jit function of tiles on arrays."""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def _apply(out, inputs, FUNCTION: tl.constexpr, EXTRA: tl.constexpr, N: tl.constexpr):
    i = tl.arange(0, N)
    results = FUNCTION(*[tl.load(pointer + i) for pointer in inputs], *EXTRA)
    for row, result in enumerate(results):
        tl.store(out + row * N + i, result)


def apply_to_rows(launch, function, inputs, rows, dtype=None, extra=()):
    """The `rows` tiles that `function(*inputs, *extra)` returns, as one array."""
    count = len(inputs[0])
    size = ridge.next_power_of_2(count)
    out = np.zeros((rows, size), dtype or inputs[0].dtype)
    launch(_apply, (1,), out, tuple(np.resize(x, size) for x in inputs), function, extra, size)
    return out[:, :count]


def assert_same_floats(actual, expected, label=""):
    """Equal with the signs of zeros, though any NaN will do for another."""
    expected = np.asarray(expected, actual.dtype)
    np.testing.assert_array_equal(actual, expected, err_msg=label)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(
        np.signbit(actual[numbers]), np.signbit(expected[numbers]), err_msg=label
    )
