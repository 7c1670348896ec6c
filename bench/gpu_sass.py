"""Static figures for a PTX kernel, whichever compiler wrote it.

Needs ptxas and nvdisasm, and no GPU.
"""

import contextlib
import dataclasses
import functools
import hashlib
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

ASSEMBLED = Path(__file__).resolve().parent.parent / "build" / "assembled"

LABEL = re.compile(r"\s*(\.L_\w+):")
INSTRUCTION = re.compile(r"\s*/\*[0-9a-f]{4,}\*/\s+(@!?\w+\s+)?([A-Z][\w.]*)(.*);")
JUMPS, ENDS = ("BRA", "BRX"), ("EXIT", "RET")


@dataclasses.dataclass(frozen=True)
class Instruction:
    opcode: str  # "LDG"
    modifiers: tuple[str, ...]  # ("E", "128")
    operands: str
    predicated: bool

    @property
    def is_mma(self) -> bool:
        # An HGMMA into RZ only closes a group; it computes nothing.
        return self.opcode.endswith("MMA") and not self.operands.startswith("RZ")

    @property
    def repeats_lanes(self) -> bool:
        return self.opcode == "BRA" and "ANY" in self.modifiers

    @property
    def tensor_flops(self) -> int:
        """For one warp. The shape reads 16816 for mma.sync, and 64x128x16 for four warps' wgmma."""
        spelling = ".".join(self.modifiers)
        if shape := re.search(r"(\d+)x(\d+)x(\d+)", spelling):
            return 2 * math.prod(map(int, shape.groups())) // 4
        # The shape of a tcgen05.mma is in a register, so it counts as 0.
        depth = re.search(r"\b168(\d+)", spelling)
        return 2 * 16 * 8 * int(depth[1]) if depth else 0

    @property
    def access_bits(self) -> int:
        if self.opcode.startswith("UTMA"):  # a bulk copy is as wide as any access
            return 128
        sizes = (re.fullmatch(r"[US]?(8|16|64|128|256)", m) for m in self.modifiers)
        return next((int(size[1]) for size in sizes if size), 32)


@dataclasses.dataclass(frozen=True)
class Figures:
    """Counts are static and per warp. loop_* are for one iteration of the main loop, if any.

    A loop may have been unrolled, so check loop_mma before comparing two loop_instructions.
    """

    registers: int
    spill_store_bytes: int
    spill_load_bytes: int
    static_shared_bytes: int  # dynamic shared memory is a launch argument, not in the PTX
    instructions: int  # without NOPs and the self-branch that pads the end
    widest_load_bits: int  # LDG, LDGSTS and TMA; 0 if there are none
    widest_store_bits: int
    narrowest_load_bits: int
    global_loads: int
    global_stores: int
    barriers: int
    serialises_wgmma: bool  # ptxas found a reason to wait for each wgmma at once
    loop_instructions: int
    loop_mma: int  # HMMA, HGMMA and their integer and fp8 relatives
    loop_tensor_flops: int
    loop_ldsm: int
    loop_lds: int  # without the dummy loads ptxas puts before LDGSTS
    loop_ldgsts: int
    loop_tma: int
    loop_loads: int  # from global memory to registers
    loop_loaded_bytes: int  # by those, for one thread
    loop_bar: int
    loop_drains: int  # waits for every wgmma in flight
    loop_local: int  # LDL and STL: spills where they hurt
    loop_is_nested: bool  # in a loop that stores tiles
    has_producer: bool  # another loop, of other warps, makes the copies


def find_tool(name: str) -> str:
    folders = [os.environ["PATH"], str(Path(sys.executable).parent), "/usr/local/cuda/bin"]
    path = shutil.which(name, path=os.pathsep.join(folders))
    if path is None:
        raise RuntimeError(f"{name} is missing; it comes with the CUDA Toolkit")
    return path


def share_ptxas_with_triton() -> None:
    """Triton takes the version of its PTX from the assembler."""
    for variable in ("TRITON_PTXAS_PATH", "TRITON_PTXAS_BLACKWELL_PATH"):
        os.environ[variable] = find_tool("ptxas")


