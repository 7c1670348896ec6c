"""Ops of fla-core, unchanged, against PyTorch. On an emulated card it takes that card's paths."""

import os
import sys

import pytest
import torch
from harness import ROOT

sys.path.append(str(ROOT / "bench"))
from torch_ops import measure_error


@pytest.fixture(scope="module")
def ops():
    """fla asks for the device once, as it is imported."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "RIDGE_DEVICE", "emu:sm_90")
        import fla_ops

        yield {op.name: op for op in fla_ops.OPS}


def test_it_sees_the_emulated_card(ops):
    from fla import utils

    assert utils.IS_NVIDIA_HOPPER and utils.check_shared_mem("hopper")
    assert not torch.cuda.is_available()
    with torch.random.fork_rng():  # This would read the generator of any card that it saw.
        assert torch.cuda.get_device_properties(0).shared_memory_per_block_optin == 227 << 10


@pytest.mark.parametrize("device", ["cpu", "emu:sm_90"], indirect=True)
@pytest.mark.parametrize("name", ["l2norm", "fused_recurrent_gla", "chunk_simple_gla"])
def test_forward_and_backward(ops, name, device):
    # A card multiplies fp32 in tf32.
    limit = 1e-4 if device == "cpu" else 5e-3
    assert measure_error(ops[name], torch.float32, 70, 200) <= limit
