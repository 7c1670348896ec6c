"""`ridge compile --emit c`: the C is built with every warning on, and run without Ridge."""

import ctypes
import json
import mmap
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_float, c_int64
from pathlib import Path
from textwrap import dedent

import ml_dtypes
import numpy as np
import pytest
from harness import ROOT, write_false_ptxas

RIDGE = ROOT / "build/bin/ridge"
STAND_IN = ROOT / "build/test/driver"
MATMUL = ROOT / "kernels/matmul.py"
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
OK, NO_VARIANT, BAD_GRID, DEVICE_ERROR, KERNEL_FAULT = range(5)

needs_driver = pytest.mark.skipif(
    not (STAND_IN / "libcuda.so.1").exists(), reason="built without the CUDA Toolkit"
)


def run(*command, status=0, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=environment)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def emit(folder, kernel, *flags, target="cpu", **environment):
    """Writes the files into `folder`, and returns the JSON."""
    command = RIDGE, "compile", kernel, "--target", target, "--emit", "c", "-o", folder, "--json"
    # Other tests may have stored winners for the same kernel.
    environment.setdefault("RIDGE_CACHE_DIR", folder / "cache")
    return json.loads(run(*command, *flags, **environment))


def write_kernel(folder, source, workload=None):
    path = folder / "kernel.py"
    path.write_text("import triton\nimport triton.language as tl\n\n@triton.jit" + dedent(source))
    if workload:
        path.with_suffix(".toml").write_text(dedent(workload))
    return path


class Launcher:
    """The C functions of a kernel, in a library of their own."""

    def __init__(self, folder, kernel, *flags, compiler="cc", target="cpu"):
        self.report = emit(folder, kernel, *flags, target=target)
        self.name = self.report["entry"].removesuffix("_launch")
        self.path = folder / f"{self.name}.so"
        run(
            compiler,
            *STRICT,
            "-shared",
            "-fPIC",
            folder / f"{self.name}.c",
            "-o",
            self.path,
            "-pthread",
            "-lm",
            "-ldl",
        )
        self.library = ctypes.CDLL(self.path)

    def __call__(self, *arguments):
        def convert(value):
            if isinstance(value, np.ndarray):
                return value.ctypes
            return c_float(value) if isinstance(value, float) else value

        return self.library[f"{self.name}_launch"](*map(convert, arguments))

    def error(self):
        function = self.library[f"{self.name}_last_error"]
        function.restype = ctypes.c_char_p
        return function().decode()

    def parameters(self):
        return re.findall(
            r"(\w+)[,)]", self.report["header"].partition("_launch(")[2].partition(";")[0]
        )


def build_gemm(folder, *flags):
    program = folder / "gemm"
    run("cc", *STRICT, "-O1", "-c", folder / "matmul.c", "-o", folder / "matmul.o")
    run(
        "cc",
        Path(__file__).with_name("gemm.c"),
        folder / "matmul.o",
        f"-I{folder}",
        "-o",
        program,
        *flags,
        "-pthread",
        "-lm",
        "-ldl",
    )
    return program


def build_gpu_gemm(folder, gpu):
    tools = re.search("CUDAToolkit_BIN_DIR:PATH=(.*)", (ROOT / "build/CMakeCache.txt").read_text())
    flags = "-DELEMENT=_Float16", f"-DGPU={gpu}", f"-I{tools[1]}/../include"
    return build_gemm(folder, *flags, STAND_IN / "libcuda.so.1")


def run_gemm(program, report, calls, **environment):
    """Returns the variant that each call ran, having checked its result."""
    lines = [line.split() for line in run(program, *calls, **environment).splitlines()]
    assert [line[1] for line in lines] == ["0"] * sum(call != "unload" for call in calls), lines
    return [report["variants"][int(line[0])] for line in lines]