def run(tool: str, *arguments: str) -> str:
    command = [find_tool(tool), *arguments]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if done.returncode:
        raise RuntimeError(f"{tool} failed:\n{done.stdout}")
    return done.stdout


@functools.cache
def get_assembler_version() -> str:
    return run("ptxas", "--version")


def assemble(ptx: str) -> tuple[str, str]:
    """Return the ptxas log and the disassembly, for the PTX's own .target.

    They are kept under build/, because ptxas takes most of a comparison's time.
    """
    digest = hashlib.sha256((get_assembler_version() + ptx).encode()).hexdigest()
    kept = ASSEMBLED / f"{digest}.json"
    with contextlib.suppress(OSError, ValueError):
        log, listing = json.loads(kept.read_text())
        return log, listing
    arch = ptx.partition(".target")[2].split()[0].rstrip(",")
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        source.write_text(ptx)
        log = run("ptxas", "-v", f"--gpu-name={arch}", str(source), "-o", str(cubin))
        listing = run("nvdisasm", "--print-code", str(cubin))
    ASSEMBLED.mkdir(parents=True, exist_ok=True)
    kept.write_text(json.dumps([log, listing]))
    return log, listing


def read_blocks(listing: str) -> tuple[list[list[Instruction]], list[list[int]]]:
    """The basic blocks, and the successors of each."""
    blocks: list[list[Instruction]] = [[]]
    labels: dict[str, int] = {}
    for line in listing.splitlines():
        if label := LABEL.match(line):
            labels[label[1]] = len(blocks)
            blocks.append([])
        elif (match := INSTRUCTION.match(line)) and match[2] != "NOP":
            opcode, *modifiers = match[2].split(".")
            operands = match[3].strip()
            predicated = bool(match[1] or re.match(r"!?U?[PR]\d+,", operands))
            blocks[-1].append(Instruction(opcode, tuple(modifiers), operands, predicated))
            if opcode.startswith(JUMPS + ENDS):
                blocks.append([])
    successors = []
    for number, block in enumerate(blocks):
        last = block[-1] if block else Instruction("", (), "", False)
        names = re.findall(r"\.L_\w+", last.operands) if last.opcode.startswith(JUMPS) else []
        goes_on = last.predicated or not last.opcode.startswith(JUMPS + ENDS)
        following = [number + 1] if goes_on and number + 1 < len(blocks) else []
        successors.append([labels[name] for name in names] + following)
    return blocks, successors


def find_loops(successors: list[list[int]]) -> tuple[list[int], dict[int, set[int]]]:
    """The reachable blocks in reverse postorder, and each natural loop by its header."""
    order: list[int] = []
    seen, stack = {0}, [(0, iter(successors[0]))]
    while stack:
        following = next((block for block in stack[-1][1] if block not in seen), None)
        if following is None:
            order.insert(0, stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, iter(successors[following])))
    before = {block: [b for b in order if block in successors[b]] for block in order}
    dominators = {0: {0}}
    for block in order[1:]:
        known = (dominators[b] for b in before[block] if b in dominators)
        dominators[block] = {block} | set.intersection(*known)
    loops: dict[int, set[int]] = {}
    for header in order:
        pending = [block for block in before[header] if header in dominators[block]]
        while pending:
            block, body = pending.pop(), loops.setdefault(header, {header})
            if block not in body:
                body.add(block)
                pending += before[block]
    return order, loops


def rank_path(path: list[Instruction]) -> tuple[int, ...]:
    """The steady state has the most dots, then copies, then loads, and then the least else."""
    count = Counter(i.opcode for i in path)
    loaded = sum(i.access_bits for i in path if i.opcode == "LDG")
    return sum(i.is_mma for i in path), count["UTMALDG"], count["LDGSTS"], loaded, -len(path)


