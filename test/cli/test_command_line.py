"""The JSON of the `ridge` program, on every shipped kernel."""

import json
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

RAGGED = {
    "attention": "heads=2,seq_len=77,head_dim=32,causal=1",
    "attention_scores": "heads=2,seq_len=77,head_dim=32",
    "attention_softmax": "heads=2,seq_len=77,causal=1",
    "attention_values": "heads=2,seq_len=77,head_dim=32",
    "axpy": "n=1009",
    "bias_gelu": "M=7,N=1009",
    "layer_norm": "rows=7,cols=1009",
    "linear_gelu": "M=67,N=131,K=53",
    "matmul": "M=67,N=131,K=53,trans_b=1",
    "moe_gemm": "tokens=37,experts=5,N=67,K=53",
    "nearest_gemm": "n_queries=19,n_points=1009,dim=21",
    "nearest_pairwise": "n_queries=3,n_points=37,dim=21",
    "paged_decode": "sequences=3,shortest=1,longest=77,kv_heads=2,head_dim=32",
    "row_sum": "rows=7,cols=5003",
    "softmax": "rows=7,cols=1009",
    "stencil7": "nx=37,ny=11,nz=3",
    "sum": "n=50021",
}


def ridge(command, kernel, *flags):
    arguments = [ROOT / "build/bin/ridge", command, ROOT / f"kernels/{kernel}.py", "--json", *flags]
    result = subprocess.run(arguments, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_every_shipped_kernel_is_covered():
    assert set(RAGGED) == {path.stem for path in (ROOT / "kernels").glob("*.py")}


@pytest.mark.parametrize("kernel", RAGGED)
@pytest.mark.parametrize("device", ["cpu", "emu:sm_80"])
def test_shipped_kernels_tune_without_a_wrong_configuration(kernel, device):
    report = ridge("tune", kernel, "--device", device, "--set", RAGGED[kernel], "--budget", "2")
    assert report["measured"] == (device == "cpu")
    assert report["best"]["checked"]
    assert "wrong" not in {entry["status"] for entry in report["configs"]}


@pytest.mark.parametrize("dtype", ["fp16", "bf16", "fp64", "i8"])
def test_the_gemm_runs_in_each_type(dtype):
    sizes = f"M=33,N=47,K=65,trans_a=1,dtype={dtype}"
    config = "BLOCK_M=32,BLOCK_N=32,BLOCK_K=32"
    assert ridge("run", "matmul", "--device", "cpu", "--set", sizes, "--config", config)["correct"]


def test_a_described_card_ranks_the_whole_space():
    report = ridge("tune", "matmul", "--device", "h100-sxm", "--set", "M=4096,dtype=fp16")
    assert (report["format"], report["kernel"], report["measured"]) == (1, "matmul", False)
    assert len(report["configs"]) >= 1000
    assert report["best"] == report["configs"][0]

    best = report["best"]
    assert (best["status"], best["time_s"]) == ("kept", None)
    assert best["flops"] == pytest.approx(2 * 4096 * 1024 * 1024, rel=0.01)
    assert best["intensity"] == pytest.approx(best["flops"] / best["bytes"]["dram"])
    # The datasheet's rate is for 1.83 GHz, and the card boosts to 1.98 GHz.
    assert best["flops"] / (989.4e12 * 1.98 / 1.83) <= best["bound_s"] <= best["estimate_s"]

    estimates = [entry["estimate_s"] for entry in report["configs"] if entry["status"] != "invalid"]
    assert estimates == sorted(estimates)
    assert all(entry["reason"] for entry in report["configs"] if entry["status"] != "kept")


def test_a_prediction_knows_that_a_card_applies_block_scales():
    best = ridge("tune", "../bench/production/fp4_gemm", "--device", "b200-sxm")["best"]
    assert best["flops"] == 2 * 4096**3
    assert best["flops"] / 9.6e15 < best["bound_s"] < best["flops"] / 4.8e15


def test_the_tuner_adds_warp_specialisation_and_clusters_where_a_card_has_them():
    def list_twins(kernel, card):
        configs = [entry["config"] for entry in ridge("tune", kernel, "--device", card)["configs"]]
        twins = [config for config in configs if config.pop("specialise_warps", False)]
        assert all(configs.count(twin) == 2 for twin in twins)
        assert all(twin | {"num_ctas": 2} in configs for twin in twins)
        return twins

    twins = list_twins("attention", "h100-sxm")
    assert {"BLOCK_M": 128, "BLOCK_N": 128, "num_warps": 8, "num_stages": 2} in twins
    assert not list_twins("attention", "a100-sxm-80gb") and not list_twins("softmax", "h100-sxm")


@pytest.mark.parametrize(
    "kernel, sizes, tile, saved",
    [
        # Neighbours share the 256 columns of b, and have 128 rows of a each.
        ("matmul", "M=4096,N=4096,K=4096,dtype=fp16", {"BLOCK_N": 256, "BLOCK_K": 64}, 1 / 3),
        ("attention", "seq_len=4096", {"BLOCK_N": 128}, 1 / 2),
    ],
)
def test_a_cluster_reads_less_from_l2(tmp_path, kernel, sizes, tile, saved):
    tile = tile | {"BLOCK_M": 128, "num_warps": 8}
    # The last has too few rows for wgmma, and so for TMA.
    configs = [tile, tile | {"BLOCK_M": 32}]
    configs = [one | knob for one in configs for knob in ({"specialise_warps": 1}, {"num_ctas": 2})]
    (tmp_path / "configs.json").write_text(json.dumps(configs))
    flags = "--set", sizes, "--device", "h100-sxm", "--configs", tmp_path / "configs.json"
    entries = ridge("tune", kernel, *flags)["configs"]
    alone, paired, _, idle = (
        next(e for e in entries if e["config"].items() >= config.items()) for config in configs
    )
    assert paired["bytes"]["l2"] / alone["bytes"]["l2"] == pytest.approx(1 - saved, abs=0.03)
    assert idle["status"] == "duplicate"


def test_only_a_pair_of_blocks_holds_the_largest_tile(tmp_path):
    tile = {"BLOCK_M": 256, "BLOCK_N": 256, "BLOCK_K": 64, "num_warps": 8, "num_stages": 5}
    (tmp_path / "configs.json").write_text(json.dumps([tile, tile | {"num_ctas": 2}]))
    flags = "--set", "M=4096,N=4096,K=4096,dtype=fp16", "--configs", tmp_path / "configs.json"
    export = "--triton-configs", tmp_path / "best.py"
    paired, alone = ridge("tune", "matmul", "--device", "b200-sxm", *flags, *export)["configs"]
    assert ", num_ctas=2" in export[1].read_text()
    assert paired["config"]["num_ctas"] == 2 and alone["status"] == "invalid"
    # Each of the 16 x 16 programs reads its operands once, and writes its result.
    assert paired["bytes"]["l2"] == pytest.approx((2 * 16 + 1) * 4096**2 * 2, rel=0.01)


def test_the_cpu_times_a_small_share_and_no_duplicates(tmp_path):
    sizes = ["--device", "cpu", "--set", "M=128,N=128,K=128", "--no-cache"]
    report = ridge("tune", "matmul", *sizes)
    timed = [entry for entry in report["configs"] if entry["status"] == "timed"]
    distinct = [e for e in report["configs"] if e["status"] not in ("duplicate", "invalid")]
    assert len(distinct) >= 100 and 0 < len(timed) <= len(distinct) / 4
    assert report["best"] == min(timed, key=lambda entry: entry["time_s"])

    configs = [{**report["best"]["config"], "num_warps": warps} for warps in (2, 4, 8)]
    (tmp_path / "configs.json").write_text(json.dumps(configs), encoding="utf-16")
    report = ridge("tune", "matmul", *sizes, "--configs", tmp_path / "configs.json")
    assert [entry["config"] for entry in report["configs"]] == configs
    assert [entry["status"] for entry in report["configs"]] == ["timed", "duplicate", "duplicate"]


def test_every_block_of_the_softmax_is_complete():
    report = ridge("tune", "softmax", "--device", "h100-sxm")
    assert len({entry["config"]["BLOCK"] for entry in report["configs"]}) > 5
    assert not [entry for entry in report["configs"] if entry["status"] == "invalid"]
