"""Whose a stored winner is, and what becomes of the records of an earlier format.

The files in format-1 were written by Ridge 0.1.0. They hold a failure, and a configuration of
row_sum that was the fastest but was rejected for its result.
"""

import concurrent.futures
import contextlib
import json
import runpy
import shutil
import sqlite3
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, load_kernel, triton_aliased

import ridge

OLD = Path(__file__).parent / "format-1"
OLD_RECORDS = json.loads((OLD / "export.json").read_text())["timings"]

LOOPING = """
import triton
import triton.language as tl

@triton.jit
def row_sum(out, x, rows, cols, BLOCK: tl.constexpr):
    r, total = tl.program_id(0), 0.0
    for k in range(0, cols, BLOCK):
        c = k + tl.arange(0, BLOCK)
        total += tl.sum(tl.load(x + r * cols + c, mask=c < cols, other=0.0))
    tl.store(out + r, total)
"""


def run(*arguments, status=0):
    command = [ROOT / "build/bin/ridge", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def export():
    return json.loads(run("cache", "export"))["timings"]


def write_row_sum(folder, source, block):
    folder.mkdir()
    (folder / "row_sum.py").write_text(source)
    workload = (OLD / "row_sum.toml").read_text().partition("BLOCK")[0]
    (folder / "row_sum.toml").write_text(f"{workload}BLOCK = [{block}]\n")
    return folder / "row_sum.py"


def tune(kernel, block):
    configs = kernel.with_name("configs.json")
    configs.write_text(json.dumps([{"BLOCK": block}]))
    return json.loads(run("tune", kernel, "--device=cpu", "--configs", configs, "--json"))["best"]


def get_embedded_blocks(kernel):
    report = json.loads(run("compile", kernel, "--target=cpu", "--emit=c", "--json"))
    return {variant["config"]["BLOCK"] for variant in report["variants"]}


def get_triton_lists(folder, *flags):
    run("cache", "export", "--triton", "-o", folder / "winners.py", *flags)
    with triton_aliased():
        names = runpy.run_path(str(folder / "winners.py"))
    return {k: [c.kwargs["BLOCK"] for c in v] for k, v in names.items() if k.endswith("_configs")}


@pytest.fixture
def looping(tmp_path):
    return write_row_sum(tmp_path / "looping", LOOPING, 64)


@pytest.fixture
def whole(tmp_path):
    """The kernel that the old records were measured on."""
    return write_row_sum(tmp_path / "whole", (OLD / "row_sum.py").read_text(), 4096)


@pytest.fixture(params=["migrated", "imported"])
def old_store(request, store):
    if request.param == "migrated":
        shutil.copyfile(OLD / "timings.sqlite", store)
    else:
        run("cache", "import", OLD / "export.json")
    return store


def test_a_winner_serves_only_the_kernel_that_it_was_measured_on(store, looping, whole):
    tune(looping, 2048)
    assert (get_embedded_blocks(looping), get_embedded_blocks(whole)) == ({2048}, {4096})
    assert not tune(whole, 2048)["stored"]

    moved = shutil.copytree(looping.parent, looping.parent.with_name("moved")) / looping.name
    moved.write_text("# A comment outside the kernel.\n" + LOOPING)
    assert get_embedded_blocks(moved) == {2048}
    moved.write_text(LOOPING.replace("total)", "-total)"))
    assert get_embedded_blocks(moved) == {64}


def test_a_winner_from_python_serves_the_same_source_in_c(store, looping):
    configs = [ridge.Config({"BLOCK": block}) for block in (128, 256)]
    kernel = ridge.autotune(configs, ["rows", "cols"])(load_kernel(looping))
    kernel[(512,)](np.zeros(512, np.float32), np.ones((512, 1000), np.float32), 512, 1000)
    assert {record["fingerprint"] for record in export()} == {kernel.fn.cache_key}
    assert get_embedded_blocks(looping) == {kernel.best_config.kwargs["BLOCK"]}


def test_namesakes_get_lists_of_their_own(store, looping, whole, tmp_path):
    tune(looping, 16)
    assert get_triton_lists(tmp_path) == {"row_sum_configs": [16]}
    tune(whole, 1024)
    assert get_triton_lists(tmp_path) == {
        f"row_sum_{load_kernel(looping).cache_key[:8]}_configs": [16],
        f"row_sum_{load_kernel(whole).cache_key[:8]}_configs": [1024],
    }
    assert get_triton_lists(tmp_path, "--kernel-file", whole) == {"row_sum_configs": [1024]}


def test_a_sweep_sends_its_workers_no_namesakes_records(store, looping, whole):
    tune(looping, 16)

    def read(kernel):
        return ridge._core.ProblemFiles.read(bytes(kernel), "", b"").read_records("row_sum")

    assert json.loads(read(looping)["rows=512,cols=1000"]) == export()
    assert read(whole) == {}


def test_old_records_are_listed_and_exported_as_they_were(old_store, tmp_path):
    assert export() == OLD_RECORDS
    listed = json.loads((OLD / "list.json").read_text())["tunings"]
    expected = [tuning | {"fingerprint": None} for tuning in listed]
    assert json.loads(run("cache", "list", "--json"))["tunings"] == expected
    assert get_triton_lists(tmp_path) == {"fill_configs": [64], "row_sum_configs": [1024]}


def test_old_records_outlive_new_tunings_and_a_round_trip(old_store, whole, tmp_path):
    assert get_embedded_blocks(whole) == {4096}
    tune(whole, 2048)
    assert get_embedded_blocks(whole) == {2048}
    lists = get_triton_lists(tmp_path, "--kernel-name=row_sum")
    assert lists == {"row_sum_configs": [2048], "row_sum_unknown_configs": [1024]}

    records = export()
    assert [record for record in records if "fingerprint" not in record] == OLD_RECORDS
    [new] = [record for record in records if "fingerprint" in record]
    added = {"fingerprint", "family", "estimate_s", "search"}
    assert set(new) ^ set(OLD_RECORDS[0]) == added | {"answer", "accepted"}
    run("cache", "export", "-o", tmp_path / "all.json")
    old_store.unlink()
    run("cache", "import", tmp_path / "all.json")
    assert export() == records


def test_a_store_and_an_export_of_format_2_keep_their_records(store, whole, tmp_path):
    tune(whole, 2048)
    [new] = export()
    with contextlib.closing(sqlite3.connect(store, isolation_level=None)) as database:
        database.execute("DROP INDEX timings_by_family")
        for column in "family", "estimate_s", "search":
            database.execute(f"ALTER TABLE timings DROP COLUMN {column}")
            del new[column]
        database.execute("PRAGMA user_version = 2")
    assert export() == [new]
    run("cache", "export", "-o", tmp_path / "all.json")
    store.unlink()
    run("cache", "import", tmp_path / "all.json")
    assert export() == [new]
    assert get_embedded_blocks(whole) == {2048}
    assert tune(whole, 2048)["stored"]


def test_processes_may_meet_an_old_store_together(store):
    shutil.copyfile(OLD / "timings.sqlite", store)
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda _: export(), range(6))) == [OLD_RECORDS] * 6


