"""Whole programs on `cuda`, with the stand-in driver in the real one's place."""

import json
import os
import subprocess

import pytest
from harness import ROOT, run_script

STAND_IN = ROOT / "build" / "test" / "driver"
RIDGE = ROOT / "build" / "bin" / "ridge"

pytestmark = pytest.mark.skipif(
    not (STAND_IN / "libcuda.so.1").exists(), reason="built without the CUDA Toolkit"
)

SMALL_GEMM = "kernels/matmul.py", "--set", "M=80,N=48,K=96,dtype=fp16"


def ridge(*arguments, **environment):
    environment = os.environ | {"LD_LIBRARY_PATH": str(STAND_IN)} | environment
    options = {"capture_output": True, "text": True, "timeout": 300}
    return subprocess.run([RIDGE, *arguments], cwd=ROOT, env=environment, check=False, **options)


def result_of(*arguments, **environment):
    done = ridge(*arguments, "--json", **environment)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("gpu", ["cuda", "cuda:1"])
def test_run_checks_and_times_a_kernel_that_needs_much_shared_memory(gpu):
    config = "BLOCK_M=128,BLOCK_N=128,BLOCK_K=64,GROUP_M=8,num_warps=4,num_stages=4"
    result = result_of("run", *SMALL_GEMM, "--config", config, "--device", gpu)
    assert result["correct"]
    # The stand-in charges 100 seconds for clearing the cache, which must not be timed.
    assert 0 < result["time_s"] < 1


def test_tune_takes_the_gpu_by_default_and_times_the_survivors():
    result = result_of("tune", *SMALL_GEMM, "--budget", "3", "--no-cache")
    times = [config["time_s"] for config in result["configs"] if config["status"] == "timed"]
    assert result["device"].startswith("cuda") and result["measured"]
    assert len(times) == 3 and result["best"]["time_s"] == min(times)


STRAYING_KERNEL = """
import triton
import triton.language as tl

@triton.jit
def stray(out, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    # Inline PTX keeps the interpreter from finding the fault first.
    place = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [i], tl.int32, True, 1)
    tl.store(out + place + (1 << 24) * (BLOCK == 128 or BLOCK == 512), 1.0)
"""
STRAYING_WORKLOAD = """
format = 1
grid = ["1024 // BLOCK"]
arguments.out = { type = "fp32", shape = [1024] }
space.BLOCK = [64, 128, 256, 512]
"""


def test_tune_goes_on_in_a_new_process_after_each_fault(tmp_path):
    (tmp_path / "stray.py").write_text(STRAYING_KERNEL)
    (tmp_path / "stray.toml").write_text(STRAYING_WORKLOAD)
    result = result_of("tune", tmp_path / "stray.py", RIDGE_CACHE_DIR=str(tmp_path))
    statuses = {entry["config"]["BLOCK"]: entry["status"] for entry in result["configs"]}
    assert statuses == {64: "timed", 128: "wrong", 256: "timed", 512: "wrong"}


@pytest.mark.parametrize(
    "client", ["None", "distributed.Client(processes=False, n_workers=1, dashboard_address=None)"]
)
def test_a_fault_costs_a_sweep_one_configuration(tmp_path, client):
    (tmp_path / "stray.py").write_text(STRAYING_KERNEL)
    (tmp_path / "stray.toml").write_text(
        STRAYING_WORKLOAD.replace("1024]", '"n"]') + "problem.n = 1024"
    )
    script = f"""
        import distributed, ridge
        problems = [{{"n": 1024}}, {{"n": 2048}}]
        for report in ridge.sweep({str(tmp_path / "stray.py")!r}, problems, client={client}):
            print(sorted(c["config"]["BLOCK"] for c in report["configs"] if c["status"] == "timed"))
        print(ridge._core.Buffer.copy_to("cuda", b"unharmed").read())
    """
    printed = run_script(
        tmp_path, script, LD_LIBRARY_PATH=str(STAND_IN), RIDGE_CACHE_DIR=str(tmp_path)
    )
    assert printed == "[64, 256]\n[64, 256]\nb'unharmed'\n"