def test_a_c_program_runs_the_gemm_on_the_cpu(tmp_path):
    small, large = "M=32,N=32,K=32,BLOCK_M=16,BLOCK_N=16", "M=512,N=512,K=512,BLOCK_M=64,BLOCK_N=64"
    report = emit(
        tmp_path, MATMUL, "--config", "BLOCK_K=32", "--variant", small, "--variant", large
    )
    program = build_gemm(tmp_path, "-DELEMENT=float")
    assert not re.search("ridge|python|llvm", re.sub("=>.*", "", run("ldd", program)))

    calls = [
        "48 16 32 0 0",
        "256 272 256 0 0",
        "unload",
        "255 272 256 0 0",
        "257 251 199 1 0",
        "17 9 33 0 1",
        "0 5 5 0 0",
    ]
    ran = run_gemm(program, report, calls, RIDGE_NUM_THREADS=3)
    assert [variant["config"]["BLOCK_M"] for variant in ran[:5]] == [16, 64, 64, 64, 16]
    assert [variant["signature"].count(":16") for variant in ran[:5]] == [9, 9, 6, 0, 0]


@needs_driver
@pytest.mark.parametrize(
    "gpu, target, card", [(0, "sm_80", "a100-sxm-80gb"), (1, "sm_90", "h100-sxm")]
)
def test_a_c_program_runs_the_gemm_through_the_driver(tmp_path, gpu, target, card):
    large = "M=256,N=256,K=256,BLOCK_M=128,BLOCK_N=128,BLOCK_K=64,num_stages=4"
    flags = (
        "--set",
        "dtype=fp16",
        "--device",
        card,
        "--variant",
        "M=32,N=32,K=32",
        "--variant",
        large,
    )
    report = emit(tmp_path, MATMUL, *flags, target=target)
    assert f"(predicted for {card})" in report["header"]
    program = build_gpu_gemm(tmp_path, gpu)

    calls = [
        "32 48 16 0 0",
        "128 144 192 0 0",
        "unload",
        "130 128 128 0 0",
        "19 21 23 1 0",
        "9 17 33 0 1",
    ]
    ran = run_gemm(program, report, calls, LD_LIBRARY_PATH=STAND_IN)
    assert [variant["problem"]["M"] for variant in ran] == [32, 256, 256, 32, 32]
    assert ran[1]["shared_bytes"] > 48 * 1024


@needs_driver
def test_a_c_program_makes_the_tensor_maps(tmp_path):
    variant = "M=128,N=128,K=256,BLOCK_M=64,BLOCK_N=64,BLOCK_K=32,num_warps=4,num_stages=3"
    flags = "--set", "dtype=fp16", "--device", "h100-sxm", "--variant", variant
    emit(tmp_path, MATMUL, *flags, target="sm_90")
    command = build_gpu_gemm(tmp_path, 1), "80 144 272 0 0", "144 80 208 0 0"
    encoded, refused = (
        np.loadtxt(run(*command, LD_LIBRARY_PATH=STAND_IN, **more).splitlines())
        for more in ({}, {"STAND_IN_REFUSES_MAPS": 1})
    )
    assert not encoded[:, 1].any() and not refused[:, 1].any()
    # The stand-in charges by the instruction, and the fallback runs many more.
    assert (encoded[:, 2] < 0.7 * refused[:, 2]).all()


@needs_driver
def test_a_launcher_starts_the_warps_of_a_producer(tmp_path):
    tiles = "BLOCK_M=64,BLOCK_N=64,BLOCK_K=32,num_warps=4,num_stages=3,specialise_warps=1"
    flags = "--set", "dtype=fp16", "--device", "h100-sxm", "--variant", f"M=128,N=128,K=256,{tiles}"
    report = emit(tmp_path, MATMUL, *flags, target="sm_90")
    ran = run_gemm(
        build_gpu_gemm(tmp_path, 1), report, ["80 144 272 0 0"], LD_LIBRARY_PATH=STAND_IN
    )
    assert ran[0]["num_warps"] == 8


@needs_driver
def test_a_launcher_starts_a_pair_of_blocks_for_each_program(tmp_path):
    tiles = "BLOCK_M=256,BLOCK_N=64,BLOCK_K=32,num_warps=4,num_stages=3,num_ctas=2"
    flags = "--set", "dtype=fp16", "--device", "b200-sxm", "--variant", f"M=512,N=128,K=256,{tiles}"
    report = emit(tmp_path, MATMUL, *flags, target="sm_100")
    assert "tcgen05.mma.cta_group::2" in report["code"]
    program, calls = build_gpu_gemm(tmp_path, 1), ["656 48 80 0 0"]
    run_gemm(program, report, calls, LD_LIBRARY_PATH=STAND_IN, STAND_IN_HAS_BLACKWELL=1)