@pytest.mark.parametrize(
    "document, complaint",
    [
        ({"format": 3, "timings": []}, "has format 3"),
        ({"format": 1, "timings": [OLD_RECORDS[0], {"key": "k"}]}, "timings[1]"),
        (
            {
                "format": 1,
                "timings": [{k: v for k, v in OLD_RECORDS[0].items() if k != "accepted"}],
            },
            "timings[0].accepted",
        ),
    ],
)
def test_an_export_that_cannot_be_read_adds_nothing(store, tmp_path, document, complaint):
    (tmp_path / "bad.json").write_text(json.dumps(document))
    assert complaint in run("cache", "import", tmp_path / "bad.json", status=1)
    assert export() == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[:-4096] + bytes(4096),
        lambda data: data.replace(b"timings", b"timingz"),
        lambda data: b"no database" * 100,
    ],
    ids=["cut short", "an index", "the table", "noise"],
)
def test_clearing_sets_a_damaged_store_aside(store, damage):
    kept = {}
    for name in "timings.sqlite.damaged", "timings.sqlite.damaged-2":
        run("cache", "import", OLD / "export.json")
        kept[name] = damage(store.read_bytes())
        store.write_bytes(kept[name])
        assert str(store.with_name(name)) in run("cache", "clear")
        assert export() == []
    assert {path.name: path.read_bytes() for path in store.parent.glob("*.damaged*")} == kept


def test_clearing_leaves_a_newer_store_and_files_that_are_not_ridges(store, looping):
    tune(looping, 16)
    own = shutil.copy(looping, store.parent / "kernels")
    data = store.read_bytes()
    store.write_bytes(newer := data[:60] + (1000).to_bytes(4, "big") + data[64:])
    assert "has format 1000" in run("cache", "clear", status=1)
    assert store.read_bytes() == newer
    assert list(store.parent.glob("kernels/*")) == [Path(own)]
