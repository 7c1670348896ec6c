"""The main loops of the serving and training kernels in bench/production, beside Triton's.

    python bench/gpu_production.py [--only PATTERN] [--target sm_90] [--time] [--strict]

It needs no GPU. Each cell reads Ridge / Triton, for one warp and one iteration in the steady state.
The counts show neither latency nor overlap. `loads` go from global memory to registers, and a
`drain` waits for every wgmma in flight. `--time` compares the CPU time from source to PTX: a whole
process of Ridge's, against a compilation in a process of Triton's that has compiled before. With
`--strict` the exit status is 1 if Ridge is behind anywhere, or misses a goal for the means.
"""

import argparse
import dataclasses
import re
import statistics
import sys
from collections.abc import Callable

import gpu_sass
import gpu_triton
from gpu_cases import Launch

# Ridge is behind beyond this many times Triton's instructions, or this many more bytes spilled.
INSTRUCTION_SLACK, SPILL_SLACK = 1.15, 16
# The most that the geometric means of the ratios may be, over all launches on sm_90.
GOALS = {"instructions": 0.8, "time to compile": 0.2}
# From the slowest to the fastest.
FAMILIES = ("", "mma.sync", "wgmma.mma", "tcgen05.mma")
# M, N and K, of which the last two are multiples of 16.
ANY_M = "i32,i32:16,i32:16"


def production(kernel: str, pointers: str, rest: str, warps: int, stages: int) -> Launch:
    signature = "".join(f"*{dtype}:16," for dtype in pointers.split()) + rest
    return Launch(f"bench/production/{kernel}.py", kernel, signature, warps, stages)


def attention(tile: str, warps: int, stages: int) -> Launch:
    rest = f"i32:16,i32:16,fp32,128,{tile}"
    return production("attention_forward", "fp16 fp16 fp16 fp16 fp32", rest, warps, stages)


def moe(tile: str, warps: int, stages: int) -> Launch:
    pointers = "bf16 bf16 bf16 fp32 i32 i32 i32"
    return production("fused_moe", pointers, f"i32,i32:16,i32:16,2,{tile}", warps, stages)


def int4(tile: str, warps: int) -> Launch:
    pointers = "fp16 i32 fp16 fp16 fp16"
    return production("int4_gemm", pointers, f"i32,i32:16,i32:16,128,{tile}", warps, 3)


def int8_weights(tile: str, warps: int) -> Launch:
    return production("int8_weight_gemm", "fp16 i8 fp32 fp32 fp16", f"{ANY_M},{tile}", warps, 4)


def mx(left: str) -> Launch:
    return production("mx_gemm", f"{left} u8 u8 u8 bf16", "i32:16,i32:16,128,128,128", 8, 3)


def fp4(scales: str) -> Launch:
    rest = "i32:16,i32:16,i32:16,128,256,256"
    return production("fp4_gemm", f"u8 {scales} u8 {scales} bf16", rest, 8, 3)


def pages(rows: int) -> Launch:
    rest = f"i32,i32:16,fp32,{rows},128,64"
    return production("page_attention", "fp16 " * 4 + "i32 i32", rest, 4, 3)


def persistent(tile: str, hints: str, warps: int, stages: int) -> Launch:
    rest = f"i32:16,i32:16,i32:16,{tile},8,{hints}"
    return production("persistent_gemm", "fp16 fp16 fp16", rest, warps, stages)


def tables(specialise: str) -> Launch:
    return production("table_gemm", "i64 i64 i64 i32", f"i32,128,128,64,{specialise}", 4, 3)


