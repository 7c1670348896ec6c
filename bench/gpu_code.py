"""Ridge's GPU code beside Triton's: what ptxas makes of each, and what each does in the emulator.

    python bench/gpu_code.py [--only PATTERN] [--target sm_80] [--time]

It needs no GPU, and its counts are only a proxy for speed. Each cell reads Ridge / Triton. `work`
is the ratio of machine instructions per tensor-core FLOP in the main loop or, with no such loop, of
the PTX instructions executed. `static` is that of all machine instructions, for such kernels, where
sizes are multiples of 16. `--time` adds the CPU time from source to PTX: a whole process of
Ridge's, against a compilation in a process of Triton's that has compiled before. The exit status is
1 if a goal is missed.
"""

import argparse
import dataclasses
import math
import re
import statistics
import sys
from collections.abc import Callable

import gpu_sass
import gpu_triton
import ml_dtypes
import numpy as np
from gpu_cases import CASES, GROWING, LONG_ODD_AXPY, Argument, Array, Case

from ridge import emulator

REPEATS = 3
SHARED_BYTES_PER_SM = {"sm_80": 164 * 1024, "sm_90": 228 * 1024}
DTYPES = {
    "fp32": np.float32,
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "i8": np.int8,
    "i32": np.int32,
    "i64": np.int64,
}
# Of an array's largest value. The two compilers sum in different orders, and round to 16 bits.
TOLERANCE = 0.02


def make_argument(argument: Argument, random: np.random.Generator) -> np.ndarray | np.generic:
    if not isinstance(argument, Array):
        return np.float32(argument) if isinstance(argument, float) else np.int32(argument)
    if argument.dtype.startswith("i"):
        return random.integers(argument.below, size=argument.size).astype(DTYPES[argument.dtype])
    return random.uniform(-1, 1, argument.size).astype(DTYPES[argument.dtype])


def get_mean_bits(bytes_by_width: dict[str, int]) -> int:
    """The width of the access that moves the average byte. A bulk copy counts as the widest."""
    total = sum(int(width.replace("bulk", "16")) * count for width, count in bytes_by_width.items())
    return round(8 * total / max(sum(bytes_by_width.values()), 1))


