"""What the emulator counts while the shipped kernels run: access widths and bank conflicts."""

import numpy as np
import pytest
from harness import load_kernel

from ridge import cdiv, emulator


def count(launch, name, grid, args, **meta):
    """Compiles a kernel for `args`, and counts a launch of its PTX."""
    compiled = launch(load_kernel(f"kernels/{name}.py"), grid, *args, **meta)
    scalars = {int: np.int32, float: np.float32}
    # An integer that equals 1 is compiled in.
    passed = [a for a in args if not (isinstance(a, int) and a == 1)]
    passed = [scalars.get(type(a), np.asarray)(a) for a in passed]
    about = compiled.metadata
    block = 32 * about.num_warps
    return emulator.launch(compiled.asm["ptx"], about.name, grid, block, about.shared, passed)


@pytest.mark.parametrize("device", ["emu:sm_80"])
def test_an_odd_length_narrows_only_the_last_vector(launch):
    n = 100_003
    out, x, y = (np.ones(n, np.float32) for _ in range(3))
    counters = count(launch, "axpy", (cdiv(n, 1024),), [out, x, y, 2.0, n], BLOCK=1024)
    assert counters.global_bytes_loaded_by_width["16"] == 2 * 4 * (n - 3)
    assert counters.global_bytes_stored_by_width["16"] == 4 * (n - 3)


@pytest.mark.parametrize("device", ["emu:sm_80", "emu:sm_90"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("order, depth", [("C", 16), ("F", 32), ("C", 64)])
def test_matmul_has_no_bank_conflicts(launch, dtype, order, depth):
    a, b, c = (np.ones((128, 128), dtype, order=o) for o in ("C", order, "C"))
    strides = [stride // a.itemsize for array in (a, b, c) for stride in array.strides]
    blocks = {"BLOCK_M": 128, "BLOCK_N": 64, "BLOCK_K": depth, "GROUP_M": 1}
    counters = count(launch, "matmul", (2,), [a, b, c, 128, 128, 128, *strides], **blocks)
    assert counters.tensor_flops == 2 * 128**3
    assert counters.bank_conflicts == 0


@pytest.mark.parametrize("device", ["emu:sm_80", "emu:sm_90"])
def test_attention_has_no_bank_conflicts(launch):
    arrays = [np.ones((128, 64), np.float16) for _ in range(4)]
    blocks = {"HEAD_DIM": 64, "BLOCK_M": 64, "BLOCK_N": 32, "CAUSAL": False}
    counters = count(launch, "attention", (2, 1), [*arrays, 128, 128 * 64, 64, 0.125], **blocks)
    assert counters.shared_bytes_loaded > 0
    assert counters.bank_conflicts == 0
