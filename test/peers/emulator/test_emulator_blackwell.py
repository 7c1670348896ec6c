"""Triton's PTX for Blackwell gives right answers, and faults planted in it are reported."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import triton
from harness import ROOT, load_kernel
from numpy.testing import assert_array_equal
from programs import E4M3, PROGRAMS, small_integers, wide
from test_emulator_faults import BARRIER, expect_report, replace
from triton.backends.compiler import GPUTarget
from triton.experimental.gluon._runtime import GluonASTSource
from triton_ptx import TritonLaunch

import ridge
from ridge import emulator

sys.path.append(str(ROOT / "test" / "gpu"))

from probes import block_scales

WAIT, EARLY = r"mbarrier\.try_wait.*\s+.*waitLoop;", r"mbarrier.arrive.shared.b64 _, \1;"
WITH_DOTS = [name for name in PROGRAMS if re.match("matmul|attention|dot_(e|i8|fp16)", name)]


def operation(name):
    return load_kernel("test/peers/emulator/blackwell_operations.py", name)


def multiply_persistently(launch, flatten=False, specialise=True):
    m, n, k = 304, 272, 336
    a, b, c = small_integers("e", m, k), small_integers("e", n, k), np.zeros((m, n), "e")
    kernel = load_kernel("bench/production/persistent_gemm.py")
    launch(kernel, (2,), a, b, c, m, n, k, 128, 128, 64, 2, flatten, specialise)
    assert_array_equal(c, wide(a) @ wide(b).T)


@pytest.mark.parametrize("name", WITH_DOTS)
def test_dots_on_sm_100(name):
    PROGRAMS[name](TritonLaunch("sm_100"))


@pytest.mark.parametrize("name", ["matmul_tma_large", "softmax_aligned"])
@pytest.mark.parametrize("target", ["sm_103", "sm_120"])
def test_other_targets(name, target):
    PROGRAMS[name](TritonLaunch(target))


@pytest.mark.parametrize("target", ["sm_100", "sm_120"])
@pytest.mark.parametrize("formats", block_scales.FORMATS)
def test_block_scales(formats, target):
    (left, right, group), k = formats, 512
    *a, lhs = block_scales.make_operand(128, k, left, group, True, seed=0)
    *b, rhs = block_scales.make_operand(128, k, right, group, True, seed=1)
    launch, c = TritonLaunch(target), np.zeros((128, 128), "f")
    launch(operation("scaled_dot"), (1,), *a, *b, c, k, *formats)
    # For mma.sync, Triton decodes an e2m1 that stands beside an 8-bit float.
    is_decoded = target == "sm_120" and formats.count("e2m1") == 1
    assert (".block_scale" in launch.texts[0]) != is_decoded
    assert_array_equal(c, lhs @ rhs.T)


def test_tensor_cores_read_transposed_bytes():
    m, n, k = 128, 256, 192
    a, b, c = small_integers(E4M3, k, m).T, small_integers(E4M3, k, n), np.zeros((m, n), "f")
    launch = TritonLaunch("sm_100")
    arguments = a, b, c, m, n, k, 1, m, n, 1, n, 1, 128, 256, 64, 8
    launch(load_kernel("kernels/matmul.py"), (1,), *arguments, num_warps=8)
    instruction = int(re.search(r"mov.b32\s+%r\d+, (13\d{7});", launch.texts[0])[1])
    assert instruction >> 15 & 3 == 3
    assert_array_equal(c, wide(a) @ wide(b))


def test_ldmatrix_transposes_bytes():
    a, b = small_integers(E4M3, 192, 128), small_integers(E4M3, 64, 64)
    launch, c = TritonLaunch("sm_120"), np.zeros((128, 64), "f")
    launch(operation("transposed_lhs"), (1,), a, b, c, 3)
    assert "m16n16.x2.trans" in launch.texts[0]
    assert_array_equal(c, wide(a).reshape(3, 64, 128).sum(0).T @ wide(b).T)


@pytest.mark.parametrize("flatten, specialise", [(True, False), (False, True), (True, True)])
def test_persistent_loops_and_roles(flatten, specialise):
    launch = TritonLaunch("sm_100")
    multiply_persistently(launch, flatten, specialise)
    assert ("setmaxnreg" in launch.texts[0]) == specialise


@pytest.mark.parametrize(
    "edit, message",
    [
        (replace(r"tcgen05\.commit\S* (\[.*\]);", EARLY, after="tcgen05.mma"), "race|before the"),
        (replace(WAIT, index=-1), "race|before the wait|more arrivals"),
        (replace(r"@%p\d+ tcgen05\.commit.*;", index=-1), "deadlock"),
    ],
    ids=["a stage is released early", "a stage is refilled early", "no sum is passed on"],
)
def test_faults_planted_in_roles(edit, message):
    with pytest.raises(ridge.KernelFault, match=message):
        multiply_persistently(TritonLaunch("sm_100", edit))


def test_gather_and_scatter():
    source, target = small_integers("e", 40, 128), np.zeros((40, 128), "e")
    from_rows, to_rows = np.random.default_rng(0).permuted(np.tile(np.arange(40), (2, 1)), axis=1)
    launch = TritonLaunch("sm_100")
    rows = from_rows.astype("i"), to_rows.astype("i")
    launch(operation("move_rows"), (1,), source, target, *rows, 40)
    assert "gather4" in launch.texts[0] and "scatter4" in launch.texts[0]
    expected = np.zeros_like(target)
    expected[to_rows[:32], :64] = source[from_rows[:32], 64:]
    assert_array_equal(target, expected)


@pytest.mark.parametrize("rows, warps", [(128, 4), (128, 8), (64, 4)])
@pytest.mark.parametrize("shape", ["16x64b", "16x128b", "16x256b"])
@pytest.mark.parametrize("access", ["ld", "st"])
def test_shapes_of_loads_and_stores(access, shape, rows, warps):
    """Each is paired with the shape that Triton's dots use, so a wrong one cannot cancel out."""
    kernels = runpy.run_path(str(Path(__file__).with_name("gluon_operations.py")))
    store, load = (shape, "32x32b") if access == "st" else ("32x32b", shape)
    constants = {"ROWS": rows, "STORE": store, "LOAD": load}
    signature = {"x": "*i32", "out": "*i32"} | dict.fromkeys(constants, "constexpr")
    source = GluonASTSource(kernels["through_tensor_memory"], signature, constants)
    compiled = triton.compile(source, GPUTarget("cuda", 100, 32), {"num_warps": warps})
    ptx, about = compiled.asm["ptx"], compiled.metadata
    assert f"tcgen05.{access}.sync.aligned.{shape}" in ptx
    x = np.arange(rows * 64, dtype="i")
    out = np.zeros_like(x)
    emulator.launch(ptx, about.name, (1,), 32 * warps, about.shared, [x, out, None, None])
    assert_array_equal(out, x)


@pytest.mark.parametrize(
    "edit, message",
    [
        (replace(WAIT, index=-1), "tensor memory.*before the wait"),
        (replace(r"tcgen05\.wait::st.*;"), "tensor memory.*before the wait"),
        (replace(r"@%p\d+ tcgen05\.dealloc.*;"), "not freed"),
        (replace(r"(tcgen05\.alloc.*), 128;", r"\1, 64;"), "out-of-bounds .* tensor memory"),
        (replace(r"(tcgen05\.ld.*\[%r\d+) \+ 0\]", r"\1 + 2097152]"), "reaches only lanes"),
        (replace(BARRIER, after="tcgen05.alloc"), "race|uninitialised read"),
    ],
    ids=["read early", "store not awaited", "leak", "too few columns", "other lanes", "no barrier"],
)
def test_planted_faults(edit, message):
    expect_report("matmul_tma_large", "sm_100", edit, message)
