"""Threads, forks, notebooks, and standing in for Triton."""

import linecache
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import run_python, run_script

import ridge
import ridge.language as tl

TRITON_PROGRAM = """
import sys
import numpy as np
import triton
import triton.language as tl
from triton.language.extra.libdevice import floor

@triton.jit
def fill(out, value):
    tl.store(out + tl.program_id(0), floor(value))

def run():
    out = np.zeros(4096, np.float32)
    fill[(4096,)](out, 2.5)
    return out.sum()
"""


@pytest.mark.parametrize("as_module", [False, True])
def test_running_a_triton_program(tmp_path, as_module):
    (tmp_path / "library.py").write_text(TRITON_PROGRAM)
    (tmp_path / "main.py").write_text(
        "from library import *\nprint(__name__, triton.__version__, run(), sys.argv[1:])\n"
        "sys.exit(3)"
    )
    program = ["-m", "main"] if as_module else [tmp_path / "main.py"]
    done = run_python("-m", "ridge", *program, "--", "-h", cwd=tmp_path if as_module else None)
    assert (done.returncode, done.stdout) == (3, "__main__ 3.9.0 8192.0 ['--', '-h']\n"), (
        done.stderr
    )


def test_tritons_base_class_catches_errors(tmp_path):
    source = f"""import ridge; ridge.alias_triton()
{TRITON_PROGRAM}
from triton.errors import TritonError
try:
    fill[(1,)](None, 1.0)
except triton.TritonError as error:
    sys.exit(7 if isinstance(error, TritonError) else 1)
"""
    (tmp_path / "main.py").write_text(source)
    assert run_python(tmp_path / "main.py").returncode == 7


def test_a_missing_program():
    done = run_python("-m", "ridge", "missing.py")
    assert done.returncode == 1 and "cannot open 'missing.py'" in done.stderr


def test_launching_after_a_fork(tmp_path):
    source = f"""import os, ridge; ridge.alias_triton()
{TRITON_PROGRAM}
print(run(), flush=True)
if os.fork() == 0:
    fill[(4096,)](np.zeros(4096), 1.0)
    print(run())
else:
    print(os.wait()[1], run())
"""
    assert run_script(tmp_path, source, RIDGE_NUM_THREADS="3").split() == ["8192.0"] * 2 + [
        "0",
        "8192.0",
    ]


def test_a_launch_releases_the_gil():
    @ridge.jit
    def wait(flags, patience):
        tl.atomic_xchg(flags, 1)
        while tl.load(flags + 1, volatile=True) == 0 and patience > 0:
            patience -= 1
        tl.store(flags + 2, patience > 0)

    flags = np.zeros(3, np.int32)
    thread = threading.Thread(target=wait[(1,)], args=(flags, 1 << 34))
    thread.start()
    while thread.is_alive() and not flags[0]:
        pass
    flags[1] = 1
    thread.join()
    assert flags[2], "Python did not run while the kernel did"


def test_threads_compile_and_launch_at_once():
    @ridge.jit
    def fill(out, VALUE: tl.constexpr):
        tl.store(out + tl.program_id(0), VALUE)

    def run(value):
        out = np.zeros(500, np.int32)
        fill[(500,)](out, value)
        return set(out.tolist())

    values = [1, 2, 3] * 20
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, values)) == [{value} for value in values]


def define_in_cell(name, source):
    """As a notebook does: the source is in `linecache`, not in a file."""
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)
    scope = {"ridge": ridge, "tl": tl}
    exec(compile(source, name, "exec"), scope)
    return scope["kernel"]


def test_notebook_cells():
    out = np.zeros(1, np.int32)
    for value in (1, 2):
        source = f"@ridge.jit\ndef kernel(out):\n    tl.store(out, {value})\n"
        define_in_cell("<cell>", source)[(1,)](out)
        assert out[0] == value
    wrong = define_in_cell("<cell 2>", "\n@ridge.jit\ndef kernel(out):\n    tl.store(out, oops)\n")
    with pytest.raises(ridge.CompilationError, match=r"(?s)<cell 2>:4:.*tl.store\(out, oops\)"):
        wrong[(1,)](out)


def test_a_function_without_source():
    scope = {}
    exec("def kernel(out): pass", scope)
    with pytest.raises(ridge.CompilationError, match="cannot find the source of 'kernel'"):
        ridge.jit(scope["kernel"])[(1,)](None)