@needs_driver
def test_what_the_driver_refuses_is_returned(tmp_path):
    kernel = write_kernel(tmp_path, "\ndef idle():\n    pass\n")
    emit(tmp_path, kernel, "--signature", "", target="sm_90")
    (tmp_path / "main.c").write_text(r"""
        #include "idle.h"
        #include <stdio.h>
        int main(void) {
          for (int y = 0; y < 3; ++y) {
            int status = idle_launch(0, 1, y * 40000, 1);
            printf("%d %s\n", status, status ? idle_last_error() : "");
          }
        }""")
    run("cc", tmp_path / "main.c", tmp_path / "idle.c", "-o", tmp_path / "main", "-pthread", "-ldl")
    # With no context it takes the first GPU, which is too old for this code.
    printed = run(tmp_path / "main", LD_LIBRARY_PATH=STAND_IN)
    assert re.fullmatch(
        r"0 \n3 cannot load .*INVALID_PTX.*sm_90(.|\n)*\n2 the grid \(1, 80000, 1\).*\n", printed
    )
    assert "NO_DEVICE" in run(tmp_path / "main", LD_LIBRARY_PATH=STAND_IN, STAND_IN_INIT_ERROR=100)


@needs_driver
def test_cubins_take_the_place_of_ptx(tmp_path):
    flags = "--set", "dtype=fp16", "--variant", "M=32,N=32,K=32,BLOCK_M=32,BLOCK_N=32", "--cubins"
    code = emit(tmp_path, MATMUL, *flags, target="sm_80")["code"]
    assert r'"\177ELF' in code and "Generated by LLVM" not in code
    run("cc", *STRICT, "-Wno-overlength-strings", "-fsyntax-only", tmp_path / "matmul.c")

    ptxas = write_false_ptxas(tmp_path, "1i // Assembled by the chosen ptxas")
    report = emit(tmp_path, MATMUL, *flags, target="sm_80", RIDGE_PTXAS=ptxas)
    assert "the chosen ptxas" in report["code"]
    run_gemm(build_gpu_gemm(tmp_path, 0), report, ["32 32 32 0 0"], LD_LIBRARY_PATH=STAND_IN)


def test_a_variant_that_cannot_launch_is_refused():
    config = "BLOCK_M=128,BLOCK_N=128,BLOCK_K=128,num_stages=5"
    flags = "--target", "sm_86", "--emit", "c", "--set", "dtype=fp16", "--config", config
    assert "shared memory" in run(RIDGE, "compile", MATMUL, *flags, status=1)


def test_stored_results_become_the_variants(tmp_path):
    softmax, cache = ROOT / "kernels/softmax.py", {"RIDGE_CACHE_DIR": tmp_path / "cache"}
    shared = Path(os.environ["RIDGE_CACHE_DIR"]) / "calibration"
    if shared.exists():  # It saves measuring the machine again.
        shutil.copytree(shared, tmp_path / "cache/calibration")
    tuned = []
    for sizes in "rows=4,cols=32", "rows=4,cols=700", "rows=4,cols=64,dtype=fp16":
        flags = "--device", "cpu", "--budget", "1", "--set", sizes, "--json"
        report = json.loads(run(RIDGE, "tune", softmax, *flags, **cache))
        tuned.append((report["problem"], report["best"]["config"]))

    def choices(*flags):
        pairs = [
            (v["problem"], v["config"])
            for v in emit(tmp_path, softmax, *flags, **cache)["variants"]
        ]
        return [pair for index, pair in enumerate(pairs) if pair not in pairs[:index]]

    assert choices() == tuned[:2]
    assert choices("--set", "dtype=fp16") == tuned[2:]
    assert choices("--variant", "rows=4,cols=700") == tuned[1:2]


def test_the_warnings_of_a_tuning_are_shown():
    axpy = ROOT / "kernels/axpy.py"
    flags = "--target", "sm_80", "--emit", "c", "--device", "emu:sm_80", "--set", "n=0"
    done = subprocess.run([RIDGE, "compile", axpy, *flags], capture_output=True, text=True)
    assert done.returncode == 0 and "warning: the grid is empty" in done.stderr


