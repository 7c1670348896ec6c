"""Ctrl-C stops what would never end, and leaves the process and the store fit for use."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT

import ridge
import ridge.language as tl

# Only a failing test waits this long.
PATIENCE = 60


@ridge.jit
def spin(flag, out, HOW: tl.constexpr, BLOCK: tl.constexpr = 16):
    """Runs for ever in the last program, unless `flag` is 0."""
    x = tl.load(flag) * (tl.program_id(0) == tl.num_programs(0) - 1)
    if HOW == "while":
        while x != 0:
            x |= tl.atomic_add(out, 0)
    elif HOW == "for":
        for i in range(x.to(tl.int64) << 62):
            x = x * x + i.to(tl.int32)
    tl.store(out + tl.arange(0, BLOCK), x + 7)


def launch_spin(kernel, how, flag, grid=(4,)):
    out = np.zeros(32, np.int32)
    kernel[grid](np.array([flag], np.int32), out, how)
    return out


@pytest.fixture
def press_ctrl_c():
    """Calling it sends SIGINT a moment later."""
    timer = threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT])
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    # A launch that ignores the signal cannot be stopped in any gentler way.
    watchdog = threading.Timer(PATIENCE, os.abort)
    watchdog.start()
    time.sleep(0.02)
    yield timer.start
    timer.cancel()
    watchdog.cancel()
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("device", ["cpu", "reference", "emu:sm_80"], indirect=True)
@pytest.mark.parametrize("how", ["while", "for", "grid"])
def test_a_launch(device, how, press_ctrl_c):
    launch_spin(spin, how, 0)
    press_ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        launch_spin(spin, how, 1, (1 << 30, 1 << 15) if how == "grid" else (4,))
    assert launch_spin(spin, how, 0)[0] == 7


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_a_tuning_leaves_the_arrays_as_they_were(device, press_ctrl_c):
    tuned = ridge.autotune([ridge.Config({"BLOCK": block}) for block in (16, 32)])(spin)
    out = np.zeros(32, np.int32)
    press_ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        tuned[(4,)](np.ones(1, np.int32), out, "while")
    assert not out.any()


@ridge.jit
def wait_until_set(flag, out):
    tl.store(out, 1)
    while tl.atomic_add(flag, 0) == 0:
        pass
    tl.store(out, 2)


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_another_threads_launch_goes_on(device, press_ctrl_c):
    flag, out = np.zeros((2, 1), np.int32)
    other = threading.Thread(target=wait_until_set[(1,)], args=(flag, out))
    other.start()
    while not out[0]:
        time.sleep(0.01)
    press_ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        launch_spin(spin, "while", 1)
    flag[0] = 1
    other.join()
    assert out[0] == 2


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_a_programs_own_handler_lets_the_launch_finish(device, press_ctrl_c):
    flag, out = np.zeros((2, 1), np.int32)
    wait_until_set[(1,)](np.ones(1, np.int32), out)
    heard = []
    signal.signal(signal.SIGINT, lambda *_: heard.append(out[0]))
    press_ctrl_c()
    release = threading.Timer(0.3, flag.fill, [1])
    release.start()
    wait_until_set[(1,)](flag, out)
    assert out[0] == 2 and heard


ENDLESS = """
import triton
import triton.language as tl

@triton.jit
def endless(flags):
    x = tl.load(flags) * (tl.program_id(0) == 54321)
    while x != 0:
        x = tl.load(flags + x % 2)
    tl.store(flags + 2, x)
"""
WORKLOAD = """format = 1
grid = [100_000_000]
[arguments]
flags = { type = "i32", shape = [3], init = 1 }
"""


def list_children(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (answer := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return answer


@pytest.mark.parametrize("through", ["command line", "python"])
def test_a_trial_in_a_child_process_ends_too(through, tmp_path, store):
    """The interpreter's sample misses the one program that hangs, so the child meets it first."""
    (tmp_path / "endless.py").write_text(ENDLESS)
    (tmp_path / "endless.toml").write_text(WORKLOAD)
    command = [ROOT / "build/bin/ridge", "tune", "endless.py", "--device=cpu"]
    if through == "python":
        script = "import ridge; ridge.sweep('endless.py', [{}], device='cpu')"
        command = [sys.executable, "-c", script]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT / "build/python")},
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as tuner:
        try:
            [child] = wait_for(lambda: list_children(tuner))
            tuner.send_signal(signal.SIGINT)
            assert tuner.wait(PATIENCE) == -signal.SIGINT
        finally:
            tuner.kill()
    wait_for(lambda: not is_running(child))
