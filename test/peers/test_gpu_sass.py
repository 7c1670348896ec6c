"""What ptxas makes of Ridge's PTX: the main loop of each product has the fast instructions."""

import sys

import pytest
from harness import ROOT

sys.path.append(str(ROOT / "bench"))

import gpu_sass
from gpu_cases import CASES

NAMES = [
    "matmul_fp16_128x64x32_w4_s4",
    "matmul_fp32_128x128x32_w4_s3_bt",
    "reordered_fp16",
    "transposed_b_fp16",
    "transposed_b_i8",
    "wrapped_rows_fp16",
    "fused_epilogue_fp16",
    "two_dots_fp16",
    "gathered_rows_fp16",
    "attention_fp16_d128_128x64_causal",
]
# This tile needs one register more than the 128 with which four programs share an SM.
RELOADS = {("matmul_fp16_128x64x32_w4_s4", "sm_80"): 1}


@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", NAMES)
def test_main_loop(name, target):
    ptx, _ = next(case for case in CASES if case.name == name).launch.compile(target)
    figures = gpu_sass.measure(ptx)
    assert figures.loop_mma and figures.loop_ldgsts
    assert bool(figures.loop_ldsm) == (target == "sm_80"), "wgmma reads shared memory itself"
    assert figures.loop_lds == 0
    assert figures.loop_local <= RELOADS.get((name, target), 0)
    assert figures.loop_bar <= 2
    assert figures.widest_load_bits == figures.widest_store_bits == 128
    assert not figures.serialises_wgmma