def test_requirements_guard_the_variants_and_missing_sizes_are_parameters(tmp_path):
    launch = Launcher(
        tmp_path,
        ROOT / "kernels/layer_norm.py",
        "--variant",
        "cols=16",
        "--variant",
        "cols=128",
        compiler="clang-22",
    )
    assert launch.parameters()[-2:] == ["arg_eps", "size_rows"]
    for cols, status in (9, OK), (17, OK), (128, OK), (129, NO_VARIANT):
        x = np.random.default_rng(cols).random((5, cols), np.float32)
        out, ones = np.zeros_like(x), np.ones(cols, np.float32)
        assert launch(out, x, ones, ones, cols, cols, 1e-5, c_int64(5)) == status
        expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) + 1
        np.testing.assert_allclose(out, expected * (status == OK), atol=1e-4)
    assert "128 >= " in launch.error()


def test_formulas_mean_what_they_do_in_python(tmp_path):
    formulas = [
        "a // b + a % b * K",
        "cdiv(a, max(b, 1, K)) - min(a, b) ** K",
        "(a << K ^ b >> K) + next_power_of_2(a + K)",
        "(a if b in (K, 3) else -a) + (a < b <= K or not a) + (a and b)",
        "(a & b | K) + (a, b)[K - 1] + size(out, 0) * stride(out, 0)",
    ]
    names = [f"v{index}" for index in range(len(formulas))]
    source = f"\ndef probe(out, a, b, {', '.join(names)}):\n" + "".join(
        f"    tl.store(out + {i}, {name})\n" for i, name in enumerate(names)
    )
    workload = dedent("""
        format = 1
        grid = [1]
        problem = { a = 7, b = 5 }
        space = { K = [2] }
        [arguments]
        out = { type = "i32", shape = ["a", "b"] }
    """)
    workload += "".join(
        f'{name} = "{formula}"\n' for name, formula in zip(names, formulas, strict=True)
    )
    launch = Launcher(tmp_path, write_kernel(tmp_path, source, workload))
    assert launch.parameters() == ["arg_out", "arg_a", "arg_b"]

    out = np.zeros(len(formulas), np.int32)
    for a, b in np.random.default_rng(0).integers(-9, 10, (300, 2)).tolist():
        assert launch(out, a, b) == (OK if b else NO_VARIANT)
        scope = {
            "a": a,
            "b": b,
            "K": 2,
            "out": (a, b),
            "size": lambda x, axis: x[axis],
            "stride": lambda x, _: x[1],
            "cdiv": lambda x, y: -(-x // y),
            "next_power_of_2": lambda n: 1 << (max(n, 1) - 1).bit_length(),
        }
        assert not b or out.tolist() == [eval(formula, scope) for formula in formulas]
    assert launch(out, 2**31 - 1, 2**20) == NO_VARIANT


@pytest.mark.parametrize(
    "entry",
    [
        "BLOCK = 'next_power_of_2(n)'",
        "[space]\nBLOCK = ['next_power_of_2(n)']",
        "[space]\nBLOCK = [16, 32]\nconstraints = ['BLOCK >= n']",
        "[space]\nBLOCK = [32]",
    ],
)
def test_a_constexpr_that_follows_a_size_limits_its_variant(tmp_path, entry):
    source = """
        def fill(out, n, BLOCK: tl.constexpr):
            i = tl.arange(0, BLOCK)
            tl.store(out + i, i, i < n)
    """
    workload = dedent("""
        format = 1
        grid = [1]
        problem = { n = 30 }
        [arguments]
        out = { type = "i32", shape = ["n"] }
    """)
    launch = Launcher(tmp_path, write_kernel(tmp_path, source, workload + entry))
    out = np.zeros(64, np.int32)
    assert [launch(out, 33), launch(out, 20), out.sum()] == [NO_VARIANT, OK, sum(range(20))]


@pytest.mark.parametrize(
    ("grid", "starts"),
    [
        ("1", "range(0, n, BLOCK)"),
        ("'cdiv(n, BLOCK)'", "(tl.program_id(0) * BLOCK,)"),
    ],
)
def test_a_tile_with_no_mask_must_divide_the_size(tmp_path, grid, starts):
    source = f"""
        def fill(out, n, BLOCK: tl.constexpr):
            for start in {starts}:
                tl.store(out + start + tl.arange(0, BLOCK), 1)
    """
    workload = dedent(f"""
        format = 1
        grid = [{grid}]
        problem = {{ n = 64 }}
        space = {{ BLOCK = [32] }}
        [arguments]
        out = {{ type = "i32", shape = ["n"] }}
    """)
    launch = Launcher(tmp_path, write_kernel(tmp_path, source, workload))
    out = np.zeros(128, np.int32)
    assert [launch(out, 112), launch(out, 96), out.sum()] == [NO_VARIANT, OK, 96]


def test_a_launcher_orders_its_grid_and_merges_private_copies(tmp_path):
    source = """
        def add_tiles(out, x, n):
            rows = tl.program_id(0) * 8 + tl.arange(0, 8)[:, None]
            columns = tl.program_id(1) * 16 + tl.arange(0, 16)
            tl.atomic_add(out + columns, tl.sum(tl.load(x + rows * 80 + columns[None, :]), 0))
    """
    workload = """
        format = 1
        grid = ["n // 8", 5]
        problem = { n = 64 }
        [arguments]
        out = { type = "i32", shape = [80] }
        x = { type = "i32", shape = ["n", 80] }
    """
    launch = Launcher(tmp_path, write_kernel(tmp_path, source, workload))
    x, out = np.random.default_rng(0).integers(0, 99, (4000, 80), np.int32), np.ones(80, np.int32)
    assert launch(out, x, len(x)) == OK
    np.testing.assert_array_equal(out, 1 + x.sum(0))


def test_a_signature_is_checked_and_any_thread_may_launch(tmp_path):
    signature = "*fp32:16,*fp32,*fp32,fp32,i32,64"
    launch = Launcher(
        tmp_path, ROOT / "kernels/axpy.py", "--signature", signature, "--grid", "cdiv(n, BLOCK)"
    )
    x = np.arange(100_001, dtype=np.float32)

    def is_right(alpha):
        out = np.zeros_like(x)
        return launch(out, x, x, float(alpha), x.size) == OK and (out == (alpha + 1) * x).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(100)))
    assert launch(x[1:], x, x, 1.0, 10) == NO_VARIANT and "arg_out % 16" in launch.error()
    assert launch(x, x, x, 1.0, -100) == BAD_GRID


