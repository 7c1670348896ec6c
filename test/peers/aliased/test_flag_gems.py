"""FlagGems imports, and runs kernels through its own launcher and its own subclass of the tuner."""

import pytest
import torch


@pytest.fixture
def flag_gems(monkeypatch, tmp_path):
    """It chooses a vendor as it is imported. NVIDIA's is what the emulator presents."""
    monkeypatch.setenv("RIDGE_DEVICE", "emu:sm_80")
    monkeypatch.setenv("GEMS_VENDOR", "nvidia")
    monkeypatch.setenv("FLAGGEMS_CACHE_DIR", str(tmp_path))
    import triton

    triton.runtime.driver.active.get_current_target()
    import flag_gems

    return flag_gems


def test_its_operators_agree_with_pytorch(flag_gems):
    x = torch.randn(8, 100)
    for _ in range(2):  # The second call launches the compiled kernel itself.
        torch.testing.assert_close(flag_gems.softmax(x, 1), x.softmax(1))
        torch.testing.assert_close(flag_gems.silu(x), torch.nn.functional.silu(x))
        torch.testing.assert_close(flag_gems.amax(x, [1]), x.amax(1))
