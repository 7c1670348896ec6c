"""The shipped kernels are valid input for Triton itself, with the signatures of their workloads."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

COMPILE = """
import ast, runpy, sys, triton
from pathlib import Path
from triton.backends.compiler import GPUTarget

for path, entries in ast.literal_eval(sys.argv[1]):
    kernel = runpy.run_path(path)[Path(path).stem]
    signature, constants = {}, {}
    for name, entry in zip(kernel.arg_names, entries.split(","), strict=True):
        is_type = entry[0] in "*iuf"
        signature[name] = entry.partition(":")[0] if is_type else "constexpr"
        if not is_type:
            constants[name] = ast.literal_eval(entry)
    source = triton.compiler.ASTSource(kernel, signature, constants)
    print(triton.compile(source, target=GPUTarget("cuda", 80, 32)).name)
"""


def get_signature(path, sizes):
    command = [ROOT / "build/bin/ridge", "compile", path, "--target", "sm_80", "--json", *sizes]
    return json.loads(subprocess.check_output(command))["signature"]


def test_triton_compiles_every_shipped_kernel(tmp_path, monkeypatch):
    pytest.importorskip("triton")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    cases = [(path, []) for path in sorted((ROOT / "kernels").glob("*.py"))]
    cases.append((ROOT / "kernels/matmul.py", ["--set", "dtype=i8"]))
    jobs = [(str(path), get_signature(path, sizes)) for path, sizes in cases]
    names = subprocess.check_output([sys.executable, "-c", COMPILE, repr(jobs)], text=True)
    assert names.split() == [path.stem for path, _ in cases]