def test_programs_that_wait_run_at_once_from_any_thread(tmp_path, monkeypatch):
    source = """
    def meet(count, met):
        tl.atomic_add(count, 1)
        tries = 0
        while (tl.atomic_add(count, 0) < 3) & (tries < 1_000_000_000):
            tries += 1
        tl.atomic_add(met, (tl.atomic_add(count, 0) == 3).to(tl.int32))
    """
    monkeypatch.setenv("RIDGE_NUM_THREADS", "3")
    kernel = write_kernel(tmp_path, source)
    launch = Launcher(tmp_path, kernel, "--signature", "*i32,*i32", "--grid", "3")

    def count_met(_):
        count, met = np.zeros((2, 1), np.int32)
        assert launch(count, met) == OK
        return met[0]

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(count_met, range(12))) == {3}


def test_a_failed_assertion_ends_the_programs_that_wait(tmp_path, monkeypatch):
    source = """
    def relay(flags):
        if tl.program_id(0) == 1:
            while tl.atomic_add(flags + 1, 0) == 0:
                pass
            tl.device_assert(tl.load(flags) != 0, "dropped the baton")
        tl.atomic_xchg(flags + 1, 1)
        tries = 0
        while (tl.atomic_add(flags, 0) == 0) & (tries < 2_000_000_000):
            tries += 1
        tl.store(flags + 2, 1)
    """
    monkeypatch.setenv("RIDGE_NUM_THREADS", "2")
    launch = Launcher(tmp_path, write_kernel(tmp_path, source), "--signature=*i32", "--grid=2")
    flags = np.zeros(3, np.int32)
    assert launch(flags) == KERNEL_FAULT and "dropped the baton" in launch.error()
    assert flags[2] == 0


