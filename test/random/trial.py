"""Runs a generated file on devices, and compares what they leave in memory with the reference.

Beside `kernel`, such a file defines:

    ARRAYS      the type and length of each array, and by how many elements it is misaligned
    ARGUMENTS   the integers of each launch
    OPTIONS     the warps, stages and disabled optimisations
"""

import functools
import os
import re
import runpy

import harness
import ml_dtypes
import numpy as np
from memory_accesses import INPUT_BOUND, PROGRAMS, TABLE_SIZE

import ridge

DEVICES = ["cpu:avx512", "cpu:avx2", "emu:sm_80", "emu:sm_90"]
NUMPY_TYPES = {
    "int1": np.bool_,
    "bfloat16": ml_dtypes.bfloat16,
    "float8e4nv": ml_dtypes.float8_e4m3fn,
    "float8e5": ml_dtypes.float8_e5m2,
}
ALIGNMENT = 64


@functools.cache
def list_optimisations():
    """Those that the compiler names when it refuses an unknown one, so that none is forgotten."""

    @ridge.jit
    def empty():
        pass

    try:
        empty.warmup(disabled_optimisations=["?"])
    except ridge.Error as refusal:
        return re.search(r"known: (.*?)\)", str(refusal))[1].split(", ")


@functools.cache
def make_contents(name, dtype, length):
    low = 0 if dtype.startswith("u") or dtype == "int1" else -INPUT_BOUND
    low, end = (
        (0, TABLE_SIZE) if name == "table" else (low, 2 if dtype == "int1" else INPUT_BOUND + 1)
    )
    values = np.random.default_rng(list(dtype.encode())).integers(low, end, length)
    return values.astype(NUMPY_TYPES.get(dtype, dtype))


def make_array(name, dtype, length, misalignment):
    contents = make_contents(name, dtype, length)
    memory = np.empty(contents.nbytes + 2 * ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT + misalignment * contents.itemsize
    array = memory[start : start + contents.nbytes].view(contents.dtype)
    array[:] = contents
    return array


make_input = functools.cache(make_array)


class Trial:
    def __init__(self, path):
        self.file = runpy.run_path(str(path))

    def run(self, device, is_guarded=False):
        """The arrays that each launch may have written."""
        os.environ["RIDGE_DEVICE"] = device
        kernel, results = self.file["kernel"], {}
        options = self.file["OPTIONS"] | {"ON_GPU": not device.startswith(("cpu", "reference"))}
        for integers in dict.fromkeys(self.file["ARGUMENTS"]):
            arrays = {}
            for name, spec in self.file["ARRAYS"].items():
                if name.startswith(("x_", "table")):
                    arrays[name] = make_input(name, *spec)
                else:
                    key = name.replace("alias", "scratch"), integers
                    arrays[name] = results.setdefault(key, make_array("", *spec))
            if is_guarded:
                arguments = *arrays.values(), *integers
                harness.launch_guarded(device, kernel, (PROGRAMS,), *arguments, **options)
            else:
                kernel[(PROGRAMS,)](*arrays.values(), *integers, **options)
        return results

    @functools.cached_property
    def expected(self):
        return self.run("reference")

    def check(self, device, is_guarded=False):
        """Guarding, which is slower, looks for stray accesses on the CPU and assembles any PTX."""
        expected = self.expected
        for (name, integers), got in self.run(device, is_guarded).items():
            want = expected[name, integers]
            wrong = np.flatnonzero(got != want)
            assert not wrong.size, (
                f"wrong values: with {integers}, {wrong.size} in {name}; "
                f"[{wrong[0]}] is {got[wrong[0]]}, not {want[wrong[0]]}"
            )
