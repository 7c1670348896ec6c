"""The CPU's fast paths that need the launcher's runtime or the C library."""

import numpy as np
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
