"""Triton's PTX for the kernels of bench/production passes the tests that Ridge's does."""

import sys

import pytest
from harness import ROOT, load_kernel
from test_emulator_blackwell import multiply_persistently
from triton_ptx import TritonLaunch

import ridge

sys.path.append(str(ROOT / "test" / "gpu"))

import test_gpu_production
from test_gpu_production import *  # noqa: F403

pytestmark = []


def run_in_triton(name, grid, *args, stages=3):
    # Triton gathers by TMA even on targets that cannot.
    launch = TritonLaunch("sm_100" if name == "routed_gemm" else "sm_90")
    launch(load_kernel(f"bench/production/{name}.py"), grid, *args, num_stages=stages)


@pytest.fixture
def run():
    return run_in_triton


def test_gated_gemm():
    """Triton has a stage too few for a tile that both the threads and a wgmma in flight read."""
    test_gpu_production.test_gated_gemm(lambda *args: run_in_triton(*args, stages=1), False)
    with pytest.raises(ridge.KernelFault, match="asynchronous write .* before the wait"):
        test_gpu_production.test_gated_gemm(run_in_triton, False)


@pytest.mark.parametrize("flatten, specialise", [(True, False), (False, True)])
def test_persistent_gemm(flatten, specialise):
    launch = TritonLaunch("sm_90")
    multiply_persistently(launch, flatten, specialise)
    assert ("setmaxnreg" in launch.texts[0]) == specialise
