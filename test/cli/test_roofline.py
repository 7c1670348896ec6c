"""`ridge roofline` against values worked out by hand."""

import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from pytest import approx

ROOT = Path(__file__).resolve().parents[2]
H100 = "--device h100-sxm"


def run(words):
    command = [ROOT / "build/bin/ridge", "roofline", *words.split()]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False)


def roofline(words):
    done = run(words + " --json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def place(kernel, flags):
    return roofline(f"kernels/{kernel}.py {flags} {H100}")["points"][0]


def figures(chart, key):
    return [point[key] for point in chart["points"]]


def test_the_roof_is_the_lower_ceiling_and_doubling_the_other_changes_nothing():
    works = " ".join(f"--work flops={intensity}G,bytes=1G" for intensity in (2, 20, 50, 150))
    report = roofline(
        f"{works} --peak 100T --bandwidth 1T --what-if peak=2x --what-if bandwidth=2x"
    )
    assert figures(report, "attainable_flops") == approx([2e12, 20e12, 50e12, 100e12])
    assert figures(report, "limit") == ["memory", "memory", "memory", "compute"]
    peak, bandwidth = report["what_if"]
    assert figures(peak, "attainable_flops") == approx([2e12, 20e12, 50e12, 150e12])
    assert figures(bandwidth, "attainable_flops") == approx([4e12, 40e12, 100e12, 100e12])


def test_an_h100s_ridges():
    works = "--work flops=1,bytes=1 --work flops=1,bytes=1,pipe=tensor_fp16"
    assert figures(roofline(f"{works} {H100}"), "ridge") == approx([20, 295], abs=0.5)


def test_intensities_counted_from_source():
    assert place("axpy", "")["intensity"] == approx(1 / 6)
    assert place("sum", "")["intensity"] == approx(1 / 4, rel=0.002)
    for n in (256, 1024):
        gemm = place("matmul", f"--set M={n},N={n},K={n} --config BLOCK_M=64")
        assert gemm["intensity"] == approx(n / 6)
    # Three matrices of 1 GB are far beyond the cache.
    gemm = place("matmul", "--set M=16384,N=16384,K=16384 --config BLOCK_M=64")
    assert gemm["intensity"] < 16384 / 6 / 2


@pytest.mark.parametrize("queries", [16, 64])
def test_only_the_gemm_form_of_scoring_gains_from_more_queries(queries):
    def requested(kernel, flags=""):
        point = place(kernel, f"--set n_queries={queries},n_points=1000000 {flags}")
        return point["flops"] / point["bytes"]["requested"]

    assert requested("nearest_pairwise") == approx(1 / 4, rel=0.01)
    gemm = requested("nearest_gemm", f"--config BLOCK_Q={queries},SPAN=65536")
    assert gemm == approx(queries / 2, rel=0.02)


SEQUENCE = (
    "--peak 20T --bandwidth 1T --launch 5us --set N=1000000 "
    "--work flops=N,bytes=12*N --work flops=N,bytes=12*N --fused flops=2*N,bytes=16*N"
)


def test_fusion_saves_a_launch_and_its_traffic():
    fusion = roofline(SEQUENCE)["fusion"]
    assert (fusion["separate"]["launches"], fusion["separate"]["bytes"]["dram"]) == (2, 24e6)
    assert fusion["separate"]["time_s"] == approx(34e-6)
    assert fusion["fused"]["time_s"] == approx(21e-6)
    assert (fusion["winner"], fusion["fused"]["time_source"]) == ("fused", "at the roof")


def test_a_slow_fused_kernel_wins_only_while_launches_dominate():
    words = SEQUENCE + ",bandwidth=250G --sweep N=1k:10M"
    report = roofline(words)
    assert report["fusion"]["fused"]["time_s"] == approx(69e-6)
    assert report["fusion"]["fused"]["bound_s"] == approx(21e-6)
    assert report["fusion"]["winner"] == "separate"
    change = {"point": None, "size": 125_000, "before": "fused", "after": "separate"}
    assert report["sweep"]["crossings"] == [change]
    assert "Fusion wins at first, then loses from N=125000." in run(words).stdout


def test_decode_is_bound_by_memory_and_prefill_by_compute():
    sizes = "--set N=2048,K=2048,dtype=fp16 --config BLOCK_M=128 --sweep M=1:1024"
    sweep = roofline(f"kernels/matmul.py {sizes} {H100}")["sweep"]
    assert [sample["size"] for sample in sweep["samples"]] == [2**i for i in range(11)]
    # While all fits the cache, a GEMM in fp16 does 2MNK FLOP for 2(MK + KN + MN) bytes.
    first = next(m for m in range(1, 1024) if m * 2048 / (2 * m + 2048) >= 989.4 / 3.35)
    assert sweep["crossings"] == [
        {"point": 0, "size": first, "before": "memory", "after": "compute"}
    ]


def test_flash_attention_does_not_move_the_scores():
    steps = " ".join(f"kernels/attention_{step}.py" for step in ("scores", "softmax", "values"))
    fusion = roofline(f"{steps} --fused kernels/attention.py --set seq_len=512 {H100}")["fusion"]
    operand, scores = 8 * 512 * 64 * 2, 8 * 512 * 512 * 2
    assert fusion["fused"]["bytes"]["dram"] == 4 * operand
    assert fusion["separate"]["bytes"]["dram"] == 4 * operand + 4 * scores
    assert (fusion["winner"], fusion["fused"]["time_source"]) == ("fused", "predicted")


def test_a_kernel_is_predicted_afresh_on_another_card():
    changes = "--what-if h200-sxm --what-if bandwidth=2x --what-if bandwidth=9T"
    report = roofline(f"kernels/axpy.py --set n=1000000000 {changes} {H100}")
    charts = [report, *report["what_if"]]
    rates = [3.35e12, 4.8e12, 6.7e12, 9e12]
    assert [figures(chart, "bound_s")[0] for chart in charts] == approx([12e9 / r for r in rates])
    h100, h200, doubled, replaced = (figures(chart, "estimate_s")[0] for chart in charts)
    assert h100 > h200 > doubled and replaced is None
    assert [chart["ceilings"] for chart in charts] == ["nominal"] * 2 + ["hypothetical"] * 2


def test_measured_times_stay_with_their_device():
    report = roofline("kernels/axpy.py --set n=4096 --device cpu --measure --what-if l4")
    assert figures(report, "time_source") == ["measured"]
    assert figures(report["what_if"][0], "time_s") == [None]


@pytest.mark.parametrize("device", ["l4", "cpu"])
def test_no_prediction_beats_its_roof_though_the_data_would_fit_a_cache(device):
    chart = roofline(f"kernels/axpy.py kernels/bias_gelu.py --set n=500000,M=512 --device {device}")
    assert all(0 < share <= 1 for share in figures(chart, "share_of_roof"))


def test_a_large_gemm_is_bound_by_compute():
    gemm = place("matmul", "--set M=4096,N=4096,K=4096,dtype=fp16")
    assert (gemm["limit"], gemm["verdict"]) == ("compute", "compute")


def test_ceilings_by_hand_take_units_and_leave_out_the_caches_of_other_hardware():
    (point,) = roofline("kernels/axpy.py --peak 100TFLOP/s --bandwidth 1TB/s")["points"]
    assert point["attainable_flops"] == approx(1e12 / 6)
    assert list(point["levels"]) == ["dram"]


def test_fusion_says_when_a_cache_would_hold_what_it_saves():
    words = "--work flops=N,bytes=12*N --work flops=N,bytes=12*N --fused flops=N,bytes=16*N"
    assert "through L2" in run(f"{words} --set N=1000000 {H100}").stdout
    assert "through L2" not in run(f"{words} --set N=100000000 {H100}").stdout


def test_a_profile_of_an_unknown_card_is_drawn_under_a_roof_that_is_named(tmp_path):
    (tmp_path / "a.csv").write_text(
        "ID,Kernel Name,CC,gpu__time_duration.sum,dram__bytes.sum,"
        "sm__ops_path_tensor_src_fp16.sum\n,,,ns,byte,\n0,k,9.0,1000,2000,3000000000\n"
    )
    done = run(f"--ncu {tmp_path}/a.csv --json --svg {tmp_path}/a.svg")
    assert figures(json.loads(done.stdout), "ridge") == [None]
    assert "the roof is that of h100-sxm" in done.stderr
    assert "standing in" in (tmp_path / "a.svg").read_text()
    # 3 PFLOP/s are beyond any H100.
    assert "it lies above its roof" in run(f"--ncu {tmp_path}/a.csv {H100}").stdout


def test_the_svg_is_well_formed_whatever_the_names(tmp_path):
    name = "</text><script>&"
    roofline(f"--work name={name},flops=N*N,bytes=N --sweep N=1:99 {H100} --svg {tmp_path}/a.svg")
    assert name in [text.text for text in ElementTree.parse(tmp_path / "a.svg").iter()]


@pytest.mark.parametrize(
    "words, status, message",
    [
        ("--work flops=1", 2, "expected both flops= and bytes="),
        ("--work flop=1,bytes=1", 2, "did you mean 'flops'"),
        ("--work flops=N,bytes=1", 1, "'N'"),
        ("--work flops=1-2,bytes=1", 1, "flops is -1"),
        ("kernels/axpy.py --sweep m=1:8", 1, "no problem has a 'm' to sweep"),
        ("kernels/layer_norm.py --sweep cols=1M:4M", 1, "the sweep had reached cols="),
        ("kernels/axpy.py --sweep n=8:1", 2, "0 < LOW < HIGH"),
        ("kernels/axpy.py --what-if peek=2x", 2, "did you mean 'peak'"),
        ("kernels/axpy.py --what-if h100", 1, "unknown device 'h100'"),
        ("kernels/axpy.py --peak 0x", 2, "a factor such as 2x"),
        ("kernels/axpy.py --measure", 2, "needs a device that is present"),
        ("--fused kernels/axpy.py", 2, "nothing to place"),
    ],
)
def test_mistakes_are_named(words, status, message):
    done = run(f"{words} {H100}")
    assert done.returncode == status and message in done.stderr, done.stderr
