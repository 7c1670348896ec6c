"""From a program's own source: tuning for a described card, `--roofline`, and shared winners."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import ridge
import ridge.language as tl

CONFIGS = [ridge.Config({"BLOCK": b}, num_warps=w) for b in (16, 256, 4096) for w in (2, 8)]


@ridge.jit
def double(y, x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, 2 * tl.load(x + i, i < n), i < n)


def cover(meta):
    return (ridge.cdiv(meta["n"], meta["BLOCK"]),)


def list_estimates(kernel):
    return {tuple(e["config"].values()): e["estimate_s"] for e in kernel.report["configs"]}


def test_autotune_predicts_for_a_described_card_and_runs_on_the_cpu(monkeypatch):
    kernel = ridge.autotune(CONFIGS, key=["n"])(double)
    x = np.arange(1 << 20, dtype=np.float32)
    for card in "h100-sxm", "l4":
        monkeypatch.setenv("RIDGE_DEVICE", card)
        y = np.zeros_like(x)
        assert kernel[cover](y, x, x.size).metadata.device == "cpu"
        np.testing.assert_array_equal(y, 2 * x)
        assert (kernel.report["device"], kernel.report["measured"]) == (card, False)
        best = kernel.report["best"]["config"]
        assert best.items() <= kernel.best_config.all_kwargs().items()
        assert "duplicate" not in {entry["status"] for entry in kernel.report["configs"]}
    assert kernel.report["best"]["estimate_s"] > 8 * x.size / 300e9
    assert ridge.runtime.driver.active.get_device_properties(0)["multiprocessor_count"] == 58


def test_a_program_on_each_sm_of_a_described_card_may_wait_for_the_others(monkeypatch):
    @ridge.jit
    def meet(seen, arrived):
        tl.atomic_add(arrived, 1)
        # The limit turns a wait that would never end into a failure.
        tries = 0
        while tl.atomic_add(arrived, 0) < tl.num_programs(0) and tries < 50_000_000:
            tries += 1
        tl.store(seen + tl.program_id(0), tl.atomic_add(arrived, 0))

    monkeypatch.setenv("RIDGE_DEVICE", "l4")
    for is_cooperative in True, False:
        seen = np.zeros(58, np.int32)
        meet[(58,)](seen, np.zeros(1, np.int32), launch_cooperative_grid=is_cooperative)
        assert (seen == 58).all()


def test_winners_export_by_size(monkeypatch, tmp_path):
    monkeypatch.setenv("RIDGE_DEVICE", "l4")
    kernel, expected = ridge.autotune(CONFIGS, key=["n"])(double), {}
    x = np.zeros(1 << 22, np.float32)
    for n in x.size, 100:
        kernel[cover](x, x, n)
        expected[str(n)] = kernel.report["best"]["config"]
    table = ridge.export_winners(kernel, "n", tmp_path / "winners.json")
    assert list(table) == ["100", str(x.size)]
    assert table == expected == json.loads((tmp_path / "winners.json").read_text())
    with pytest.raises(ValueError, match="'m' is none of the tuned sizes: n"):
        ridge.export_winners(kernel, "m")

    reports = [{"problem": {"m": 1, "k": k}, "best": {"config": {"B": k}}} for k in (2, 4)]
    assert ridge.export_winners(reports, "m", where={"k": 4}) == {"1": {"B": 4}}
    with pytest.raises(ValueError, match="m=1 has different winners"):
        ridge.export_winners(reports, "m")


def test_launches_that_are_tuned_together_get_the_least_total(monkeypatch):
    monkeypatch.setenv("RIDGE_DEVICE", "l4")
    x, sizes = np.zeros(1 << 22, np.float32), (4096, 1 << 22)
    alone, estimates = ridge.autotune(CONFIGS, key=["n"])(double), []
    for n in sizes:
        alone[cover](x, x, n)
        estimates.append(list_estimates(alone))

    kernel = ridge.autotune(CONFIGS, key=["n"])(double)
    best = ridge.tune_together(*(ridge.plan(kernel, cover, x, x, n) for n in sizes))
    totals = {config: sum(each[config] for each in estimates) for config in estimates[0]}
    assert totals[best.kwargs["BLOCK"], best.num_warps, 3] == min(totals.values())
    for n in sizes:
        kernel[cover](x, x, n)
        assert kernel.best_config is best


def test_a_shared_configuration_that_spills_does_not_win(monkeypatch):
    @ridge.autotune([ridge.Config({}, num_warps=w) for w in (4, 8)], key=["n"])
    @ridge.jit
    def softmax(y, x, n):
        i = tl.arange(0, 32768)
        at = tl.program_id(0) * n + i
        row = tl.load(x + at, i < n, -1e30).to(tl.float32)
        row = tl.exp(row - tl.max(row))
        tl.store(y + at, row / tl.sum(row), i < n)

    monkeypatch.setenv("RIDGE_DEVICE", "h100-sxm")
    x, y = np.empty((2, 1000 * 30000), np.float16)
    plans = [ridge.plan(softmax, (1000,), y, x, n) for n in (30000, 3000)]
    # Four warps would hold 256 floats in each thread's 255 registers.
    assert ridge.tune_together(*plans).num_warps == 8


def test_a_shared_configuration_is_timed_and_complete_in_every_launch():
    @ridge.autotune(CONFIGS, key=["n"])
    @ridge.jit
    def total(out, x, n, BLOCK: tl.constexpr):
        i = tl.arange(0, BLOCK)
        tl.store(out, tl.sum(tl.load(x + i, i < n, 0.0)))

    out, x = np.zeros(1, np.float32), np.ones(300, np.float32)
    best = ridge.tune_together(*(ridge.plan(total, (1,), out, x, n) for n in (5, 300)))
    assert (best.kwargs, out[0]) == ({"BLOCK": 4096}, 0)
    total[(1,)](out, x, 5)
    assert (total.best_config, out[0]) == (best, 5)
    with pytest.raises(TypeError, match="plan takes an autotuned kernel"):
        ridge.plan(double, cover, x, x, 5)


def test_stored_timings_serve_only_lengths_that_make_like_work(store):
    @ridge.jit
    def clear(x, lengths, BLOCK: tl.constexpr):
        length = tl.load(lengths)
        for start in range(0, length, BLOCK):
            i = start + tl.arange(0, BLOCK)
            tl.store(x + i, 0.0, i < length)

    x, stored = np.ones(1 << 20, np.float32), []
    for length in 1000, x.size, x.size - 1:
        kernel = ridge.autotune(CONFIGS[2:], key=[])(clear)
        kernel[(1,)](x, np.array([length]))
        assert kernel.report["best"]["bytes"]["dram"] == 4 * length + 8
        stored.append(kernel.report["best"]["stored"])
    assert stored == [False, False, True]


PROGRAM = """
import os, sys
import numpy as np, triton, triton.language as tl

