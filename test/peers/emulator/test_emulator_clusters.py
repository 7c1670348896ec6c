"""Triton's and Gluon's PTX for clusters gives right answers, and planted faults are reported."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import triton
from numpy.testing import assert_array_equal
from programs import PROGRAMS, small_integers, wide
from test_emulator_blackwell import block_scales
from test_emulator_faults import replace
from triton.backends.compiler import GPUTarget
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource
from triton.experimental.gluon.language.nvidia.blackwell import TensorMemoryLayout
from triton_ptx import TritonLaunch

import ridge
from ridge import emulator

DOWN, ACROSS, SAME = [1, 0], [0, 1], [0, 0]

# The target, the rows of a block, and how each bit of its rank moves its part of a, b and c.
PRODUCTS = {
    "multicast": (90, 64, [DOWN], [SAME], [DOWN]),
    "multicast both ways": (90, 64, [DOWN, SAME], [SAME, ACROSS], [DOWN, ACROSS]),
    "multicast commit": (100, 128, [DOWN], [SAME], [DOWN]),
    "pair": (100, 128, [DOWN], [ACROSS], [DOWN]),
    "pair of 64 rows": (100, 64, [DOWN], [ACROSS], [DOWN]),
    "pairs with multicast": (100, 128, [DOWN, [2, 0]], [ACROSS, SAME], [DOWN, [2, 0]]),
}


def compile_with_gluon(name, signature, constants, target, blocks):
    kernel = runpy.run_path(str(Path(__file__).with_name("gluon_operations.py")))[name]
    source = GluonASTSource(kernel, signature | dict.fromkeys(constants, "constexpr"), constants)
    compiled = triton.compile(source, GPUTarget("cuda", target, 32), {"num_ctas": blocks})
    return compiled.asm["ptx"], compiled.metadata


def run_product(name, edit=lambda ptx: ptx):
    target, rows, *splits = PRODUCTS[name]
    m = rows << sum(bit[0] > 0 for bit in splits[2])
    n, k, depth, blocks = 128, 192, 64, 1 << len(splits[0])
    a, b, c = small_integers("e", m, k), small_integers("e", k, n, seed=1), np.zeros((m, n), "f")

    signature, tiles = {}, [(m, depth), (depth, n), (m, n)]
    types = gl.float16, gl.float16, gl.float32
    for key, tile, dtype, split in zip("abc", tiles, types, splits, strict=True):
        layout = gl.NVMMASharedLayout.get_default_for(list(tile), dtype, cga_layout=split)
        signature[key] = f"tensordesc<{dtype}[{tile[0]},{tile[1]}],{layout!r}>"
    if target == 90:
        sums = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16], splits[2])
    else:
        sums = TensorMemoryLayout((rows, n), 1, splits[2], two_ctas="pair" in name)
    constants = {"SUMS": sums, "MULTICAST": "multicast" in name}
    signature["K"], arguments = "i32", []
    ptx, about = compile_with_gluon("cluster_product", signature, constants, target, blocks)
    for array, tensor in zip((a, b, c), about.tensordesc_meta, strict=True):
        arguments.append(emulator.TensorMap(array, tensor["block_size"], 16 << tensor["swizzle"]))
        arguments += [*map(np.int32, array.shape), np.int64(array.shape[1]), np.int64(1)]
    arguments += [np.int32(k), None, None]
    counters = emulator.launch(edit(ptx), about.name, blocks, 128, about.shared, arguments)
    assert_array_equal(c, wide(a) @ wide(b))
    return ptx, counters, a.nbytes + b.nbytes


@pytest.mark.parametrize("name", PRODUCTS)
def test_products_of_a_cluster(name):
    ptx, counters, operand_bytes = run_product(name)
    assert (".multicast::cluster [" in ptx) == ("multicast" in name)
    assert ("tcgen05.mma.cta_group::2" in ptx) == ("pair" in name)
    assert counters.global_bytes_loaded == operand_bytes


@pytest.mark.parametrize("format, n", [("fp16", 64), ("e4m3", 128), ("e2m1", 256)])
def test_a_pair_with_operands_in_tensor_memory(format, n):
    if format == "fp16":
        lhs, rhs = a, b = small_integers("e", 256, 64), small_integers("e", n, 64, seed=1)
        a_scales = b_scales = None
    else:
        a, a_scales, lhs = block_scales.make_operand(256, 128, format, 32, True, seed=0)
        b, b_scales, rhs = block_scales.make_operand(n, 128, format, 32, True, seed=1)
    codes = {"fp16": "*fp16", "e4m3": "*fp8e4nv", "e2m1": "*u8"}[format]
    signature = {"a": codes, "b": codes, "c": "*fp32", "a_scales": "*u8", "b_scales": "*u8"}
    ptx, about = compile_with_gluon("pair_product", signature, {"N": n, "FORMAT": format}, 100, 2)
    assert "mma.cta_group::2" in ptx and ("cp.cta_group::2" in ptx) == (format != "fp16")
    c = np.zeros((256, n), "f")
    arguments = [a, b, c, a_scales, b_scales, None, None]
    emulator.launch(ptx, about.name, 2, 128, about.shared, arguments)
    assert_array_equal(c, wide(lhs) @ wide(rhs).T)


@pytest.mark.parametrize("target", ["sm_90", "sm_100"])
@pytest.mark.parametrize(
    "name", ["matmul_fp16", "matmul_tma_large", "attention_full", "softmax_aligned"]
)
def test_tritons_num_ctas(name, target):
    launch = TritonLaunch(target)
    PROGRAMS[name](lambda *args, **meta: launch(*args, **meta, num_ctas=2))
    assert ".reqnctapercluster 2" in launch.texts[0]


BARRIER = r"barrier\.cluster\.arrive\S*;\s+barrier\.cluster\.wait\S*;"


def without_barriers(ptx):
    return re.sub(BARRIER, "bar.sync 0;", ptx)


def in_first_iteration_only(ptx):
    """The barrier ahead of the copies stays only for the mbarriers' sake, and the others go."""
    once = r"setp.eq.u32 first, done, 0; mov.u32 done, 1; @first \1 @first \2"
    ptx = re.sub(r"(barrier\.cluster\.arrive\.relaxed\S*;)\s+(\S+;)", once, ptx)
    ptx = re.sub(r"\$L__func_begin0:", ".reg .pred first; .reg .u32 done; mov.u32 done, 0;", ptx)
    return replace(BARRIER, after="wgmma")(ptx)


@pytest.mark.parametrize(
    "name, edit, message",
    [
        ("multicast", without_barriers, "may not have started, or set up its mbarriers"),
        ("multicast", in_first_iteration_only, "(race|before the wait)(.|\n)* of program"),
        ("pair", without_barriers, "may not have started"),
        ("pair", replace(r"\.multicast::cluster(\.b64 \S+), %rs\d+", r"\1"), "deadlock|race"),
        ("multicast commit", replace(r"(mbarrier\.init.*), 2;", r"\1, 1;"), "race|before the wait"),
    ],
    ids=["no barrier", "early refill", "no barrier in a pair", "one commit", "one arrival"],
)
def test_planted_faults(name, edit, message):
    with pytest.raises(ridge.KernelFault, match=message):
        run_product(name, edit)