@pytest.mark.parametrize(
    "error, reason", [("34", "stub"), ("100", "CUDA_ERROR_NO_DEVICE"), ("803", "CUDA error 803")]
)
def test_a_driver_that_does_not_start_means_no_gpu(error, reason):
    done = ridge("run", "kernels/axpy.py", "--device", "cuda", STAND_IN_INIT_ERROR=error)
    assert done.returncode == 1 and reason in done.stderr
    small = "kernels/softmax.py", "--set", "rows=4,cols=64"
    assert result_of("run", *small, STAND_IN_INIT_ERROR=error)["correct"]


def test_python_launches_on_the_gpu_that_holds_its_arrays(tmp_path):
    script = f"""
        import sys
        sys.path.append({str(ROOT / "test")!r})
        import numpy as np
        from harness import launch_guarded, load_kernel

        for gpu in "cuda:0", "cuda:1":
            x, out = np.arange(100, dtype="f"), np.zeros(100, "f")
            kernel = load_kernel("kernels/axpy.py")
            compiled = launch_guarded(gpu, kernel, (2,), out, x, x, 2.0, 100, BLOCK=64)
            print(compiled.asm["ptx"].partition(".target")[2].split()[0][:5], out.sum())
    """
    printed = run_script(tmp_path, script, LD_LIBRARY_PATH=str(STAND_IN))
    assert printed == "sm_80 14850.0\nsm_90 14850.0\n"


@pytest.mark.parametrize(
    "blackwell", [{}, {"STAND_IN_HAS_BLACKWELL": "1"}], ids=["sm_90", "sm_100"]
)
def test_clusters_divide_the_grid_or_share_a_tall_program(tmp_path, blackwell):
    script = f"""
        import ctypes, functools, sys
        sys.path += {[str(ROOT / "test"), str(ROOT / "test" / "gpu")]!r}
        from harness import launch_guarded
        from probes.clusters import banded_matmul

        launch = functools.partial(launch_guarded, "cuda:1")
        for m, rows in (256, 64), (192, 64), (656, 256):
            ptx = banded_matmul(launch, 4, 8, m, 64, 96, (rows, 64, 32)).asm["ptx"]
            print(ctypes.CDLL("libcuda.so.1").standInGetClusterBlocks(), "cta_group::2" in ptx)
    """
    printed = run_script(tmp_path, script, LD_LIBRARY_PATH=str(STAND_IN), **blackwell)
    assert printed == f"4 False\n3 False\n2 {bool(blackwell)}\n"


def test_tensor_maps_follow_the_arguments_from_launch_to_launch(tmp_path):
    script = f"""
        import sys
        sys.path.append({str(ROOT / "test")!r})
        import numpy as np
        from harness import launch_guarded, load_kernel

        kernel = load_kernel("test/kernels/matmul_tma.py")
        for k in 96, 96, 48, 0, 160:
            a, b = np.random.default_rng(k).integers(-2, 3, (2, 48 * k)).astype("e")
            a, b, c = a.reshape(48, k), b.reshape(k, 48), np.ones((48, 48), "e")
            compiled = launch_guarded("cuda:1", kernel, (1, 1), a, b, c, 48, 48, k, 64, 64, 32)
            assert "cp.async.bulk" in compiled.asm["ptx"] and (c == a @ b).all()
    """
    run_script(tmp_path, script, LD_LIBRARY_PATH=str(STAND_IN))


def test_the_kernel_uses_the_maps_that_the_driver_encodes():
    config = "BLOCK_M=64,BLOCK_N=64,BLOCK_K=32,GROUP_M=8,num_warps=4,num_stages=3"
    arguments = "run", *SMALL_GEMM, "--config", config, "--device", "cuda:1"
    encoded, refused = result_of(*arguments), result_of(*arguments, STAND_IN_REFUSES_MAPS="1")
    # The stand-in charges by the instruction, and the fallback runs many more.
    assert encoded["correct"] and refused["correct"]
    assert encoded["time_s"] < 0.7 * refused["time_s"]
