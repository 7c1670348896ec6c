"""Makes a case's launch through the C++ library, `--emit c` and the command line."""

import ctypes
import inspect
import json
import mmap
import os
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from .case import Problem

HERE = Path(__file__).resolve().parent
TYPES = {
    torch.float64: "fp64",
    torch.float32: "fp32",
    torch.float16: "fp16",
    torch.bfloat16: "bf16",
}
TYPES |= {torch.int64: "i64", torch.int32: "i32", torch.int8: "i8", torch.uint8: "u8"}
# A workload lists a table of up to this many integers, and draws a longer one from the same range.
MAX_LISTED = 128


def build_shared(compiler: str, source: Path, folder: Path, *flags: str) -> ctypes.CDLL:
    library = folder / f"{source.stem}.so"
    subprocess.run([compiler, "-O2", "-shared", "-fPIC", source, "-o", library, *flags], check=True)
    return ctypes.CDLL(str(library))


def build_caller(folder: Path) -> ctypes.CDLL:
    """from_library.cpp, linked against the library of the build whose `ridge` is on the path."""
    api = Path(str(shutil.which("ridge"))).resolve().parent.parent / "tools/api"
    flags = f"-I{HERE.parent.parent}/tools/api/include", f"-L{api}", f"-Wl,-rpath,{api}", "-lridge"
    return build_shared("c++", HERE / "from_library.cpp", folder, "-std=c++17", *flags)


def copy_to_huge_pages(array: Any) -> Any:
    """The elements from an array's first to its last, in memory like the command line's."""
    span = 1 + sum(
        (size - 1) * step for size, step in zip(array.shape, array.stride(), strict=True)
    )
    pages = mmap.mmap(-1, span * array.itemsize, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    pages.madvise(mmap.MADV_HUGEPAGE)
    return torch.frombuffer(pages, dtype=array.dtype).copy_(array.as_strided((span,), (1,)))


def describe(value: Any) -> str:
    """An argument, as a workload gives it."""
    if not torch.is_tensor(value):
        return json.dumps(repr(value))
    low, high = value.min().item(), value.max().item()
    if low == high:
        init = str(low)
    elif value.is_floating_point():
        init = f"uniform({low}, {high})"
    elif len(value) <= MAX_LISTED:
        init = f"{tuple(value.tolist())}[i]"
    else:
        init = f"integers({low}, {high + 1})"
    return f'{{ type = "{TYPES[value.dtype]}", shape = [{len(value)}], init = "{init}" }}'


class Interfaces:
    """One launch, made in each way. All but the command line's use the same arrays."""

    def __init__(self, problem: Problem, out: Any, folder: Path) -> None:
        self.problem, self.folder = problem, folder
        self.path, self.name = inspect.getfile(problem.kernel.fn), problem.kernel.__name__
        self.values = [
            copy_to_huge_pages(value) if torch.is_tensor(value) else value
            for value in (torch.zeros_like(out), *problem.arguments)
        ]
        lines = ["format = 1", f"grid = {list(problem.grid)}", "[arguments]"]
        for name, value in zip(problem.kernel.arg_names, self.values, strict=True):
            lines.append(f"{name} = {describe(value)}")
        (folder / "case.toml").write_text("\n".join(lines))

    def run_ridge(self, command: str, *flags: str) -> str:
        kernel = self.path, "--kernel-name", self.name, "--workload", "case.toml"
        words = ["ridge", command, *kernel, *flags]
        done = subprocess.run(words, cwd=self.folder, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{words}: {done.stderr}"
        return done.stdout

    def time_command_line(self) -> float:
        return float(json.loads(self.run_ridge("run", "--json"))["time_s"])

    def from_python(self) -> Callable[[], Any]:
        return partial(self.problem.kernel[self.problem.grid], *self.values)

    def from_library(self, caller: ctypes.CDLL) -> Callable[[], Any]:
        caller.begin(self.path.encode(), self.name.encode())
        for value in self.values:
            if torch.is_tensor(value):
                address, count = ctypes.c_void_p(value.data_ptr()), ctypes.c_int64(len(value))
                caller.addArray(address, count, TYPES[value.dtype].encode())
            else:
                caller.addLiteral(repr(value).encode())
        return partial(caller.launch, *map(ctypes.c_int64, (*self.problem.grid, 1, 1)[:3]))

    def from_c(self) -> Callable[[], Any]:
        target = os.environ["RIDGE_DEVICE"]
        self.run_ridge("compile", "--target", target, "--emit", "c", "--name", "it", "-o", "it")
        library = build_shared("cc", self.folder / "it.c", self.folder, "-pthread", "-lm")
        arguments: list[Any] = []
        for parameter, value in zip(self.problem.kernel.params, self.values, strict=True):
            if torch.is_tensor(value):
                arguments.append(ctypes.c_void_p(value.data_ptr()))
            elif not parameter.is_constexpr:
                arguments.append(ctypes.c_float(value) if isinstance(value, float) else value)
        return partial(library.it_launch, *arguments)
