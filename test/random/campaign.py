"""Runs many random kernels on all devices, and shrinks those that fail.

The folder gets `log`, with a line for each seed, and `SEED.py` for each failure. A campaign that is
started again skips the seeds that have agreed. One that is "slowed" agrees too, but ptxas adds
waits to it, as it must where the accumulators do not fit in the registers.
"""

import argparse
import collections
import concurrent.futures
import functools
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path += map(str, [TESTS, TESTS / "peers" / "emulator", TESTS.parent / "build" / "python"])

import harness  # noqa: E402
import kernel_generator  # noqa: E402
import trial  # noqa: E402
from blocked_kernels import BlockedKernels, ClusteredKernels, DecodingKernels  # noqa: E402
from choices import Choices, shrink  # noqa: E402
from column_kernels import ColumnKernels  # noqa: E402
from flat_kernels import FlatKernels  # noqa: E402
from packed_kernels import PackedKernels  # noqa: E402
from row_kernels import RowKernels  # noqa: E402
from tensor_core_kernels import TallKernels, TensorCoreKernels  # noqa: E402
from window_kernels import WindowKernels  # noqa: E402

import ridge  # noqa: E402

CPU_SECONDS = 30  # for one kernel; then it counts as a hang
WAITING_SECONDS = 3600
KERNELS_PER_PROCESS = 500

Failure = collections.namedtuple("Failure", "device message")


def generate(choices):
    return kernel_generator.generate(choices, trial.list_optimisations())


def generate_blocked(choices):
    return kernel_generator.generate(
        choices,
        trial.list_optimisations(),
        [BlockedKernels, FlatKernels, RowKernels, ColumnKernels, WindowKernels],
    )


def generate_decoding(choices):
    return kernel_generator.generate(choices, trial.list_optimisations(), [DecodingKernels])


def generate_packed(choices):
    return kernel_generator.generate(choices, trial.list_optimisations(), [PackedKernels])


def generate_tensor_cores(choices):
    return kernel_generator.generate(choices, trial.list_optimisations(), [TensorCoreKernels])


def generate_clustered(choices):
    return kernel_generator.generate(
        choices, trial.list_optimisations(), [ClusteredKernels, TallKernels]
    )


def find_failure(source, devices, is_guarded):
    """A remark of ptxas counts last. Either timer ends the process, wherever it is."""
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    signal.alarm(WAITING_SECONDS)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RIDGE_CACHE_DIR"] = folder
        path = Path(folder, "kernel.py")
        path.write_text(source)
        kernel = trial.Trial(path)
        remark = None

        def describe(device, error):
            message = str(error).replace(f"{folder}/", "").partition("\n")[0]
            return Failure(device, f"{type(error).__name__}: {message}")

        for device in filter(kernel.can_judge, devices):
            try:
                try:
                    kernel.check(device, is_guarded)
                except harness.AssemblerRemarkError as error:
                    remark = describe(device, error)
                    kernel.check(device)
            except Exception as error:
                return describe(device, error)
    return remark


class Sandbox:
    """Runs kernels in another process, which may crash or hang."""

    def __init__(self):
        self.process, self.uses = None, 0

    def close(self):
        if self.process:
            self.process.shutdown()
        self.process = None

    def run(self, source, devices, is_guarded):
        self.uses += 1
        if self.uses % KERNELS_PER_PROCESS == 0:
            self.close()
        self.process = self.process or concurrent.futures.ProcessPoolExecutor(1)
        try:
            return self.process.submit(find_failure, source, devices, is_guarded).result()
        except concurrent.futures.BrokenExecutor:
            self.close()
        if len(devices) > 1:
            for device in devices:
                if failure := self.run(source, [device], is_guarded):
                    return failure
        return Failure(",".join(devices), "crash or hang")


def get_kind(failure):
    """What two failures share if they have one cause."""
    return failure and (failure.device, re.sub(r"\d+|wrong values.*", "", failure.message)[:60])