CORNERS = """
def corners(x, out, rows, cols, stride):
    middle = x + rows // 2 * stride.to(tl.int64)
    i = tl.arange(0, 8)
    tl.store(out + i, tl.load(middle + i * stride * (rows // 8)))
"""
CORNERS_WORKLOAD = """
    format = 1
    grid = [1]
    [problem]
    rows = 16
    cols = 32
    [arguments]
    x = { type = "i8", shape = ["rows", "cols"] }
    out = { type = "i8", shape = [8] }
    stride = "stride(x, 0)"
"""


@pytest.mark.parametrize(
    "flags", [[], ["--set=rows=4096,cols=1048576"], ["--signature=*i8,*i8,i32,i32,i32", "--grid=1"]]
)
def test_offsets_wrap_in_a_long_array(tmp_path, flags):
    launch = Launcher(tmp_path, write_kernel(tmp_path, CORNERS, CORNERS_WORKLOAD), *flags)
    x = np.frombuffer(mmap.mmap(-1, 1 << 32, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS), np.int8)
    # The last four offsets pass 2^31 and come back from below.
    at = (1 << 31) + (np.arange(8, dtype=np.int32) << 29).astype(int)
    x[at], out = np.arange(1, 9), np.zeros(8, np.int8)
    assert launch(x, out, 4096, 32, 1 << 20) == OK
    np.testing.assert_array_equal(out, np.arange(1, 9))


def test_short_arrays_keep_the_variants_made_for_them(tmp_path):
    launch = Launcher(tmp_path, MATMUL, "--config", "BLOCK_M=16,BLOCK_N=16,BLOCK_K=16")
    pointers = [ctypes.c_void_p(64)] * 3

    def allows_long(m, n, k, lda):
        number = launch.library.matmul_choose(*pointers, m, n, k, lda, 1, n, 1, n, 1)
        return "any length" in re.search(f"Variant {number}: .*", launch.report["header"])[0]

    assert not allows_long(32768, 32768, 32768, 32768)
    assert not allows_long(1001, 1001, 1001, 1001)
    assert allows_long(65536, 65536, 16, 16)
    assert allows_long(4096, 16, 16, 1 << 20)
    assert allows_long(4096, 16, 16, -(1 << 20))


OFFSETS = """
def offsets(x, a, b, n, FORM: tl.constexpr):
    pid, i = tl.program_id(0), tl.arange(0, 8)
    if FORM == 0:
        tl.store(x + (pid // n * 8 + i) * a + pid % n * b, 1)
    elif FORM == 1:
        for k in range(n, 0, -2):
            tl.store(x + (k * a - b + i), 1)
    elif FORM == 2:
        for _ in range(0, n, 4):
            tl.store(x + i, 1)
            i += a
    elif FORM == 3:
        tl.store(x + pid.to(tl.int64) * a + i, a * b, mask=tl.minimum(i << 4, b) + n > 0)
    elif FORM == 4:
        tl.store(x + tl.load(x + i).to(tl.int32) * a, 1)
    else:
        tl.store(x + (2 * tl.arange(0, 2) - 1) * a, 1)
"""


@pytest.mark.parametrize(
    ("form", "grid", "safe", "wrapping"),
    [
        (0, 4096, (1 << 22, 1 << 20, 64), [(1 << 22, 1 << 20, 32), (5, 1 << 26, 64)]),
        (1, 1, (1 << 20, 9, 2000), [(1 << 20, 9, 2048), (-(1 << 20), 1 << 30, 2000)]),
        (2, 1, (1 << 20, 0, 8000), [(1 << 20, 0, 8196), (-(1 << 20), 0, 8200)]),
        (3, 1 << 30, (1 << 30, 1 << 30, 2**31 - 200), [(1, 1 << 30, 2**31 - 100)]),
        (4, 1, (1 << 23, 0, 0), [(1 << 25, 0, 0)]),
        # Both offsets fit in 32 bits, but the stride between them does not.
        (5, 1, (2**30 - 1, 0, 0), [(2**30, 0, 0), (-(2**30) - 5, 0, 0)]),
    ],
)
def test_a_signature_allows_for_long_arrays_where_an_offset_could_wrap(
    tmp_path, form, grid, safe, wrapping
):
    kernel, signature = write_kernel(tmp_path, OFFSETS), f"*i8,i32,i32,i32,{form}"
    launch = Launcher(tmp_path, kernel, "--signature", signature, "--grid", str(grid))

    def allows_long(scalars):
        number = launch.library.offsets_choose(ctypes.c_void_p(64), *scalars)
        return "any length" in re.search(f"Variant {number}: .*", launch.report["header"])[0]

    assert not allows_long(safe)
    assert all(map(allows_long, wrapping))


