"""Printing, the clock and assertions."""

import ctypes
import os
import tempfile

import numpy as np
import pytest

import ridge
import ridge.language as tl
from probes.data import integers, product


@ridge.jit
def show(x):
    tl.device_print("value", tl.load(x + tl.arange(0, 2)))


def printing(launch, dtype, texts):
    """The driver prints through the C library, which buffers."""
    flush, saved = ctypes.CDLL(None).fflush, os.dup(1)
    with tempfile.TemporaryFile("w+") as file:
        flush(None)
        os.dup2(file.fileno(), 1)
        try:
            launch(show, (1,), np.array([-3, 41], dtype))
            flush(None)
        finally:
            os.dup2(saved, 1)
            os.close(saved)
        file.seek(0)
        assert sorted(line.split()[-1] for line in file) == texts.split(",")


@ridge.jit
def wait_in_vain(flag, times, NANOSECONDS: tl.constexpr):
    tl.store(times, tl.extra.cuda.globaltimer())
    tl.store(flag, tl.atomic_poll(flag, 1, timeout_ns=NANOSECONDS))
    tl.store(times + 1, tl.extra.cuda.globaltimer())


def clock(launch):
    flag, times = np.full(1, 2, np.int32), np.zeros(2, np.int64)
    launch(wait_in_vain, (1,), flag, times, 5000)
    assert flag[0] == 0
    assert times[1] - times[0] >= 5000


@ridge.jit
def require_positive(x):
    tl.device_assert(tl.load(x + tl.arange(0, 256)) > 0, "not positive")


def assertion(launch):
    """On a card the failure ruins the context, so it comes last."""
    x = np.ones(256, np.int32)
    launch(require_positive, (1,), x)
    x[200] = 0
    with pytest.raises(ridge.KernelFault):
        launch(require_positive, (1,), x)


@ridge.jit
def square_while_asserting(x, out, count):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((64, 64), tl.float32)
    for index in range(count):
        tl.device_assert(index * 4096 + at < 3 * 4096, "past the third matrix")
        matrix = tl.load(x + index * 4096 + at)
        total = tl.dot(matrix, matrix, total)
    tl.store(out + at, total)


def assertion_beside_a_dot(launch):
    x, out = integers(4, 64, 64, dtype=np.float16), np.zeros((64, 64), np.float32)
    launch(square_while_asserting, (1,), x, out, 3)
    np.testing.assert_array_equal(out, product(x[:3], x[:3]).sum(0))
    with pytest.raises(ridge.KernelFault):
        launch(square_while_asserting, (1,), x, out, 4)


CASES = {
    printing: [(np.int16, "-3,41"), (np.float32, "-3.000000,41.000000")],
    clock: [()],
    assertion: [()],
    assertion_beside_a_dot: [()],
}
