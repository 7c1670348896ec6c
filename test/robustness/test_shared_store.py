"""The cache folder under concurrent tunings, kills, a full disk and damage.

RIDGE_TEST_KILLS=100 pytest -s test/robustness/test_shared_store.py -k killed
"""

import contextlib
import fcntl
import itertools
import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import struct
import subprocess
import time

import pytest
from harness import ROOT

RIDGE = ROOT / "build/bin/ridge"
NUM_TUNERS = 8
NUM_KILLS = int(os.environ.get("RIDGE_TEST_KILLS", 8))


def start_tuning(n, **options):
    command = [RIDGE, "tune", ROOT / "kernels/axpy.py", f"--set=n={n}", "--budget=2", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*command, "--device=cpu"], text=True, **pipes, **options)


def finish(tuner):
    output, errors = tuner.communicate(timeout=120)
    assert tuner.returncode == 0, errors
    report = json.loads(output)
    assert report["best"]["checked"]
    return report


def complaints(report):
    return [warning for warning in report["warnings"] if "store" in warning]


def assert_holds(store, reports):
    listed = json.loads(subprocess.check_output([RIDGE, "cache", "export"]))["timings"]
    stored = {(record["problem"].split(",")[0], record["median_s"]) for record in listed}
    for report in reports:
        for entry in report["configs"]:
            if entry["status"] == "timed":
                assert (f"n={report['problem']['n']}", entry["time_s"]) in stored
    with contextlib.closing(sqlite3.connect(store)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def find_writer(store):
    """The process that is in the middle of changing the store, if one is."""
    layout, reserved_byte = "hhqqi4x", (1 << 30) + 1
    with contextlib.suppress(FileNotFoundError), open(store, "rb") as file:
        question = struct.pack(layout, fcntl.F_RDLCK, os.SEEK_SET, reserved_byte, 1, 0)
        kind, *_, pid = struct.unpack(layout, fcntl.fcntl(file, fcntl.F_GETLK, question))
        return pid if kind != fcntl.F_UNLCK else None


def test_tuners_killed_at_random_lose_no_finished_result(store):
    """Every other kill waits for a transaction and hits its owner."""
    dice, sizes = random.Random(1), itertools.count(1024, 16)
    tuners = [start_tuning(next(sizes)) for _ in range(NUM_TUNERS)]
    reports, kills, results_due = [], 0, 0
    try:
        while kills < NUM_KILLS:
            time.sleep(0.001)
            victim = None
            if len(reports) >= results_due:
                victim = find_writer(store) if kills % 2 == 0 else dice.choice(tuners).pid
            for place, tuner in enumerate(tuners):
                if tuner.pid == victim:
                    tuner.kill()
                    tuner.wait()
                if tuner.poll() is None:
                    continue
                if tuner.returncode == -signal.SIGKILL:
                    tuner.communicate()
                    kills, results_due = kills + 1, len(reports) + dice.randrange(3)
                else:
                    reports.append(finish(tuner))
                tuners[place] = start_tuning(next(sizes))
        reports += map(finish, tuners)
    finally:
        for tuner in tuners:
            tuner.kill()
    print(f"{kills} kills, {len(reports)} finished tunings")
    assert not [warning for report in reports for warning in complaints(report)]
    assert_holds(store, reports)


def test_a_repeated_tuning_compiles_and_times_nothing(store):
    first = finish(start_tuning(50000))
    shutil.rmtree(store.parent / "kernels")
    again = finish(start_tuning(50000))
    assert again["best"]["stored"] and again["best"]["time_s"] == first["best"]["time_s"]
    assert not list(store.parent.glob("kernels/*"))


@pytest.mark.parametrize("room", [0, 6000, "for the store as it is"])
def test_a_full_disk_costs_a_warning(store, room):
    earlier = finish(start_tuning(1024))
    shutil.rmtree(store.parent / "kernels")
    limit = room if isinstance(room, int) else store.stat().st_size

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    # The store's last page has room for a few more.
    reports = [earlier]
    while not complaints(report := finish(start_tuning(1024 + len(reports), preexec_fn=fill_disk))):
        reports.append(report)
        assert len(reports) < 50
    assert_holds(store, reports)
    assert not complaints(finish(start_tuning(4096)))
    assert not list(store.parent.glob("kernels/*.*"))


def set_newer_format(data):
    return data[:60] + (1000).to_bytes(4, "big") + data[64:]


@pytest.mark.parametrize(
    "damage, complaint",
    [
        (lambda data: data[: len(data) // 2], "is damaged"),
        (lambda data: data[:4096] + b"\xff" * (len(data) - 4096), "is damaged"),
        (lambda data: random.Random(1).randbytes(len(data)), "is damaged"),
        (set_newer_format, "has format 1000"),
    ],
    ids=["cut short", "overwritten", "noise", "newer"],
)
def test_a_store_that_cannot_be_read_is_reported_and_kept(store, damage, complaint):
    finish(start_tuning(1024))
    store.write_bytes(damaged := damage(store.read_bytes()))
    [warning] = complaints(finish(start_tuning(1024)))
    assert complaint in warning and str(store) in warning
    listing = subprocess.run([RIDGE, "cache", "list"], capture_output=True, text=True)
    assert listing.returncode == 1 and complaint in listing.stderr
    assert store.read_bytes() == damaged


def test_damaged_kernels_are_compiled_again(store):
    finish(start_tuning(1024))
    store.unlink()
    kernels = list(store.parent.glob("kernels/*"))
    for path in kernels:
        path.write_bytes(path.read_bytes()[:-100] + bytes(100))
    assert kernels and not complaints(finish(start_tuning(1024)))


def test_a_cache_that_cannot_be_written_costs_a_warning(store):
    # Unlike permissions, these stop root too.
    store.mkdir()
    (store.parent / "kernels").write_text("")
    assert "cannot use the results store" in complaints(finish(start_tuning(1024)))[0]
