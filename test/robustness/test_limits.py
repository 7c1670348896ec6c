"""Each limit of docs/limits.md, alone or multiplied by another, gives a refusal that names it."""

import resource
import subprocess
import textwrap

import numpy as np
import pytest
from harness import ROOT, load_kernel

import ridge

# Not a measure of speed: without its limit, each case would pass these many times over.
CPU_SECONDS, BYTES = 30, 4 << 30


def refusal(*arguments):
    def confine():
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))

    command = [ROOT / "build/bin/ridge", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=confine)
    assert done.returncode == 1, done.stderr[:1000]
    return done.stderr


def write_kernel(folder, body, before=""):
    path = folder / "k.py"
    path.write_text(
        f"import triton\nimport triton.language as tl\n{before}\n@triton.jit\ndef k(p):\n"
        + textwrap.indent(f"i = tl.arange(0, 16)\nx = tl.load(p + i)\n{body}\n", "    ")
    )
    return path


def unroll(statement, *counts):
    loops = [f"{' ' * n}for _ in tl.static_range({count}):\n" for n, count in enumerate(counts)]
    return "".join(loops) + " " * len(counts) + statement


CALL_TREE = "@triton.jit\ndef f0(x): return x + 1\n" + "".join(
    f"@triton.jit\ndef f{n + 1}(x): return f{n}(f{n}(x))\n" for n in range(40)
)
COSTLY_GLOBAL = "A = [0 for a in range(999) if [0 for b in range(999) if 0]]\n"
HUGE_TILE = "i = tl.arange(0, 1 << 20)\nx = tl.load(p + i)\n"

KERNELS = {
    "call tree": ("f40(x)", CALL_TREE, "grows past 1000000"),
    "unrolling": (unroll("x = x * x * x * x * x", 16000, 4), "", "the limit is 200000"),
    "power": ("9**9**9**9", "", "below 2**125"),
    "string": ("'a' * 10**12", "", "at most 65536 bytes"),
    "unrolled sums": (unroll("sum(range(16000))", 16000, 16000), "", "512 MiB"),
    "unrolled tuples": (unroll("y = A", 16000, 16000), "A = ('a' * 60000,) * 100", "512 MiB"),
    "globals": ("A", COSTLY_GLOBAL * 2000, "not a constant"),
    "tile": ("tl.zeros((2048, 1024), tl.int8)", "", "1048576"),
}


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_past_a_limit(tmp_path, name):
    body, before, message = KERNELS[name]
    path = write_kernel(tmp_path, body, before)
    assert message in refusal("compile", path, "--signature=*fp32", "--target=cpu")


def test_a_costly_global_leaves_the_others_usable(tmp_path):
    path = write_kernel(
        tmp_path, "tl.static_assert(B != 6, 'it is 6')", COSTLY_GLOBAL * 50 + "B = 2 * 3"
    )
    assert "it is 6" in refusal("compile", path, "--signature=*fp32", "--target=cpu")


@pytest.mark.parametrize(
    "device, body, resource",
    [
        (
            "emu:sm_80",
            HUGE_TILE + unroll("x = x * x + 1", 100) + "\ntl.store(p + i, x)",
            "per thread",
        ),
        ("emu:sm_80", HUGE_TILE + "tl.store(p + i, tl.sort(x))", "per thread"),
        (
            "cpu",
            HUGE_TILE + "for x in [tl.load(p + i + n) for n in range(300)]: tl.store(p + i, x)",
            "scratch memory",
        ),
    ],
    ids=["arithmetic", "sort", "live tiles"],
    indirect=["device"],
)
def test_tiles_too_large_for_the_device(tmp_path, device, body, resource):
    kernel = load_kernel(write_kernel(tmp_path, body))
    with pytest.raises(ridge.OutOfResources, match=resource):
        kernel.warmup(np.float32)


AXPY = ROOT / "kernels/axpy.py"


@pytest.mark.parametrize(
    "arguments",
    [
        ["compile", "/dev/zero", "--signature=i32", "--target=cpu"],
        ["tune", AXPY, "--workload=/dev/zero"],
        ["tune", AXPY, "--configs=/dev/zero"],
        ["tune", AXPY, "--device=/dev/zero"],
    ],
    ids=["kernel", "workload", "configs", "device"],
)
def test_a_file_without_end(arguments):
    assert "it is longer than" in refusal(*arguments)


@pytest.mark.parametrize("flag", ["--workload", "--device"])
def test_a_key_nested_past_any_stack(tmp_path, flag):
    path = tmp_path / "deep.toml"
    path.write_text("format = 1\na" + ".a" * 400_000 + " = 1\n")
    assert "more than 5000 dots" in refusal("tune", AXPY, flag, path)


def test_a_table_past_its_limit(tmp_path):
    path = tmp_path / "wide.toml"
    path.write_text("format = 1\n[problem]\n" + "".join(f"k{n}=1\n" for n in range(100_000)))
    assert "at most 1000 keys" in refusal("tune", AXPY, "--workload", path)


def test_a_space_past_its_limit(tmp_path):
    path = tmp_path / "axpy.toml"
    knobs = f"[space]\nBLOCK = {list(range(1, 100_000))}\nnum_warps = [1, 2, 4]\n"
    path.write_text(AXPY.with_suffix(".toml").read_text().partition("[space")[0] + knobs)
    assert "passes 200000" in refusal("tune", AXPY, "--workload", path, "--device=l4")


def test_buffers_that_fit_one_by_one_but_not_together(store):
    message = refusal("tune", AXPY, "--device=cpu", f"--set=n={1 << 42}")
    memory = int(message.split("this machine's ")[1].split(";")[0])
    assert "the limit is half of" in refusal(
        "tune", AXPY, "--device=cpu", f"--set=n={memory // 10}"
    )
