"""What `ridge tune` says of a card that is not there."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
GEMM = "matmul", "--set", "M=4096,N=4096,K=4096,dtype=fp16"


def ridge(command, kernel, *flags, device="a100-sxm-80gb", env=None):
    arguments = [ROOT / "build/bin/ridge", command, ROOT / f"kernels/{kernel}.py", *flags]
    done = subprocess.run(
        [*arguments, "--device", device], capture_output=True, text=True, env=env, check=True
    )
    return json.loads(done.stdout) if "--json" in flags else done.stdout


def write_configs(folder, *tiles):
    names = "BLOCK_M", "BLOCK_N", "BLOCK_K", "num_warps", "num_stages"
    path = folder / "configs.json"
    path.write_text(json.dumps([dict(zip(names, tile, strict=True)) for tile in tiles]))
    return "--configs", path


def test_a_gpu_is_predicted_for_cold_caches_unless_told_otherwise():
    default, cold, warm = (
        ridge("tune", "axpy", "--set", "n=1000000", "--json", *flags)
        for flags in ([], ["--caches", "cold"], ["--caches", "warm"])
    )
    assert [report["caches"] for report in (default, cold, warm)] == ["cold", "cold", "warm"]
    assert default["best"]["estimate_s"] == cold["best"]["estimate_s"] > warm["best"]["estimate_s"]


def test_a_cpu_can_be_timed_with_cold_caches():
    flags = "--set", "n=4096", "--caches", "cold", "--budget", "1", "--json"
    report = ridge("tune", "axpy", *flags, device="cpu")
    assert (report["caches"], report["best"]["status"]) == ("cold", "timed")


def test_the_table_shows_the_ceiling_and_intensity_that_tell_tiles_apart(tmp_path):
    configs = write_configs(tmp_path, (128, 128, 32, 4, 3), (32, 32, 32, 4, 3))
    header, large, small = ridge("tune", *GEMM, *configs).splitlines()[2:5]
    assert header.endswith("shared") and "tensor_fp16" in large
    # 128 bytes a clock on 108 SMs, at 65,536 FLOPs for each 12,288 bytes.
    assert "104 TFLOP/s  shared" in small
    assert float(small.split()[-1]) == pytest.approx(65536 / 12288, rel=0.02)


@pytest.mark.parametrize("device", ["emu:sm_80", "emu:sm_90"])
@pytest.mark.parametrize(
    ("kernel", "sizes", "config"),
    [
        ("matmul", "M=32,N=32,K=200,dtype=fp16", "BLOCK_M=32,BLOCK_N=32,BLOCK_K=32,num_warps=4"),
        ("matmul", "M=64,N=16,K=256,dtype=fp16", "BLOCK_M=64,BLOCK_N=16,BLOCK_K=64,num_warps=4"),
        ("attention", "heads=1,seq_len=64,head_dim=32", "BLOCK_M=16,BLOCK_N=16,num_warps=4"),
    ],
)
def test_the_bound_counts_no_more_shared_memory_than_the_code_uses(device, kernel, sizes, config):
    run = ridge("run", kernel, "--set", sizes, "--config", config, "--json", device=device)
    counters = run["counters"]
    moved = counters["shared_bytes_loaded"] + counters["shared_bytes_stored"]
    programs = run["grid"][0] * run["grid"][1]
    clock = {"emu:sm_80": 1.41e9, "emu:sm_90": 1.98e9}[device]
    assert run["bound_limit"] == "shared"
    assert 0.25 * moved < run["bound_s"] * clock * 128 * programs <= 1.001 * moved


@pytest.mark.parametrize(
    "complaint", ["48 bytes spill stores", "wgmma.mma_async instructions are serialized"]
)
def test_what_ptxas_finds_fault_with_does_not_lead(tmp_path, complaint):
    ptxas = tmp_path / "ptxas"
    # Its arguments are -v --gpu-name TARGET SOURCE -o OUTPUT. It faults programs of eight warps.
    ptxas.write_text(
        f'#!/bin/sh\necho cubin > "$6"\nif grep -q "ntid 256" "$4"; then echo "{complaint}"; fi\n'
    )
    ptxas.chmod(0o755)
    configs = write_configs(tmp_path, (128, 256, 64, 8, 3), (64, 128, 64, 4, 3))
    env = {**os.environ, "RIDGE_PTXAS": str(ptxas)}
    best, passed = ridge("tune", *GEMM, *configs, "--json", device="h100-sxm", env=env)["configs"]
    assert (best["config"]["num_warps"], best["spill_bytes"]) == (4, 0)
    assert passed["reason"].startswith("ptxas s") and passed["estimate_s"] == best["estimate_s"]