LAUNCHES = {
    "attention_forward": attention("128,64,False", 8, 3),
    "attention_forward_wide": attention("128,128,False", 8, 2),
    "attention_forward_specialised": attention("128,128,True", 4, 2),
    "attention_backward": production(
        "attention_backward",
        "fp16 " * 4 + "fp32 " * 3 + "fp16 fp16",
        "i32:16,fp32,128,64,128",
        8,
        2,
    ),
    "block_fp8_gemm": production(
        "block_fp8_gemm", "fp8e4nv fp8e4nv bf16 fp32 fp32", "i32,i32:16,i32:16,128,128,128", 8, 4
    ),
    "cross_entropy": production(
        "cross_entropy", "bf16 i64 fp32", "i32:16,i32:16,fp32,32768", 32, 3
    ),
    "fused_moe": moe("128,256,64", 8, 3),
    "fused_moe_decode": moe("16,64,128", 4, 4),
    "int4_gemm": int4("128,128,64", 8),
    "int4_gemm_decode": int4("16,64,128", 4),
    "mx_gemm_fp8": mx("fp8e4nv"),
    "mx_gemm_bf16": mx("bf16"),
    "paged_decode": production(
        "paged_decode", "fp16 " * 4 + "i32 i32", "i32:16,fp32,8,4,128,16,64", 4, 3
    ),
    "persistent_gemm": persistent("128,256,64", "True,False", 8, 3),
    "persistent_gemm_specialised": persistent("128,256,64", "False,True", 4, 3),
    "persistent_gemm_both": persistent("128,128,64", "True,True", 4, 4),
    "awq_gemm": production("awq_gemm", "fp16 i32 i32 fp16 fp16", f"{ANY_M},128,32,64,64", 4, 3),
    "biased_gemm": production("biased_gemm", "fp16 " * 4, f"{ANY_M},128,256,64", 8, 4),
    "column_scale_gemm": production(
        "column_scale_gemm", "fp8e5 fp8e5 bf16 fp32 fp32", f"{ANY_M},i32:16,i32:16,64,128,128", 4, 3
    ),
    "convolution": production("convolution", "fp16 " * 3, f"i32:16,i32,{ANY_M},128,128,64", 8, 3),
    "expert_gradient": production(
        "expert_gradient", "bf16 bf16 bf16 i32 i32", "i32:16,i32:16,128,256,64", 8, 4
    ),
    "gated_gemm": production("gated_gemm", "bf16 " * 4, f"{ANY_M},128,128,64,False", 8, 3),
    "grouped_gemm": production(
        "grouped_gemm", "fp16 fp16 fp16 i32", f"i32,{ANY_M},128,256,64,False", 8, 3
    ),
    "int8_weight_gemm": int8_weights("128,128,64", 8),
    "int8_weight_gemm_decode": int8_weights("16,64,128", 4),
    "latent_decode": production(
        "latent_decode", "bf16 bf16 i32 i32 fp32 fp32", "i32:16,fp32,16,512,64,16,16,32", 4, 2
    ),
    "linear_attention": production(
        "linear_attention", "bf16 " * 4 + "fp32", "i32:16,128,128,64,64", 4, 2
    ),
    "linear_log_sum": production(
        "linear_log_sum", "bf16 bf16 fp32", f"{ANY_M},128,256,64,True", 8, 3
    ),
    "packed_attention": production(
        "packed_attention", "bf16 " * 4 + "i32", "i32:16,i32,fp32,128,128,64", 8, 3
    ),
    "page_attention": pages(64),
    "page_attention_decode": pages(16),
    "ragged_gemm": production("ragged_gemm", "fp16 fp16 fp16 i32", f"{ANY_M},128,128,64", 4, 3),
    "query_gradient": production(
        "query_gradient", "bf16 " * 4 + "fp32 fp32 bf16", "i32:16,fp32,128,128,64", 8, 3
    ),
    "sparse_attention": production(
        "sparse_attention", "fp16 " * 4 + "i32 i32", "i32:16,fp32,128,64,64", 4, 3
    ),
    "stream_k_gemm": production("stream_k_gemm", "fp16 fp16 fp32", f"{ANY_M},128,128,64", 8, 4),
    "table_gemm": tables("False"),
    "table_gemm_specialised": tables("True"),
    "window_attention": production(
        "window_attention", "bf16 " * 4 + "i32", "i32:16,fp32,32,4,128,128,64", 8, 3
    ),
}
# These need instructions that older targets lack.
BLACKWELL_LAUNCHES = {
    "fp8_gemm_by_rows": Launch(
        "kernels/matmul.py",
        "matmul",
        "*fp8e4nv:16,*fp8e4nv:16,*fp16:16," + "i32:16," * 3 + "i32:16,i32:1," * 3 + "128,256,128,8",
        8,
        3,
    ),
    "mxfp4_gemm": fp4("u8"),
    "nvfp4_gemm": fp4("fp8e4nv"),
    "routed_gemm": production(
        "routed_gemm", "bf16 bf16 bf16 i32", "i32:16,i32:16,i32:16,128,256,64", 8, 3
    ),
}
TARGETS = ("sm_80", "sm_90", "sm_100")
# Only these ask for it.
FLATTENED = ("persistent_gemm", "persistent_gemm_both", "linear_log_sum", "biased_gemm")


@dataclasses.dataclass
class Code:
    ptx: str
    shared_bytes: int

    def __post_init__(self) -> None:
        self.sass = gpu_sass.measure(self.ptx)
        self.family = max(n for n, name in enumerate(FAMILIES) if name in self.ptx)
        self.scales_blocks = "block_scale" in self.ptx

    @property
    def copies(self) -> str:
        kinds = {"TMA": self.sass.loop_tma, "async": self.sass.loop_ldgsts}
        names = "+".join(name for name, count in kinds.items() if count)
        return "producer" if self.sass.has_producer else names or "none"

    @property
    def work(self) -> int:
        """Tensor-core FLOPs or, with no dot, bytes loaded; 0 if the instructions do not tell."""
        # A tcgen05.mma does not show its shape, but both compilers cut a tile alike. With roles,
        # no one loop has all the work.
        if FAMILIES[self.family] == "tcgen05.mma":
            return 0 if self.sass.has_producer else self.sass.loop_mma
        return self.sass.loop_tensor_flops if self.sass.loop_mma else self.sass.loop_loaded_bytes


