"""The results store, as whole processes that are killed or cannot write meet it."""

import json
import resource
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RIDGE = ROOT / "build/bin/ridge"
TUNE = [RIDGE, "tune", ROOT / "kernels/axpy.py", "--device=cpu", "--set=n=50000", "--json"]


def tune(*flags, **options):
    result = subprocess.run([*TUNE, *flags], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    return [entry for entry in report["configs"] if entry["status"] == "timed"], result.stderr


def test_a_killed_search_resumes_and_then_has_nothing_left_to_do(store):
    with subprocess.Popen([*TUNE, "--exhaustive"], stderr=subprocess.PIPE, text=True) as process:
        started = (line for line in process.stderr if line.startswith("checking and timing"))
        for _ in range(3):
            next(started)
        process.kill()

    timed, _ = tune("--exhaustive")
    assert sum(entry["stored"] for entry in timed) >= 2

    timed, progress = tune("--exhaustive")
    assert all(entry["stored"] for entry in timed)
    assert "compiling" not in progress and "timing" not in progress


def test_a_store_that_cannot_grow_loses_neither_the_search_nor_its_records(store):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))

    first, _ = tune("--budget=2")
    timed, progress = tune("--budget=4", preexec_fn=limit_files)
    assert len(timed) == 4 and "warning: cannot use the results store" in progress

    again, _ = tune("--budget=2")
    assert [entry["time_s"] for entry in again] == [entry["time_s"] for entry in first]
