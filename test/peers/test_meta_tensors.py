"""Predictions from tensors that have shapes and no memory."""

import pytest
import torch

import ridge
import ridge.language as tl

ROWS, COLS = 1 << 16, 1 << 20  # 256 GiB


@ridge.jit
def copy_rows(y, x, lengths, stride, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    length = tl.load(lengths + row)
    for start in range(0, length, BLOCK):
        i = start + tl.arange(0, BLOCK)
        tl.store(y + row * stride + i, tl.load(x + row * stride + i, i < length), i < length)


def make_tuned(pre_hook=None):
    configs = [ridge.Config({"BLOCK": n}, pre_hook=pre_hook) for n in (128, 1024)]
    return ridge.autotune(configs, key=["stride"])(copy_rows)


def make_rows():
    return [torch.empty(ROWS, COLS, device="meta") for _ in range(2)]


def test_real_lengths_make_the_counts_exact_and_meta_ones_give_a_range():
    place = ridge.roofline(make_tuned(), (ROWS,), device="h100-sxm")
    lengths = torch.arange(ROWS, dtype=torch.int32) % 100 * 1000
    (point,) = place(*make_rows(), lengths, COLS)["points"]
    moved = 8 * lengths.sum().item() + 4 * ROWS
    assert (point["bytes"]["dram"], point["verdict"]) == (moved, "memory")

    chart = place(*make_rows(), lengths.to("meta"), COLS)
    (point,) = chart["points"]
    low, high = point["range"]["distinct_bytes"]
    assert point["verdict"] == "unknown" and low <= moved <= high
    assert "the number of iterations depends on data" in str(chart)


@pytest.mark.parametrize("hook", [None, lambda named: named["y"].zero_()])
def test_a_launch_is_tuned_for_a_described_card_and_runs_nothing(monkeypatch, hook):
    monkeypatch.setenv("RIDGE_DEVICE", "h100-sxm")
    kernel, lengths = make_tuned(hook), torch.empty(ROWS, dtype=torch.int32, device="meta")
    for _ in range(2):
        kernel[(ROWS,)](*make_rows(), lengths, COLS)
    assert (kernel.report["device"], kernel.report["measured"]) == ("h100-sxm", False)
    with pytest.raises(TypeError, match="cannot write the real array 'y'"):
        copy_rows[(1,)](torch.zeros(8), make_rows()[0], lengths, COLS, BLOCK=8)


def test_nothing_that_needs_memory_takes_one():
    arguments = *make_rows(), torch.ones(ROWS, dtype=torch.int32), COLS
    with pytest.raises(TypeError, match="name a card in RIDGE_DEVICE"):
        make_tuned()[(ROWS,)](*arguments)
    with pytest.raises(ValueError, match="cannot be measured"):
        ridge.roofline(make_tuned(), (ROWS,), measure=True)(*arguments)
    with pytest.raises(TypeError, match="argument 0 is a meta tensor"):
        ridge.emulator.launch("", "kernel", args=arguments[:1])