def run_seed(seed, sandbox, args):
    """What the log says of it, or None if it is not of the wanted kind."""
    choices = Choices(random.Random(seed))
    source = args.generate(choices)
    if not re.search(args.matching, source, re.DOTALL):
        return None
    run = functools.partial(sandbox.run, is_guarded=seed % args.guard_every == 0)
    failure = run(source, args.device or trial.DEVICES)
    if not failure:
        return f"agreed on {','.join(args.device)}" if args.device else "agreed"
    if failure.message.startswith((ridge.OutOfResources.__name__, "TritonRefusalError")):
        return f"skipped on {failure.device}: {failure.message}"
    if failure.message.startswith(harness.AssemblerRemarkError.__name__):
        return f"slowed on {failure.device}: {failure.message}"
    devices = failure.device.split(",")

    def still_fails(text):
        return get_kind(run(text, devices)) == get_kind(failure)

    smallest = shrink(args.generate, choices.tree, still_fails, args.shrink)
    failure = run(smallest, devices) or failure
    (args.folder / f"{seed}.py").write_text(f"# {failure.device}: {failure.message}\n{smallest}")
    return f"failed on {failure.device}: {failure.message}"


def read_outcomes(log):
    lines = log.read_text().splitlines() if log.exists() else []
    return {int(words[0]): words[2] for words in map(str.split, lines) if len(words) > 2}


def describe_commit():
    command = ["git", "-C", TESTS, "describe", "--always", "--dirty"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.stdout.strip() or "unknown"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", default="0:20000", metavar="FIRST:END")
    parser.add_argument("--device", action="append", help="run on this device instead of on all")
    parser.add_argument(
        "--blocked",
        dest="generate",
        action="store_const",
        const=generate_blocked,
        default=generate,
        help="kernels with many programs over one matrix or flat array",
    )
    parser.add_argument(
        "--decoding",
        dest="generate",
        action="store_const",
        const=generate_decoding,
        help="products with few rows and a long K",
    )
    parser.add_argument(
        "--packed",
        dest="generate",
        action="store_const",
        const=generate_packed,
        help="products with packed weights",
    )
    parser.add_argument(
        "--tensor-cores",
        dest="generate",
        action="store_const",
        const=generate_tensor_cores,
        help="nests of loops around large dots",
    )
    parser.add_argument(
        "--clustered",
        dest="generate",
        action="store_const",
        const=generate_clustered,
        help="products with num_ctas",
    )
    parser.add_argument("--matching", default="", metavar="REGEX", help="run only such kernels")
    parser.add_argument(
        "--shrink", type=int, default=400, metavar="N", help="try N smaller kernels"
    )
    parser.add_argument(
        "--guard-every",
        type=int,
        default=32,  # ptxas takes longer than all the rest
        metavar="N",
        help="give one kernel in N to ptxas, and guard its arrays on the CPU",
    )
    parser.add_argument("--commit", default=describe_commit(), help="the build's name in the log")
    args = parser.parse_args()
    os.environ.setdefault("RIDGE_NUM_THREADS", "2")  # the fewest with which programs can race
    args.folder.mkdir(parents=True, exist_ok=True)
    log, sandbox = args.folder / "log", Sandbox()
    seeds, outcomes = range(*map(int, args.seeds.split(":"))), read_outcomes(log)

    for seed in seeds:
        if outcomes.get(seed, "failed") != "failed":
            continue
        outcome = run_seed(seed, sandbox, args)
        if not outcome:
            continue
        with log.open("a") as file:
            print(seed, args.commit, outcome, file=file)
        if outcome.startswith("failed"):
            print(f"{args.folder}/{seed}.py {outcome}", flush=True)
    sandbox.close()

    outcomes = read_outcomes(log)
    counts = collections.Counter(outcomes.get(seed) for seed in seeds)
    print(", ".join(f"{counts[word]} {word}" for word in ("agreed", "slowed", "skipped", "failed")))
    return int(counts["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
