"""Runs tests on every device. A test that takes `device` or `launch` runs once on each.

pytest test/cases --device cpu --device emu:sm_80 --disable views -k dot
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

BUILD = Path(__file__).resolve().parent.parent / "build"
sys.path.append(str(BUILD / "python"))
os.environ.setdefault("RIDGE_CACHE_DIR", str(BUILD / "test" / "cache"))
os.environ.setdefault("RIDGE_VERIFY_EACH", "1")
os.environ.pop("RIDGE_DEVICE", None)

import harness  # noqa: E402

import ridge  # noqa: E402

DEVICES = ["reference", "cpu", "cpu:avx2", "emu:sm_80", "emu:sm_90"]


def pytest_addoption(parser):
    parser.addoption("--device", action="append", help="run on this device instead of on all")
    parser.addoption("--disable", action="append", default=[], help="turn off an optimisation")


def pytest_generate_tests(metafunc):
    chosen = any("device" in m.args[0] for m in metafunc.definition.iter_markers("parametrize"))
    if "device" in metafunc.fixturenames and not chosen:
        devices = DEVICES + ["cuda"] * (ridge._core.count_cuda_devices() > 0)
        metafunc.parametrize(
            "device", metafunc.config.getoption("device") or devices, indirect=True
        )


@pytest.fixture(scope="session")
def calibration():
    """The folder with this machine's ceilings, to copy into a cache so that it need not measure."""
    command = [BUILD / "bin/ridge", "roofline", "--flops=1", "--bytes=1", "--device=cpu"]
    subprocess.run(command, check=True, capture_output=True)
    return Path(os.environ["RIDGE_CACHE_DIR"]) / "calibration"


@pytest.fixture
def store(tmp_path, calibration, monkeypatch):
    """The path of the results store, in a new cache that holds only the calibration."""
    shutil.copytree(calibration, tmp_path / "cache/calibration")
    monkeypatch.setenv("RIDGE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache/timings.sqlite"


@pytest.fixture
def device(request, monkeypatch):
    """The name of the device, which RIDGE_DEVICE selects for the length of the test."""
    monkeypatch.setenv("RIDGE_DEVICE", request.param)
    return request.param


@pytest.fixture
def launch(device, request, monkeypatch):
    """`launch(kernel, grid, *args, **meta)` is `kernel[grid](*args, **meta)` with more checks."""
    monkeypatch.setenv("RIDGE_DEVICE", device)
    disabled = request.config.getoption("disable")

    def run(kernel, grid, *args, **meta):
        meta.setdefault("disabled_optimisations", disabled)
        return harness.launch_guarded(device, kernel, grid, *args, **meta)

    return run