class Code:
    """One compiler's code for a case, assembled and run."""

    def __init__(self, case: Case, target: str, ptx: str, shared: int, scratch: int | None = None):
        """`scratch` is for Triton's kernels, which take two more pointers."""
        self.sass = gpu_sass.measure(ptx)
        self.shared = shared
        # A warp's registers come in 256s, from one quarter of the file.
        warps = min(64, 4 * (16384 // (256 * math.ceil(self.sass.registers / 8))))
        fitting = SHARED_BYTES_PER_SM[target] // (128 * math.ceil(shared / 128) + 1024)
        self.occupancy = min(32, warps // case.num_warps, fitting)

        random = np.random.default_rng(0)
        arguments = [make_argument(value, random) for value in case.arguments if value != 1]
        self.arrays = [value for value in arguments if isinstance(value, np.ndarray)]
        extra = [] if scratch is None else [np.zeros(scratch * math.prod(case.grid), "u1"), None]
        self.counters = emulator.launch(
            ptx, case.kernel, case.grid, 32 * case.num_warps, shared, [*arguments, *extra]
        )

    @property
    def has_main_loop(self) -> bool:
        return bool(self.sass.loop_tensor_flops)

    @property
    def work(self) -> float:
        if self.has_main_loop:
            return self.sass.loop_instructions / self.sass.loop_tensor_flops
        return float(self.counters.instructions)

    @property
    def load_bits(self) -> int:
        return get_mean_bits(self.counters.global_bytes_loaded_by_width)

    @property
    def store_bits(self) -> int:
        return get_mean_bits(self.counters.global_bytes_stored_by_width)


COLUMNS: dict[str, Callable[[Code], int | None]] = {
    "registers": lambda code: code.sass.registers,
    "spills": lambda code: code.sass.spill_store_bytes,
    "shared": lambda code: code.shared,
    "programs/SM": lambda code: code.occupancy,
    "all": lambda code: code.sass.instructions,
    "loop": lambda code: code.sass.loop_instructions if code.has_main_loop else None,
    "executed": lambda code: code.counters.instructions,
    "conflicts": lambda code: code.counters.bank_conflicts,
    "load bits": lambda code: code.load_bits,
    "store bits": lambda code: code.store_bits,
}


def agree(ours: Code, theirs: Code) -> bool:
    for mine, other in zip(ours.arrays, theirs.arrays, strict=True):
        got, want = mine.astype(np.float64), other.astype(np.float64)
        if not np.abs(got - want).max() <= TOLERANCE * np.abs(want).max():
            return False
    return True


def is_as_wide(ours: Code, theirs: Code) -> bool:
    """By the instructions. The mean width would count a bias once for each warp that loads it."""
    fields = ("widest_load_bits", "narrowest_load_bits", "widest_store_bits")
    return all(getattr(ours.sass, field) >= getattr(theirs.sass, field) for field in fields)


# What must hold of each case.
GOALS: dict[str, Callable[[Code, Code], bool]] = {
    "results agree": agree,
    "spills are no larger": lambda a, b: a.sass.spill_store_bytes <= b.sass.spill_store_bytes,
    "accesses are no narrower": is_as_wide,
    "occupancy is no lower": lambda a, b: a.occupancy >= b.occupancy,
    "no more bank conflicts": lambda a, b: a.counters.bank_conflicts <= b.counters.bank_conflicts,
    "no wgmma is serialised": lambda a, _: not a.sass.serialises_wgmma,
}
# The most that each ratio may be, in the geometric mean and in any one case.
LIMITS = {"work": (1.0, 1.15), "static": (1.0, 1.15), "time": (0.5, math.inf)}
MAX_COMPILER_MEGABYTES = 300
MIN_WIDE_SHARE = 0.99
GROWTH_BLOCKS = (8192, 65536)
MAX_GROWTH_EXPONENT = 1.2


@dataclasses.dataclass
class Comparison:
    case: Case
    ours: Code
    theirs: Code
    ratios: dict[str, float]
    megabytes: float = 0


def compare(case: Case, target: str, timed: bool) -> Comparison:
    ours = Code(case, target, *case.launch.compile(target))
    peer = case.for_triton
    theirs = Code(
        peer, target, *dataclasses.astuple(gpu_triton.compile_launch(peer.launch, target))
    )
    result = Comparison(case, ours, theirs, {"work": ours.work / theirs.work})
    if not ours.has_main_loop and not case.is_odd:
        result.ratios["static"] = ours.sass.instructions / theirs.sass.instructions
    if timed:
        seconds, result.megabytes = min(case.launch.time(target) for _ in range(REPEATS))
        other = min(gpu_triton.time_compilation(peer.launch, target) for _ in range(REPEATS))
        result.ratios["time"] = seconds / other
    return result


def print_row(name: str, pairs: list[str], ratios: list[str]) -> None:
    cells = "".join(f"{cell:>14}" for cell in pairs) + "".join(f"{cell:>7}" for cell in ratios)
    print(f"{name:38}{cells}", flush=True)


def print_comparison(row: Comparison) -> None:
    pairs = [(get(row.ours), get(row.theirs)) for get in COLUMNS.values()]
    print_row(
        row.case.name,
        ["" if ours is None else f"{ours}/{theirs}" for ours, theirs in pairs],
        [f"{row.ratios[name]:.2f}" if name in row.ratios else "" for name in LIMITS],
    )


def judge(rows: list[Comparison]) -> list[tuple[bool, str]]:
    """Whether each goal holds, and a line that says how well."""
    verdicts = []
    for name, (mean_limit, limit) in LIMITS.items():
        ratios = {row.case.name: row.ratios[name] for row in rows if name in row.ratios}
        if ratios:
            mean, worst = statistics.geometric_mean(ratios.values()), max(ratios.values())
            over = "".join(f", {case}" for case, ratio in ratios.items() if ratio > limit)
            text = f"{name}: geometric mean {mean:.2f}, worst {worst:.2f}{over}"
            verdicts.append((mean <= mean_limit and not over, text))
    for goal, holds in GOALS.items():
        missed = [row.case.name for row in rows if not holds(row.ours, row.theirs)]
        verdicts.append((not missed, goal + (f", but for {', '.join(missed)}" if missed else "")))
    if peak := max(row.megabytes for row in rows):
        verdicts.append(
            (peak < MAX_COMPILER_MEGABYTES, f"a compilation takes {peak:.0f} MB at most")
        )
    for counters in (row.ours.counters for row in rows if row.case is LONG_ODD_AXPY):
        wide = counters.global_bytes_loaded_by_width["16"]
        wide += counters.global_bytes_stored_by_width["16"]
        share = wide / (counters.global_bytes_loaded + counters.global_bytes_stored)
        text = f"axpy of length 1,000,003 moves {share:.4%} of its bytes 128 bits wide"
        verdicts.append((share >= MIN_WIDE_SHARE, text))
    return verdicts


def judge_growth(target: str) -> list[tuple[bool, str]]:
    """Whether compile time is about proportional to the size of a block."""
    verdicts = []
    for make in GROWING:
        small, large = (
            min(make(block).launch.time(target)[0] for _ in range(REPEATS))
            for block in GROWTH_BLOCKS
        )
        exponent = math.log(large / small, GROWTH_BLOCKS[1] / GROWTH_BLOCKS[0])
        text = f"time grows as block^{exponent:.2f} in {make(GROWTH_BLOCKS[1]).kernel}"
        verdicts.append((exponent <= MAX_GROWTH_EXPONENT, f"{text}, to {large:.2f} s"))
    return verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", type=re.compile, help="keep the cases that match")
    parser.add_argument(
        "--target", action="append", choices=SHARED_BYTES_PER_SM, help="default: sm_80 and sm_90"
    )
    parser.add_argument("--time", action="store_true", help="time the compilers too")
    options = parser.parse_args()
    cases = [case for case in CASES if options.only.search(case.name)]
    if not cases:
        parser.error(f"no case has '{options.only.pattern}' in its name")
    gpu_sass.share_ptxas_with_triton()

    is_good = True
    for target in options.target or SHARED_BYTES_PER_SM:
        print_row(target, list(COLUMNS), list(LIMITS)[: 2 + options.time])
        rows = []
        for case in cases:
            rows.append(compare(case, target, options.time))
            print_comparison(rows[-1])
        for holds, text in judge(rows) + (judge_growth(target) if options.time else []):
            print(f"{'holds ' if holds else 'MISSED'} {target} {text}")
            is_good &= holds
    sys.exit(not is_good)


if __name__ == "__main__":
    main()
