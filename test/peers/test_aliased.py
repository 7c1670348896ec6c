"""Runs the tests in `aliased` as users run theirs: under `python -m ridge`."""

import pytest
from harness import ROOT, run_python


@pytest.mark.parametrize("group", ["inductor users_kernels", "vllm", "fla flag_gems"])
def test_under_the_alias(group, tmp_path):
    files = [ROOT / f"test/peers/aliased/test_{name}.py" for name in group.split()]
    # Inductor's caches would hide changes to the code that Ridge makes it generate.
    done = run_python(
        "-m", "ridge", "-m", "pytest", "-q", *files, TORCHINDUCTOR_CACHE_DIR=str(tmp_path)
    )
    assert done.returncode == 0, done.stdout + done.stderr
