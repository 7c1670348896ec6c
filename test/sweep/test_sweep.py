"""`ridge.sweep`, in this process and on a cluster of worker processes."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import threading
import time

import distributed
import numpy as np
import pytest
from harness import ROOT

import ridge
import ridge.language as tl
from ridge._sweep import devices, task

AXPY = ROOT / "kernels/axpy.py"
# A launch this short can beat the bound that a busy machine's calibration gives.
pytestmark = pytest.mark.filterwarnings("ignore:.*beat its bound")


def problems(count):
    return [{"n": 1000 + 16 * i} for i in range(count)]


def list_stored():
    command = [ROOT / "build/bin/ridge", "cache", "list", "--json"]
    return json.loads(subprocess.check_output(command))["tunings"]


@contextlib.contextmanager
def start_cluster(workers, folder, **scheduler_options):
    with (
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=2,
            local_directory=folder,
            scheduler_kwargs={"dashboard": False, **scheduler_options},
            silence_logs=50,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory, calibration):
    """Two workers with two threads each, whose folders and caches are not the client's."""

    class Isolate(distributed.WorkerPlugin):
        def __init__(self, root):
            self.root = root

        def setup(self, worker):
            home = self.root / str(os.getpid())
            shutil.copytree(calibration, home / "calibration")
            os.environ["RIDGE_CACHE_DIR"] = str(home)
            os.chdir(home)

    root = tmp_path_factory.mktemp("workers")
    with start_cluster(2, root) as client:
        client.register_plugin(Isolate(root))
        yield client


@pytest.fixture(params=["here", "cluster"])
def either(request):
    return request.getfixturevalue("client") if request.param == "cluster" else None


def test_reports_come_in_order_and_reach_the_store(store, either):
    given = [{"n": np.int64(300)}, "n=100,dtype=fp16", {"n": 300}, {"n": 200, "dtype": tl.float16}]
    seen = []
    reports = ridge.sweep(AXPY, given, device="cpu", budget=1, client=either, progress=seen.append)
    assert [(r["problem"]["n"], r["problem"]["dtype"]) for r in reports] == [
        (300, "fp32"),
        (100, "fp16"),
        (300, "fp32"),
        (200, "fp16"),
    ]
    assert len(seen) == 3
    assert all(r["measured"] and r["best"]["checked"] and r["error"] is None for r in reports)
    assert sorted(t["time_s"] for t in list_stored()) == sorted(r["best"]["time_s"] for r in seen)


def test_a_stopped_sweep_resumes(store, either):
    done = []

    def stop_at_three(report):
        done.append(report["problem"]["n"])
        if len(done) == 3:
            raise KeyboardInterrupt

    options = {"device": "cpu", "budget": 2, "client": either}
    with pytest.raises(KeyboardInterrupt):
        ridge.sweep(AXPY, problems(5), progress=stop_at_three, **options)
    assert len(list_stored()) == 3
    reports = ridge.sweep(AXPY, problems(5), **options)
    assert [r["problem"]["n"] for r in reports if r["best"]["stored"]] == sorted(done)
    assert not ridge.sweep(AXPY, problems(1), cache=False, **options)[0]["best"]["stored"]


def test_a_problem_that_fails_costs_only_itself(store, either):
    with pytest.warns(RuntimeWarning, match="axpy at n=1099511627776.*the buffers take"):
        failed, passed = ridge.sweep(
            AXPY, [{"n": 1 << 40}, {"n": 64}], device="cpu", budget=1, client=either
        )
    assert failed["best"] is None and failed["problem"]["n"] == 1 << 40
    assert passed["best"]["checked"]


def test_workers_need_none_of_the_clients_files(store, client, tmp_path):
    for source in AXPY, AXPY.with_suffix(".toml"), ROOT / "autotune/device/cards/l4.toml":
        shutil.copy(source, tmp_path)

    def remove_files(_):
        for path in tmp_path.glob("*.*"):
            path.unlink()

    reports = ridge.sweep(
        tmp_path / "axpy.py",
        problems(6),
        device=tmp_path / "l4.toml",
        client=client,
        progress=remove_files,
    )
    assert [(r["device"], r["best"]["status"]) for r in reports] == [("l4", "kept")] * 6


