"""Makes a case's launch through the C++ library, `--emit c` and the command line."""

import ctypes
import inspect
import json
import mmap
import os
import shutil
import subprocess
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch

from ridge import cdiv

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


def copy_like_workload(array: Any) -> Any:
    """The elements from an array's first to its last, placed as the command line places them.

    That is on huge pages where they fit, with the last cache line at the end of a page.
    """
    span = 1 + sum(
        (size - 1) * step for size, step in zip(array.shape, array.stride(), strict=True)
    )
    lines = cdiv(span * array.itemsize, 64) * 64
    end = (cdiv(lines, mmap.PAGESIZE) + 1) * mmap.PAGESIZE
    pages = mmap.mmap(-1, end + mmap.PAGESIZE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    pages.madvise(mmap.MADV_HUGEPAGE, mmap.PAGESIZE, end - mmap.PAGESIZE)
    copy = torch.frombuffer(pages, dtype=array.dtype, count=span, offset=end - lines)
    return copy.copy_(array.as_strided((span,), (1,)))


def describe(value: Any) -> str:
    """An argument as a workload gives it, with data of the same kind."""
    if not torch.is_tensor(value):
        return json.dumps(repr(value))
    low, high = value.min().item(), value.max().item()
    is_sorted = bool((value[:-1] <= value[1:]).all())
    if low == high:
        init = str(low)
    elif value.is_floating_point() and is_sorted:
        init = f"{low} + i * {(high - low) / len(value)}"
    elif value.is_floating_point():
        init = f"uniform({low}, {high})"
    elif len(value) <= MAX_LISTED:
        init = f"{tuple(value.tolist())}[i]"
    elif (low, high + 1) == (0, len(value)) and len(value.unique()) == len(value):
        init = "i" if is_sorted else "permutation"
    else:
        init = f"{'sorted_' * is_sorted}integers({low}, {high + 1})"
    return f'{{ type = "{TYPES[value.dtype]}", shape = [{len(value)}], init = "{init}" }}'


class Interfaces:
    """One launch, made in each way. All but the command line's use the same arrays."""

    def __init__(self, problem: Problem, out: Any, folder: Path) -> None:
        self.problem, self.folder = problem, folder
        self.path, self.name = inspect.getfile(problem.kernel.fn), problem.kernel.__name__
        self.values = [torch.zeros_like(out), *problem.arguments]
        self.move_arrays()
        lines = ["format = 1", f"grid = {list(problem.grid)}", "[arguments]"]
        for name, value in zip(problem.kernel.arg_names, self.values, strict=True):
            lines.append(f"{name} = {describe(value)}")
        (folder / "case.toml").write_text("\n".join(lines))

    def move_arrays(self) -> None:
        """Gives them other pages, which can change a time by several percent."""
        self.values = [copy_like_workload(v) if torch.is_tensor(v) else v for v in self.values]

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

    @cached_property
    def launcher(self) -> ctypes.CDLL:
        target = os.environ["RIDGE_DEVICE"]
        self.run_ridge("compile", "--target", target, "--emit", "c", "--name", "it", "-o", "it")
        return build_shared("cc", self.folder / "it.c", self.folder, "-pthread", "-lm")

    def from_c(self) -> Callable[[], Any]:
        arguments: list[Any] = []
        for parameter, value in zip(self.problem.kernel.params, self.values, strict=True):
            if torch.is_tensor(value):
                arguments.append(ctypes.c_void_p(value.data_ptr()))
            elif not parameter.is_constexpr:
                arguments.append(ctypes.c_float(value) if isinstance(value, float) else value)
        return partial(self.launcher.it_launch, *arguments)