@triton.autotune([triton.Config({"BLOCK": b}) for b in (256, 1024)], key=["n"])
@triton.jit
def scale(x, factor, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, factor * tl.load(x + i, i < n), i < n)

@triton.jit
def clear(x, lengths, seed):
    i = tl.arange(0, 1024)
    tl.store(x + tl.program_id(0) * 1024 + i, seed, i < tl.load(lengths + tl.program_id(0)))

x, y = np.ones(1 << 20, np.float32), np.ones(2048, np.float32)
for step in range(12):
    scale[lambda meta: (x.size // meta["BLOCK"],)](x, -1.0 if step else 3.0, x.size)
for seed, lengths in enumerate([[10, 20], [20, 10], [1000, 24], [10, 20]]):
    clear[(2,)](y, np.array(lengths, np.int32), seed + 2)
assert (x == -3).all()
os.chdir("..")
print(sys.argv[1:])
sys.exit(3)
"""


def run_program(folder, *flags, source=PROGRAM):
    (folder / "program.py").write_text(source)
    command = [sys.executable, "-m", "ridge", *flags, "program.py", "--", "--device", "x"]
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    environment = os.environ | {"PYTHONPATH": paths}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("device", ["cpu", "h100-sxm"])
def test_a_program_gets_a_point_for_each_distinct_launch(tmp_path, device):
    done = run_program(tmp_path, "--roofline", "out.json", "--device", device)
    assert (done.returncode, done.stdout) == (3, "['--', '--device', 'x']\n"), done.stderr
    assert "Next to try" in done.stderr
    chart = json.loads((tmp_path / "out.json").read_text())
    points = chart["points"]
    assert chart["device"] == device
    assert sorted((p["name"], p["launches"], p["bytes"]["requested"]) for p in points) == [
        ("clear", 1, 8 + 4 * 1024),
        ("clear", 3, 8 + 4 * 30),
        ("scale", 12, 8 << 20),
    ]
    totals = [p["launches"] * (p["time_s"] or p["estimate_s"]) for p in points]
    assert totals == sorted(totals, reverse=True)
    assert {p["time_source"] for p in points} == {"measured" if device == "cpu" else None}
    assert all(p["advice"] for p in points)


MANY_SIZES = """
import numpy as np, triton, triton.language as tl

def clear(n):
    @triton.jit(do_not_specialize=["n"])
    def kernel(x, n):
        tl.store(x + tl.arange(0, 64), 0.0, tl.arange(0, 64) < n)

    kernel[(1,)](x, n)

x = np.empty(64, np.float32)
for n in *range(1, 31), 7:
    clear(n)
"""


def test_a_kernel_that_is_defined_again_keeps_its_points_and_the_text_stays_short(tmp_path):
    done = run_program(tmp_path, "--roofline", "out.json", "--device", "l4", source=MANY_SIZES)
    points = json.loads((tmp_path / "out.json").read_text())["points"]
    assert [point["launches"] for point in points] == [2] + [1] * 29
    assert "These 26 take the most time; the file has all 30." in done.stderr


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--roofline out.txt", "must end in .html"),
        ("--roofline absent/out.html", "cannot write"),
        ("--device h100", "unknown device 'h100'"),
    ],
)
def test_a_mistake_in_the_flags_shows_before_the_program_runs(tmp_path, flags, message):
    done = run_program(tmp_path, *flags.split())
    assert done.returncode in (1, 2) and message in done.stderr and not done.stdout
