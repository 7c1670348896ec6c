"""Which of the programs Triton gets right, and how it fails on the others."""

import inspect
import re
from pathlib import Path

from programs import PROGRAMS
from triton_ptx import TARGETS

# The error that each ends in, on the targets named.
FAULTS = [
    # It takes // and % of negative numbers for constant or contiguous.
    ("index_negative_div", TARGETS, "Arrays are not equal"),
    # All lanes store a warp's sum in one place, and a fused multiply-add makes their sums differ.
    ("reduce_padded_lanes", TARGETS, "race at offset .* of shared memory"),
    # It runs too many iterations of a pipelined loop whose bounds lie at the ends of their type.
    ("loop_nest_bounds", TARGETS, "out-of-bounds global load of 16 bytes"),
    # It adds to a bf16 through the aligned word around it, which may start before the array.
    ("atomic_narrow", ["sm_80"], "out-of-bounds global load of 4 bytes at offset -2"),
    # It widens e5m2's infinities and NaNs to finite bf16 numbers.
    ("fp8_rounding", ["sm_90"], "nan location mismatch"),
]
FAILURES = {(name, target): error for name, targets, error in FAULTS for target in targets}

LEFT_OUT = [
    "bound_at_def",  # Its kernels are made as it runs, so they cannot be found by name.
    "loop_limits",  # Triton lets a counter overflow, so these loops need not end.
    "spin_update",  # Triton's warps may disagree on a scalar, but only by chance.
]
# Triton has no e4m3 and no 16-bit atomic maximum on sm_80. It also keeps the e5m2 conversions of
# the first target that it compiles for.
NEEDS_SM_90 = "e4m3|e5m2|fp8|dot_scaled|desc_reduce_half"


def can_run(name, target):
    function = getattr(PROGRAMS[name], "func", PROGRAMS[name])
    if name in LEFT_OUT or "make_block_ptr" in Path(inspect.getfile(function)).read_text():
        return False
    return target == "sm_90" or not re.search(NEEDS_SM_90, name)


def list_runs():
    """The pairs of a program and a target that Triton compiles correctly."""
    runs = [(name, target) for name in PROGRAMS for target in TARGETS]
    return [run for run in runs if run not in FAILURES and can_run(*run)]
