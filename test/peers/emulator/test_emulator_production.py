"""Triton's PTX for the kernels of bench/production passes the tests that Ridge's does."""

import functools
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


def run_in_triton(name, grid, *args, target="sm_90", stages=3, reachable=()):
    # Triton gathers by TMA even on targets that cannot.
    launch = TritonLaunch("sm_100" if name == "routed_gemm" and target == "sm_90" else target)
    kernel = load_kernel(f"bench/production/{name}.py")
    launch(kernel, grid, *args, num_stages=stages, reachable=reachable)


@pytest.fixture(params=["sm_90", "sm_100", "sm_120"])
def run(request):
    return functools.partial(run_in_triton, target=request.param)


@pytest.mark.parametrize(
    "target, test",
    [
        ("sm_90", functools.partial(test_gpu_production.test_gated_gemm, flatten=False)),
        ("sm_100", test_gpu_production.test_linear_attention),
    ],
)
def test_a_race_of_tritons_is_reported(target, test):
    """A tile that both threads and an asynchronous dot read gets a stage too few in Triton's IR."""
    test(functools.partial(run_in_triton, target=target, stages=1))
    with pytest.raises(ridge.KernelFault, match="asynchronous (read|write) .* before the wait"):
        test(functools.partial(run_in_triton, target=target))


@pytest.mark.parametrize("target", ["sm_100", "sm_120"])
def test_gated_gemm(target):
    test_gpu_production.test_gated_gemm(functools.partial(run_in_triton, target=target), False)


@pytest.mark.parametrize("target", ["sm_90", "sm_120"])
def test_linear_attention(target):
    test_gpu_production.test_linear_attention(functools.partial(run_in_triton, target=target))


@pytest.mark.parametrize("flatten, specialise", [(True, False), (False, True)])
def test_persistent_gemm(flatten, specialise):
    launch = TritonLaunch("sm_90")
    multiply_persistently(launch, flatten, specialise)
    assert ("setmaxnreg" in launch.texts[0]) == specialise
