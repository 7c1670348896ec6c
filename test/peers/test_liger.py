"""Liger-Kernel's core ops, unchanged, against PyTorch on CPU tensors: forward and backward."""

import sys

import pytest
from harness import ROOT, triton_aliased

sys.path.append(str(ROOT / "bench"))
from torch_ops import TOLERANCES, measure_error

with triton_aliased():
    from liger_ops import CORE_OPS


@pytest.mark.parametrize("device", ["cpu", "emu:sm_80"], indirect=True)
@pytest.mark.parametrize("rows, columns", [(7, 211), (16, 1024)])
@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("op", CORE_OPS, ids=lambda op: op.name)
def test_forward_and_backward(op, dtype, rows, columns, device):
    assert measure_error(op, dtype, rows, columns) <= TOLERANCES[dtype]
