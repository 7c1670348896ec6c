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
BRANCH_TARGET = re.compile(r"`\((\.L_\w+)\)")


@dataclasses.dataclass(frozen=True)
class Instruction:
    opcode: str  # "LDG"
    modifiers: tuple[str, ...]  # ("E", "128")
    operands: str
    predicated: bool
    target: int | None = None  # index of the instruction a branch jumps to

    @property
    def is_mma(self) -> bool:
        # An HGMMA into RZ only closes a group; it computes nothing.
        return self.opcode.endswith("MMA") and not self.operands.startswith("RZ")

    @property
    def tensor_flops(self) -> int:
        """For one warp. The shape reads 16816 for mma.sync, and 64x128x16 for four warps' wgmma."""
        shape = self.modifiers[0]
        if "x" in shape:
            return 2 * math.prod(map(int, shape.split("x"))) // 4
        return 2 * 16 * 8 * int(shape.removeprefix("168"))

    @property
    def access_bits(self) -> int:
        if self.opcode.startswith("UTMA"):  # a bulk copy is as wide as any access
            return 128
        sizes = (re.fullmatch(r"[US]?(8|16|64|128|256)", m) for m in self.modifiers)
        return next((int(size[1]) for size in sizes if size), 32)


@dataclasses.dataclass(frozen=True)
class Figures:
    """Counts are static and per warp. loop_* are None without a tensor-core loop.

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
    loop_instructions: int | None = None
    loop_mma: int | None = None  # HMMA, HGMMA and their integer and fp8 relatives
    loop_tensor_flops: int | None = None
    loop_ldsm: int | None = None
    loop_lds: int | None = None  # without the dummy loads ptxas puts before LDGSTS
    loop_ldgsts: int | None = None
    loop_tma: int | None = None
    loop_bar: int | None = None
    loop_local: int | None = None  # LDL and STL: spills where they hurt


def find_tool(name: str) -> str:
    folders = [os.environ["PATH"], str(Path(sys.executable).parent), "/usr/local/cuda/bin"]
    path = shutil.which(name, path=os.pathsep.join(folders))
    if path is None:
        raise RuntimeError(f"{name} is missing; it comes with the CUDA Toolkit")
    return path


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


def parse(listing: str) -> list[Instruction]:
    labels: dict[str, int] = {}
    code: list[Instruction] = []
    for line in listing.splitlines():
        if label := LABEL.match(line):
            labels[label[1]] = len(code)
        elif (match := INSTRUCTION.match(line)) and match[2] != "NOP":
            opcode, *modifiers = match[2].split(".")
            code.append(Instruction(opcode, tuple(modifiers), match[3].strip(), bool(match[1])))
    for index, instruction in enumerate(code):
        if instruction.opcode == "BRA" and (label := BRANCH_TARGET.search(instruction.operands)):
            code[index] = dataclasses.replace(instruction, target=labels[label[1]])
    if code and code[-1].target == len(code) - 1:
        code.pop()
    return code


def main_loop(code: list[Instruction]) -> list[Instruction]:
    """The backward-branch loop with the most tensor-core instructions; the shortest on a tie."""
    loops = []
    for end, branch in enumerate(code):
        if branch.target is None or branch.target > end:
            continue
        body = code[branch.target : end + 1]
        # ptxas parks mbarrier retries after the final EXIT; their jumps back are not loops.
        spans_exit = any(i.opcode == "EXIT" and not i.predicated for i in body)
        if not spans_exit and any(i.is_mma for i in body):
            loops.append(body)
    return max(loops, key=lambda body: (sum(i.is_mma for i in body), -len(body)), default=[])


def measure(ptx: str) -> Figures:
    """Assemble ptx and count what came out."""
    log, listing = assemble(ptx)
    code = parse(listing)

    def reported(pattern: str) -> int:
        return sum(map(int, re.findall(pattern, log)))

    loads = [i.access_bits for i in code if i.opcode in ("LDG", "LDGSTS", "UTMALDG")]
    stores = [i.access_bits for i in code if i.opcode in ("STG", "UTMASTG")]
    figures = Figures(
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
    )
    loop = main_loop(code)
    if not loop:
        return figures
    count = Counter(i.opcode for i in loop)
    return dataclasses.replace(
        figures,
        loop_instructions=len(loop),
        loop_mma=sum(i.is_mma for i in loop),
        loop_tensor_flops=sum(i.tensor_flops for i in loop if i.is_mma),
        loop_ldsm=count["LDSM"],
        loop_lds=sum(i.opcode == "LDS" and not i.operands.startswith("RZ") for i in loop),
        loop_ldgsts=count["LDGSTS"],
        loop_tma=count["UTMALDG"],
        loop_bar=count["BAR"],
        loop_local=count["LDL"] + count["STL"],
    )
