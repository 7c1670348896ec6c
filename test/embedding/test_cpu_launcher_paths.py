"""The CPU's fast paths that need the launcher's runtime or the C library."""

import numpy as np
import pytest
from test_ahead_of_time import OK, Launcher, write_kernel


def test_joined_programs_with_vector_math_and_updates(tmp_path, monkeypatch):
    source = """
    def add_powers(out, x, width):
        rows = tl.program_id(0) * 8 + tl.arange(0, 8)[:, None]
        columns = tl.program_id(1) * 16 + tl.arange(0, 16)[None, :]
        powers = tl.exp(tl.load(x + rows * width + columns, columns < width))
        tl.atomic_add(out + rows % 3 * width + columns, powers, columns < width)
    """
    monkeypatch.setenv("RIDGE_NUM_THREADS", "3")
    flags = "--signature", "*fp64,*fp64,i32", "--grid", "30,cdiv(width, 16)"
    launch = Launcher(tmp_path, write_kernel(tmp_path, source), *flags)
    x, out = np.random.default_rng(0).random((80, 3, 1000)), np.zeros((3, 1000))
    assert launch(out, x, 1000) == OK
    np.testing.assert_allclose(out, np.exp(x).sum(0), rtol=1e-13)


@pytest.mark.parametrize("threads, width", [(3, 300), (4, 4500)], ids=["one team", "two teams"])
def test_teams_share_out_the_depth(tmp_path, monkeypatch, threads, width):
    source = """
    def project(out, x, w, bias, depth, width):
        m, k = tl.arange(0, 16)[:, None], tl.arange(0, 32)
        n = tl.program_id(0) * 64 + tl.arange(0, 64)[None, :]
        total = tl.zeros((16, 64), tl.float32) + tl.load(bias + n, n < width)
        for first in range(0, depth, 32):
            rows = tl.load(x + m * depth + first + k[None, :], m < 2, 0)
            total += tl.dot(rows, tl.load(w + (first + k[:, None]) * width + n, n < width, 0))
        tl.atomic_add(out + m * width + n, total, (m < 2) & (n < width))
    """
    workload = """
        format = 1
        grid = ["cdiv(width, 64)"]
        problem = { depth = 64, width = 100 }
        [arguments]
        out = { type = "fp32", shape = [2, "width"] }
        x = { type = "fp32", shape = [2, "depth"] }
        w = { type = "fp32", shape = ["depth", "width"] }
        bias = { type = "fp32", shape = ["width"] }
    """
    monkeypatch.setenv("RIDGE_NUM_THREADS", str(threads))
    launch = Launcher(tmp_path, write_kernel(tmp_path, source, workload))
    generator, depth = np.random.default_rng(0), 32 * 47
    x, w, bias = (
        generator.integers(-4, 5, shape, np.int8).astype(np.float32)
        for shape in [(2, depth), (depth, width), width]
    )
    out = np.zeros((2, width), np.float32)
    assert launch(out, x, w, bias, depth, width) == OK
    np.testing.assert_array_equal(out, x @ w + bias)
    # One running sum would lose all these ones beside its first term.
    x[:], w[:], bias[:], out[:] = 1, 1, 2**26, 0
    assert launch(out, x, w, bias, depth, width) == OK
    assert out.min() > 2**26
