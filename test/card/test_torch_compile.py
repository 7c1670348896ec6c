"""Inductor's kernels, and users' kernels inside `torch.compile`, on CUDA tensors."""

import pytest
from harness import ROOT, run_python


@pytest.mark.usefixtures("gpu", "needs_real_card")
@pytest.mark.parametrize(
    "file, chosen", [("users_kernels", ""), ("inductor", "llama or workers or dynamic or backward")]
)
def test_under_the_alias(file, chosen, tmp_path):
    tests = ROOT / f"test/peers/aliased/test_{file}.py"
    command = "-m", "ridge", "-m", "pytest", "-q", tests, "-k", chosen
    done = run_python(*command, TORCHINDUCTOR_CACHE_DIR=str(tmp_path))
    assert done.returncode == 0, done.stdout + done.stderr