def test_two_sweeps_take_turns_on_a_device(store, client, tmp_path):
    def log_tunings():
        original = task.Task._tune

        def logged(self, device):
            start = time.monotonic()
            time.sleep(0.02)
            result = original(self, device)
            (tmp_path / f"{start}.span").write_text(f"[{start}, {time.monotonic()}]")
            return result

        logged.original = original
        task.Task._tune = logged

    def stop_logging():
        task.Task._tune = task.Task._tune.original

    def run(some):
        ridge.sweep(AXPY, some, device="cpu", budget=1, client=client)

    client.run(log_tunings)
    other = threading.Thread(target=run, args=[problems(8)[:4]])
    other.start()
    run(problems(8)[4:])
    other.join()
    client.run(stop_logging)
    spans = sorted(json.loads(path.read_text()) for path in tmp_path.glob("*.span"))
    assert len(spans) == 8
    assert all(a[1] <= b[0] for a, b in itertools.pairwise(spans))


def test_fifty_problems_finish_with_a_worker_killed_halfway(store, client, tmp_path):
    def die_once_at(problem):
        original = task.Task._tune

        def fatal(self, device):
            result = original(self, device)
            if self.sizes["n"] == problem["n"] and not (tmp_path / "killed").exists():
                (tmp_path / "killed").write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        task.Task._tune = fatal

    client.run(die_once_at, problems(50)[25])
    before = client.run(os.getpid).values()
    reports = ridge.sweep(AXPY, problems(50), device="cpu", budget=1, client=client)
    assert int((tmp_path / "killed").read_text()) in before
    assert [r["problem"]["n"] for r in reports if r["measured"]] == [p["n"] for p in problems(50)]
    assert len(list_stored()) == 50


def test_the_only_worker_dies_once_at_one_problem_and_always_at_another(store, tmp_path):
    class Die(distributed.WorkerPlugin):
        def setup(self, worker):
            original = task.Task._tune

            def fatal(self, device):
                mark = tmp_path / f"{self.sizes['n']}.killed"
                if self.sizes["n"] == 3 or (self.sizes["n"] == 2 and not mark.exists()):
                    mark.touch()
                    os.kill(os.getpid(), signal.SIGKILL)
                return original(self, device)

            task.Task._tune = fatal

    with start_cluster(1, tmp_path, allowed_failures=1) as client:
        client.register_plugin(Die())
        with pytest.warns(RuntimeWarning, match="n=3.*every worker that took it died"):
            reports = ridge.sweep(AXPY, ["n=1", "n=2", "n=3", "n=4"], device="l4", client=client)
    assert (tmp_path / "2.killed").exists()
    assert [r["problem"]["n"] for r in reports if r["best"]] == [1, 2, 4]


def test_a_cluster_without_the_device(client):
    with pytest.warns(RuntimeWarning), pytest.raises(ridge.Error, match="no worker.*'cuda:99'"):
        ridge.sweep(AXPY, problems(1), device="cuda:99", client=client)


def test_a_damaged_store_costs_a_warning(store, either):
    store.write_text("no database" * 100)
    with pytest.warns(RuntimeWarning, match="damaged"):
        [report] = ridge.sweep(AXPY, problems(1), device="cpu", budget=1, client=either)
    assert report["measured"]


def test_gpus_are_told_apart_by_what_is_visible(monkeypatch):
    monkeypatch.setattr(ridge._core, "count_cuda_devices", lambda: 2)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    first, second = devices.identify("cuda"), devices.identify("cuda:1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,0")
    assert first != second
    assert (devices.identify("cuda:1"), devices.identify("cuda")) == (first, second)
    assert devices.identify("cpu") == devices.identify("cpu:avx2") != first


@pytest.mark.parametrize(
    "given, options, error, message",
    [
        (
            [{"n": 1}, {"dtyp": "fp16"}],
            {},
            ridge.Error,
            r"did you mean 'dtype'(?s:.*)problems\[1\]",
        ),
        ([{"n": "many"}], {}, ridge.Error, "must be an integer"),
        ({"n": 1}, {}, TypeError, "must be a list"),
        ([1024], {}, TypeError, r"problems\[0\]"),
        (["n=1"], {"budget": 0}, ValueError, "positive integer"),
        (["n=1"], {"budget": 1, "exhaustive": True}, ValueError, "excludes"),
        (["n=1"], {"device": "h100-sxn"}, ridge.Error, "did you mean 'h100-sxm'"),
        (["n=1"], {"kernel_name": "axpi"}, ridge.Error, "did you mean 'axpy'"),
    ],
)
def test_mistakes_are_found_before_any_work(given, options, error, message):
    with pytest.raises(error, match=message):
        ridge.sweep(AXPY, given, progress=pytest.fail, **options)
