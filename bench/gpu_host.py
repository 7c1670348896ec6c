"""Checks and times Ridge on this machine's GPU in under ten minutes, and writes a results file.

Each step is a process with a time limit, and the file is rewritten after each, so a crash or a hang
loses one step. scripts/gpu-check packs this script with all that it needs.
"""

import argparse
import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
RIDGE = str(ROOT / "build" / "bin" / "ridge")
TOTAL_SECONDS = 570
KEPT_LOG_CHARACTERS = 20_000

# For each kernel, the problem on a GPU and the one in a rehearsal.
PROBLEMS = {
    "matmul": ("M=4096,N=4096,K=4096,dtype=fp16", "M=128,N=128,K=64,dtype=fp16"),
    "softmax": ("rows=8192,cols=4096", "rows=8,cols=256"),
    "attention": ("heads=32,seq_len=4096,head_dim=64", "heads=1,seq_len=64,head_dim=16"),
    "layer_norm": ("rows=8192,cols=4096", "rows=8,cols=256"),
    "axpy": ("n=33554432", "n=4096"),
}


class Session:
    def __init__(self, output: Path, scratch: Path, is_rehearsal: bool) -> None:
        self.output, self.scratch, self.is_rehearsal = output, scratch, is_rehearsal
        self.deadline = time.monotonic() + TOTAL_SECONDS
        self.steps: dict[str, dict[str, Any]] = {}
        self.environment = os.environ | {"RIDGE_CACHE_DIR": str(scratch / "cache")}
        self.prepend("PYTHONPATH", ROOT / "test", ROOT / "build" / "python")
        if (libdevice := ROOT / "lib" / "libdevice.10.bc").exists():
            self.environment["RIDGE_LIBDEVICE"] = str(libdevice)
            self.prepend("LD_LIBRARY_PATH", libdevice.parent)

    def prepend(self, variable: str, *paths: Path) -> None:
        parts = [*map(str, paths), self.environment.get(variable, "")]
        self.environment[variable] = os.pathsep.join(filter(None, parts))

    def record(self, name: str, status: str, **details: Any) -> None:
        self.steps[name] = {"status": status, **details}
        results = {"format": 1, "rehearsal": self.is_rehearsal, "steps": self.steps}
        self.output.write_text(json.dumps(results, indent=1) + "\n")
        print(f"{name:28} {status:10} {details.get('seconds', details.get('reason'))}", flush=True)

    def run(self, name: str, limit: float, *command: str, gives_json: bool = False) -> Any:
        """Returns the command's JSON if it has one and succeeded."""
        start = time.monotonic()
        limit = min(limit, self.deadline - start)
        if limit <= 0:
            return self.record(name, "timed out", reason="no time was left")
        with subprocess.Popen(
            command,
            cwd=ROOT,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        ) as process:
            status = "timed out"
            try:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.communicate(timeout=limit)
                    status = "failed" if process.returncode else "passed"
            finally:
                # The whole group, since compute-sanitizer runs the program as its child.
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
            printed, log = process.communicate()

        result = json.loads(printed) if gives_json and status == "passed" else None
        log = (log if result else printed + log)[-KEPT_LOG_CHARACTERS:]
        seconds = round(time.monotonic() - start, 1)
        self.record(name, status, seconds=seconds, command=command, result=result, log=log)
        return result

    def ridge(self, name: str, limit: float, *arguments: str) -> Any:
        return self.run(name, limit, RIDGE, *arguments, "--device=cuda", "--json", gives_json=True)

    def tune(self, name: str, limit: float, kernel: str, *flags: str) -> Any:
        problem = PROBLEMS[kernel][self.is_rehearsal]
        return self.ridge(name, limit, "tune", f"kernels/{kernel}.py", f"--set={problem}", *flags)

    def save(self, name: str, value: Any) -> str:
        (self.scratch / name).write_text(json.dumps(value))
        return str(self.scratch / name)


def pytest_command(*selection: str) -> list[str]:
    flags = ["-q", "--tb=short", "-p", "no:cacheprovider", "--device", "cuda"]
    return [sys.executable, "-m", "pytest", *flags, *selection]


def compare_pruning(session: Session) -> None:
    """A part of the GEMM's space that can be timed in full, searched both ways."""
    names = "BLOCK_M", "BLOCK_N", "BLOCK_K", "num_warps", "num_stages", "GROUP_M"
    values = [64, 128], [64, 128, 256], [32, 64], [4, 8], [3, 4], [8]
    space = [dict(zip(names, config, strict=True)) for config in itertools.product(*values)]
    configs = "--configs=" + session.save(
        "configs.json", space[:: 8 if session.is_rehearsal else 1]
    )
    session.tune("matmul subset pruned", 40, "matmul", configs, "--no-cache")
    session.tune("matmul subset exhaustive", 90, "matmul", configs, "--no-cache", "--exhaustive")


def sanitise(session: Session) -> None:
    search = os.environ.get("PATH", "") + os.pathsep + "/usr/local/cuda/bin"
    sanitizer = None if session.is_rehearsal else shutil.which("compute-sanitizer", path=search)
    for tool, selection in ("memcheck", "test_"), ("racecheck", "dot or layout or reduce or scan"):
        if sanitizer:
            flags = "--tool", tool, "--error-exitcode", "1"
            session.run(tool, 80, sanitizer, *flags, *pytest_command("test/cases", "-k", selection))
        else:
            session.record(tool, "skipped", reason="needs compute-sanitizer and a real GPU")


def check_everything(session: Session) -> None:
    """The most valuable steps come first, in case time runs out."""
    if shutil.which("nvidia-smi"):
        session.run("host", 10, "nvidia-smi")
    session.run("cases", 90, *pytest_command("test/cases"))
    session.run("kernels", 120, *pytest_command("test/e2e/test_kernels.py"))
    session.ridge("calibrate", 60, "calibrate")
    budget = ["--budget=3"] * session.is_rehearsal
    tunings = [session.tune(f"{kernel} pruned", 60, kernel, *budget) for kernel in PROBLEMS]
    saved = session.save("tunings.json", [tuning for tuning in tunings if tuning])
    peers = sys.executable, "bench/gpu_peers.py", saved, *["--rehearse"] * session.is_rehearsal
    session.run("beside Triton and cuBLAS", 120, *peers, gives_json=True)
    compare_pruning(session)
    sanitise(session)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("gpu-check.json"))
    parser.add_argument(
        "--rehearse", action="store_true", help="tiny sizes, for the stand-in driver"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        session = Session(options.output, Path(scratch), options.rehearse)
        check_everything(session)
    print(f"The results are in {options.output.resolve()}")
    return any(step["status"] not in ("passed", "skipped") for step in session.steps.values())


if __name__ == "__main__":
    sys.exit(main())
