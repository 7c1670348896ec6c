"""The PTX that nvcc makes of kernels.cu."""

import functools
import hashlib
import os
import subprocess
from pathlib import Path

import pytest
from harness import PTXAS

SOURCE = Path(__file__).with_name("kernels.cu")


@functools.cache
def compile_kernels(target):
    if not PTXAS or not (nvcc := Path(PTXAS).with_name("nvcc")).exists():
        pytest.skip("needs nvcc")
    version = subprocess.check_output([nvcc, "--version"])
    digest = hashlib.sha256(version + bytes(SOURCE) + SOURCE.read_bytes()).hexdigest()
    path = Path(os.environ["RIDGE_CACHE_DIR"], "nvcc-ptx", f"{digest}.{target}.ptx")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        flags = ["--ptx", "-lineinfo", "-std=c++17", f"-arch={target}"]
        subprocess.run([nvcc, *flags, SOURCE, "-o", path.with_suffix(".part")], check=True)
        path.with_suffix(".part").replace(path)
    return path.read_text()