def test_a_workload_with_a_long_array_compiles_as_such():
    def compile_for(*flags):
        return run(RIDGE, "compile", MATMUL, "--target=sm_80", "--disable=prefetch", *flags)

    long, short, exact = "--set=M=65536,N=65536", "--set=M=4096,N=4096", "--disable=narrow-strides"
    assert compile_for(long) == compile_for(short, exact) != compile_for(short)


@pytest.mark.parametrize("name, dtype", [("fp16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_short_float_scalars_are_rounded(tmp_path, name, dtype):
    kernel = write_kernel(tmp_path, "\ndef put(out, value):\n    tl.store(out, value)\n")
    launch = Launcher(tmp_path, kernel, "--signature", f"*{name},{name}", "--grid", "1")
    random = np.random.default_rng(0)
    values = random.integers(-8192, 8192, 3000) * 2.0 ** random.integers(-40, 8, 3000)
    values = np.append(values, [np.inf, -0.0, 65519, 65520, 2.0**-25, 3e38]).astype(np.float32)
    out = np.zeros(values.size, dtype)
    for index, value in enumerate(values.tolist()):
        assert launch(out[index:], value) == OK
    with np.errstate(over="ignore"):
        assert out.tobytes() == values.astype(dtype).tobytes()


def test_names_and_text_from_the_kernel_stay_text(tmp_path):
    source = r"""
        def exp(int, errno, größe, fault, grid_x, NULL, MODE: tl.constexpr):
            tl.device_assert(errno > 0, '"%s */ ??/ \\')
            tl.store(int + tl.program_id(1), tl.sin(größe) + errno + fault + grid_x + NULL)
    """
    kernel, signature = write_kernel(tmp_path, source), "*fp32,i32,fp32,i8,u16,i1,'*/ ??/ /* é'"
    launch, out = Launcher(tmp_path, kernel, "--signature", signature), np.zeros(4, np.float32)
    grid = map(c_int64, (1, 3, 1))
    assert launch(out, 1, 2.0, -3, 60000, True, *grid) == OK
    np.testing.assert_allclose(out, [np.sin(2) + 59999] * 3 + [0], rtol=1e-6)
    assert launch(out, 0, 2.0, 0, 0, False, *map(c_int64, (2, 3, 1))) == KERNEL_FAULT
    assert '"%s */ ??/ \\' in launch.error()
    run("c++", "-Wall", "-Werror", "-fsyntax-only", "-xc++", tmp_path / "exp.c")


@pytest.mark.parametrize(
    "flags, status, cause",
    [
        (["--variant", "dtype=fp16", "--variant", "dtype=fp32"], 1, "cannot differ in dtype"),
        (["--variant", "BLOK=64"], 1, "did you mean 'BLOCK'"),
        (["--name", "my-axpy"], 2, "C cannot spell"),
        (["--device", "h100-sxm"], 2, "cannot run code for --target cpu"),
        (["--signature", "*fp32"], 1, "has 6 parameters"),
        (["--signature", "*fp32,*fp32,*fp32,fp32,i32,64", "--grid", "n / 64"], 1, "use integer"),
        (["--signature", "*fp32,*fp32,*fp32,fp32,i32,64", "--grid", "m"], 1, "unknown name 'm'"),
    ],
)
def test_refusals(flags, status, cause):
    command = RIDGE, "compile", ROOT / "kernels/axpy.py", "--target", "cpu", "--emit", "c"
    assert cause in run(*command, *flags, status=status)