def compare_instructions(ours: Code, theirs: Code) -> float | None:
    if ours.family != theirs.family or not ours.work or not theirs.work:
        return None
    return ours.sass.loop_instructions / ours.work / (theirs.sass.loop_instructions / theirs.work)


COLUMNS: dict[str, Callable[[Code], object]] = {
    "copies": lambda code: code.copies,
    "loads": lambda code: code.sass.loop_loads,
    "instructions": lambda code: code.sass.loop_instructions,
    "barriers": lambda code: code.sass.loop_bar,
    "drains": lambda code: code.sass.loop_drains,
    "registers": lambda code: code.sass.registers,
    "spills": lambda code: code.sass.spill_store_bytes,
    "shared KiB": lambda code: round(code.shared_bytes / 1024),
}

# The ways in which Ridge's code, the first, can be behind.
GAPS: dict[str, Callable[[Code, Code], bool]] = {
    "tensor cores": lambda a, b: a.family < b.family or a.scales_blocks < b.scales_blocks,
    "not pipelined": lambda a, b: a.copies == "none" != b.copies,
    "no TMA": lambda a, b: a.copies == "async" and "TMA" in b.copies,
    "not specialised": lambda a, b: a.sass.has_producer < b.sass.has_producer,
    "not flattened": lambda a, b: a.sass.loop_is_nested > b.sass.loop_is_nested,
    "drains": lambda a, b: a.sass.loop_drains > b.sass.loop_drains,
    "loads": lambda a, b: a.family > 0 and a.sass.loop_loads > b.sass.loop_loads,
    "instructions": lambda a, b: (compare_instructions(a, b) or 0) > INSTRUCTION_SLACK,
    "serialised wgmma": lambda a, b: a.sass.serialises_wgmma > b.sass.serialises_wgmma,
    "spills": lambda a, b: a.sass.spill_store_bytes > b.sass.spill_store_bytes + SPILL_SLACK,
}


def print_row(name: str, cells: list[str], last: str) -> None:
    widths = [20] + [13] * (len(cells) - 1)
    print(f"{name:30}", *map(str.rjust, cells, widths), "", last, flush=True)


def compare(launches: dict[str, Launch], target: str, timed: bool) -> bool:
    """Prints a table, and returns whether Ridge is nowhere behind."""
    print_row(target, list(COLUMNS), "behind in")
    is_good = True
    ratios: dict[str, list[float | None]] = {goal: [] for goal in GOALS}
    for name, launch in launches.items():
        # Triton has no e4m3 before sm_89.
        if target == "sm_80" and "fp8e4nv" in launch.signature:
            continue
        if name in BLACKWELL_LAUNCHES and target != "sm_100":
            continue
        ours = Code(*launch.compile(target, "--host-maps"))
        peer = gpu_triton.compile_launch(launch, target)
        theirs = Code(peer.ptx, peer.shared_bytes)
        gaps = [gap for gap, is_found in GAPS.items() if is_found(ours, theirs)]
        if name not in FLATTENED and "not flattened" in gaps:
            gaps.remove("not flattened")
        print_row(name, [f"{get(ours)}/{get(theirs)}" for get in COLUMNS.values()], ", ".join(gaps))
        is_good &= not gaps
        ratios["instructions"].append(compare_instructions(ours, theirs))
        if timed:
            seconds, _ = launch.time(target, "--host-maps")
            ratios["time to compile"].append(seconds / gpu_triton.time_compilation(launch, target))
    has_goals = target == "sm_90" and launches.keys() >= LAUNCHES.keys()
    for goal, most in GOALS.items():
        if known := [ratio for ratio in ratios[goal] if ratio]:
            mean = statistics.geometric_mean(known)
            print(f"Ridge has {mean:.2f} of Triton's {goal}" + f", of at most {most}" * has_goals)
            is_good &= mean <= most or not has_goals
    return is_good


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", type=re.compile, help="keep the launches that match")
    parser.add_argument("--target", action="append", choices=TARGETS, help="default: all")
    parser.add_argument("--time", action="store_true", help="also time the compilers")
    parser.add_argument("--strict", action="store_true", help="fail if Ridge is behind anywhere")
    options = parser.parse_args()
    known = LAUNCHES | BLACKWELL_LAUNCHES
    launches = {name: launch for name, launch in known.items() if options.only.search(name)}
    if not launches:
        parser.error(f"no launch has '{options.only.pattern}' in its name")
    gpu_sass.share_ptxas_with_triton()
    results = [compare(launches, target, options.time) for target in options.target or TARGETS]
    sys.exit(options.strict and not all(results))


if __name__ == "__main__":
    main()
