"""Ridge's GPU code beside Triton's, as ptxas assembles both. Needs no GPU.

    python bench/gpu_code.py [--only TEXT] [--target sm_80] [--time]

Each cell reads Ridge / Triton. The counts are static, and so only a proxy for speed. `work` is the
ratio of instructions per tensor-core FLOP in the main loop, or of all instructions if there is no
such loop. `--time` adds the CPU time from source to PTX: a whole process of Ridge's, against a
compilation in a process of Triton's that has compiled before.
"""

import argparse
import ast
import math
import resource
import runpy
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from typing import Any

import gpu_sass
import triton
from gpu_cases import CASES, ROOT, Case
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

REPEATS = 3
SHARED_BYTES_PER_SM = {"sm_80": 164 * 1024, "sm_90": 228 * 1024}
COLUMNS = {
    "registers": "registers",
    "spills": "spill_store_bytes",
    "all": "instructions",
    "loop": "loop_instructions",
    "barriers": "barriers",
    "load bits": "narrowest_load_bits",
    "store bits": "widest_store_bits",
}


def compile_with_triton(case: Case, target: str) -> tuple[str, int]:
    kernel = runpy.run_path(str(ROOT / case.file))[case.kernel]
    types, constants, hints = {}, {}, {}
    for index, (name, entry) in enumerate(zip(kernel.arg_names, case.signature, strict=True)):
        kind, _, hint = entry.partition(":")
        if hint == "1" or kind[0] not in "*if":
            types[name] = "constexpr"
            constants[name] = ast.literal_eval(hint or kind)
        else:
            types[name] = kind
            hints[index,] = [["tt.divisibility", 16]] * bool(hint)
    compiled = triton.compile(
        ASTSource(kernel, types, constants, hints),
        target=GPUTarget("cuda", int(target.removeprefix("sm_")), 32),
        options={"num_warps": case.num_warps, "num_stages": case.num_stages},
    )
    return compiled.asm["ptx"], compiled.metadata.shared


class ReachedPtx(Exception):
    """Stops Triton where Ridge stops."""


def time_triton(case: Case, target: str) -> float:
    def stop(*_: Any) -> None:
        raise ReachedPtx

    with tempfile.TemporaryDirectory() as empty, triton.knobs.cache.scope():
        triton.knobs.cache.dir = empty
        with triton.knobs.runtime.scope():
            triton.knobs.runtime.add_stages_inspection_hook = lambda _, stages, *rest: (
                stages.update(cubin=stop)
            )
            start = time.process_time()
            try:
                compile_with_triton(case, target)
            except ReachedPtx:
                return time.process_time() - start
    raise RuntimeError("Triton did not compile the kernel afresh")


def time_ridge(case: Case, target: str) -> float:
    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return children.ru_utime + children.ru_stime

    start = used()
    subprocess.run(case.command(target), stdout=subprocess.DEVNULL, check=True)
    return used() - start


def get_work(figures: gpu_sass.Figures) -> float:
    if figures.loop_instructions and figures.loop_tensor_flops:
        return figures.loop_instructions / figures.loop_tensor_flops
    return figures.instructions


def get_occupancy(case: Case, target: str, figures: gpu_sass.Figures, shared: int) -> int:
    """Programs on one SM. A warp's registers come in 256s, from one quarter of the file."""
    warps = min(64, 4 * (16384 // (256 * math.ceil(figures.registers / 8))))
    return min(32, warps // case.num_warps, SHARED_BYTES_PER_SM[target] // (shared + 1024))


def compare(case: Case, target: str, timed: bool) -> tuple[list[str], dict[str, float]]:
    """The cells of one row, and its ratios."""
    codes = [case.compile(target), compile_with_triton(case, target)]
    ours, theirs = (gpu_sass.measure(ptx) for ptx, _ in codes)
    if ours.serialises_wgmma:
        raise RuntimeError(f"ptxas serialises the wgmma of {case.name}")
    pairs = [(getattr(ours, field), getattr(theirs, field)) for field in COLUMNS.values()]
    shared = [size for _, size in codes]
    pairs.append((shared[0], shared[1]))
    pairs.append(
        (
            get_occupancy(case, target, ours, shared[0]),
            get_occupancy(case, target, theirs, shared[1]),
        )
    )
    ratios = {"work": get_work(ours) / get_work(theirs)}
    cells = [f"{a}/{b}" if a is not None else "" for a, b in pairs] + [f"{ratios['work']:.2f}"]
    if timed:
        timers: list[Callable[[Case, str], float]] = [time_ridge, time_triton]
        mine, other = (min(timer(case, target) for _ in range(REPEATS)) for timer in timers)
        ratios["compile time"] = mine / other
        cells.append(f"{1000 * mine:.0f}/{1000 * other:.0f}")
    return cells, ratios


def print_row(name: str, cells: list[str]) -> None:
    print(f"{name:36}" + "".join(f"{cell:>14}" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="keep the cases whose name contains this")
    parser.add_argument(
        "--target", action="append", choices=SHARED_BYTES_PER_SM, help="default: sm_80 and sm_90"
    )
    parser.add_argument("--time", action="store_true", help="time the compilers too")
    options = parser.parse_args()
    cases = [case for case in CASES if options.only in case.name]
    if not cases:
        parser.error(f"no case has '{options.only}' in its name")
    triton.knobs.nvidia.ptxas = gpu_sass.find_tool("ptxas")

    for target in options.target or SHARED_BYTES_PER_SM:
        print_row(target, [*COLUMNS, "shared", "programs/SM", "work", *["ms"] * options.time])
        rows = []
        for case in cases:
            cells, ratios = compare(case, target, options.time)
            print_row(case.name, cells)
            rows.append(ratios)
        for name in rows[0]:
            values = [row[name] for row in rows]
            mean = statistics.geometric_mean(values)
            print(f"{name}: geometric mean {mean:.2f}, worst {max(values):.2f}")


if __name__ == "__main__":
    main()
