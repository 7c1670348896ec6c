"""Runs a generated file on devices, and compares what they leave in memory with its oracle.

Beside `kernel`, such a file defines:

    ARRAYS        the type and length of each array, and by how many elements it is misaligned
    ARGUMENTS     the integers of each launch
    GRID          the programs, if they are not the usual few
    OPTIONS       the warps, stages, specialisation and disabled optimisations
    IS_MODELLED   if true, the oracle is `model.py`, and otherwise the reference interpreter
    IS_RESIDENT   if true, all programs must run at once

On the devices `triton:sm_80` and `triton:sm_90`, Triton compiles the file for the emulator.
"""

import functools
import os
import re
import runpy
from unittest import mock

import harness
import model
import numpy as np
from arrays import is_input, is_sparse, make_array
from memory_accesses import PROGRAMS
from model_memory import Memory
from model_tensors import TYPES

import ridge

DEVICES = ["reference", "cpu:avx512", "cpu:avx2", "emu:sm_80", "emu:sm_90"]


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


make_input = functools.cache(make_array)


def is_gpu(device):
    return not device.startswith(("cpu", "reference"))


def selecting(device):
    return mock.patch.dict(os.environ, RIDGE_DEVICE=device.replace("triton", "emu"))


def launch_in_triton(target, kernel, grid, arguments, options):
    from triton_ptx import TritonLaunch, TritonRefusalError

    # Fusing makes Triton's lanes race to store sums that differ in the last bit.
    options = options | {"enable_fp_fusion": False}
    del options["disabled_optimisations"]
    options.pop("specialise_warps", None)
    options.pop("num_ctas", None)
    try:
        TritonLaunch(target)(kernel, grid, *arguments, **options)
    except ridge.KernelFault as fault:
        if re.search("misaligned box|invalid tensor map", str(fault)):
            raise TritonRefusalError("its descriptors must be aligned to 16 bytes") from fault
        raise


class Trial:
    def __init__(self, path):
        self.path, self.source, self.file = path, path.read_text(), runpy.run_path(str(path))
        self.is_modelled = self.file.get("IS_MODELLED", False)
        self.is_resident = self.file.get("IS_RESIDENT", False)
        # The model fills in the elements of these that the kernel reads.
        self.sparse_inputs = {
            name: make_array(name, *spec)
            for name, spec in self.file["ARRAYS"].items()
            if is_input(name) and is_sparse(name)
        }
        self.expectations = {}

    def make_arrays(self):
        arrays = dict(self.sparse_inputs)
        for name, spec in self.file["ARRAYS"].items():
            if name not in arrays:
                arrays[name] = (make_input if is_input(name) else make_array)(name, *spec)
        if {"alias", "scratch"} <= arrays.keys():
            arrays["alias"] = arrays["scratch"]
        return {name: arrays[name] for name in self.file["ARRAYS"]}

    def count_programs(self, device):
        # A cluster must divide the grid.
        count = 2 if self.file["OPTIONS"].get("num_ctas") == 2 else PROGRAMS
        if not self.is_resident:
            return count
        with selecting(device):
            properties = ridge.runtime.driver.active.utils.get_device_properties(0)
        return min(count, properties["multiprocessor_count"])

    def launch(self, device, arguments, is_guarded):
        kernel, grid = self.file["kernel"], self.file.get("GRID") or (self.count_programs(device),)
        options = self.file["OPTIONS"] | {"ON_GPU": is_gpu(device)}
        if device.startswith("triton"):
            launch_in_triton(device.partition(":")[2], kernel, grid, arguments, options)
        elif is_guarded and not any(map(is_sparse, self.file["ARRAYS"])):
            harness.launch_guarded(device, kernel, grid, *arguments, **options)
        else:
            code = kernel[grid](*arguments, **options).asm
            if is_guarded and harness.PTXAS and "ptx" in code:
                harness.assemble(code["ptx"])

    def run(self, device, is_guarded=False):
        """The arrays that each launch may have written."""
        results = {}
        # The CPU learns from earlier launches whether a grid is worth sharing among threads.
        repeats = 64 if self.is_resident and not is_gpu(device) else 1
        for integers in sorted([*set(self.file["ARGUMENTS"])] * repeats):
            arrays = self.make_arrays()
            with selecting(device):
                self.launch(device, [*arrays.values(), *integers], is_guarded)
            results |= {(name, integers): x for name, x in arrays.items() if not is_input(name)}
        return results

    def run_model(self, rules):
        kernel, results = model.read_kernel(self.path), {}
        for integers in dict.fromkeys(self.file["ARGUMENTS"]):
            memories = {
                name: Memory(
                    x, TYPES[self.file["ARRAYS"][name][0]], is_input(name), is_sparse(name)
                )
                for name, x in self.make_arrays().items()
            }
            model.launch(kernel, memories.values(), integers, rules, self.is_resident)
            for name, memory in memories.items():
                if not memory.is_input:
                    results[name, integers] = memory.summarise()
        return results

    def expect(self, device):
        """For each array: the elements to compare, their values, and bounds on their errors."""
        rules = None
        if self.is_modelled:
            may_cut = is_gpu(device) and "tl.dot" in self.source
            rules = model.Rules(self.count_programs(device), may_cut, device.startswith("triton"))
        if rules not in self.expectations:
            self.expectations[rules] = (
                self.run_model(rules)
                if rules
                else {key: (slice(None), x, 0) for key, x in self.run("reference").items()}
            )
        return self.expectations[rules]

    def can_judge(self, device):
        """The interpreter runs one program at a time, and is no judge of itself."""
        return device != "reference" or (self.is_modelled and not self.is_resident)

    def check(self, device, is_guarded=False):
        """Guarding, which is slower, looks for stray accesses on the CPU and assembles any PTX."""
        expected = self.expect(device)
        for (name, integers), array in self.run(device, is_guarded).items():
            elements, want, bound = expected[name, integers]
            got, bound = array[elements], np.broadcast_to(bound, want.shape)
            wrong = np.flatnonzero(find_wrong(got, want, bound))
            if wrong.size:
                at = wrong[0]
                raise AssertionError(
                    f"wrong values: with {integers}, {wrong.size} in {name}; "
                    f"[{at if isinstance(elements, slice) else elements[at]}] is {got[at]}, "
                    f"not {want[at]}" + f" ± {bound[at]:.2g}" * bool(bound[at])
                )


def find_wrong(got, want, bound):
    if not bound.any():
        return got != want
    with np.errstate(invalid="ignore"):
        is_close = (got == want) | (bound > 0) & (np.abs(got.astype(np.float64) - want) <= bound)
    return np.isfinite(bound) & ~is_close