def find_iterations(
    blocks: list[list[Instruction]], successors: list[list[int]]
) -> list[tuple[list[Instruction], bool]]:
    """The best path through each innermost loop, and whether a loop around it stores tiles."""
    order, loops = find_loops(successors)
    # ptxas makes a loop over the lanes for a copy whose operands differ between them.
    loops = {
        h: body for h, body in loops.items() if not (blocks[h] and blocks[h][-1].repeats_lanes)
    }
    ranks = {h: rank_path([i for b in body for i in blocks[b]]) for h, body in loops.items()}
    # Within a loop that uses TMA, one with nothing but cp.async is its fallback.
    beside_tma = {b for h, body in loops.items() if ranks[h][1] for b in body}
    busy = {h for h in loops if any(ranks[h][: 2 if h in beside_tma else 3])}
    iterations = []
    for header, body in loops.items():
        if (busy - {header}) & body:
            continue
        # A loop inside this one is a wait or a fallback, so its loads are not the steady state's.
        inner = {b for h in loops.keys() & body - {header} for b in loops[h]}
        paths = {header: blocks[header]}
        for block in (b for b in order if b in body and b != header):
            ways = [path for b, path in paths.items() if block in successors[b]]
            own = [
                i for i in blocks[block] if block not in inner or i.opcode not in ("LDG", "LDGSTS")
            ]
            paths[block] = max(ways, key=rank_path) + own
        best = max((path for b, path in paths.items() if header in successors[b]), key=rank_path)
        around = {b for other in loops.values() if header in other for b in other} - body
        stores = any(i.opcode in ("STG", "UTMASTG") for b in around for i in blocks[b])
        iterations.append((best, stores))
    return iterations


def measure(ptx: str) -> Figures:
    """Assemble ptx and count what came out."""
    log, listing = assemble(ptx)
    blocks, successors = read_blocks(listing)
    code = [
        i for number, block in enumerate(blocks) if successors[number] != [number] for i in block
    ]
    iterations = find_iterations(blocks, successors)
    loop, is_nested = max(iterations, key=lambda found: rank_path(found[0]), default=([], False))
    count = Counter(i.opcode for i in loop)
    waited_for = [i.access_bits // 8 for i in loop if i.opcode in ("LDG", "LD")]

    def reported(pattern: str) -> int:
        return sum(map(int, re.findall(pattern, log)))

    loads = [i.access_bits for i in code if i.opcode in ("LDG", "LDGSTS", "UTMALDG")]
    stores = [i.access_bits for i in code if i.opcode in ("STG", "UTMASTG")]
    return Figures(
        registers=reported(r"Used (\d+) registers"),
        spill_store_bytes=reported(r"(\d+) bytes spill stores"),
        spill_load_bytes=reported(r"(\d+) bytes spill loads"),
        static_shared_bytes=reported(r"(\d+) bytes smem"),
        instructions=len(code),
        widest_load_bits=max(loads, default=0),
        widest_store_bits=max(stores, default=0),
        narrowest_load_bits=min(loads, default=0),
        global_loads=len(loads),
        global_stores=len(stores),
        barriers=sum(i.opcode == "BAR" for i in code),
        serialises_wgmma="serialized" in log,
        loop_instructions=len(loop),
        loop_mma=sum(i.is_mma for i in loop),
        loop_tensor_flops=sum(i.tensor_flops for i in loop if i.is_mma),
        loop_ldsm=count["LDSM"],
        loop_lds=sum(i.opcode == "LDS" and not i.operands.startswith("RZ") for i in loop),
        loop_ldgsts=count["LDGSTS"],
        loop_tma=count["UTMALDG"],
        loop_loads=len(waited_for),
        loop_loaded_bytes=sum(waited_for),
        loop_bar=count["BAR"],
        loop_drains=sum(
            i.modifiers[:1] == ("DEPBAR",) and i.operands.endswith("0x0") for i in loop
        ),
        loop_local=count["LDL"] + count["STL"],
        loop_is_nested=is_nested,
        has_producer=any(any(rank_path(path)[1:3]) for path, _ in iterations)
        and not (count["LDGSTS"] or count["UTMALDG"])
        and "setmaxnreg" in ptx,
    )
