"""A worker whose items are launches on PyTorch's tensors, by Ridge, by Triton or by PyTorch itself.

It either checks each against the expected result, or times it. A rehearsal has no CUDA tensors, so
there Ridge runs in the emulator, and Triton only compiles.
"""

import argparse
import functools
import json
import os
import runpy
import timeit
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import triton
import triton.testing
from harness import load_kernel
from triton.backends.compiler import GPUTarget

import ridge
from gpu_check import ROOT, operands
from gpu_check.worker import Outcome, is_usable, serve

WARM_UP_MS, TIMING_MS = 5, 30


@functools.cache
def load_triton_kernel(path: str) -> Any:
    return runpy.run_path(str(ROOT / path))[Path(path).stem]


def find_mismatch(actual: torch.Tensor, expected: torch.Tensor, tolerance: float) -> str | None:
    squares = expected.square()
    typical = torch.maximum(squares.mean(), squares.mean(-1, keepdim=True)).sqrt()
    allowed = tolerance * (expected.abs() + typical)
    wrong = ~((actual.float() - expected).abs() <= allowed)
    if not wrong.any():
        return None
    at = tuple(int(index) for index in torch.unravel_index(wrong.byte().argmax(), wrong.shape))
    return (
        f"{int(wrong.sum())} of {wrong.numel()} elements are wrong; "
        f"that at {at} is {float(actual[at])}, not {float(expected[at])}"
    )


class Problem:
    def __init__(self, launch: dict[str, Any]) -> None:
        torch.manual_seed(0)
        self.key = launch["key"]
        self.operands = getattr(operands, Path(launch["kernel"]).stem)(**launch["sizes"])

    @functools.cached_property
    def outputs(self) -> dict[str, tuple[torch.Tensor, torch.Tensor, torch.Tensor]]:
        """Each with what it holds at first, and what it should hold after a launch."""
        arguments = self.operands.arguments
        return {
            name: (arguments[name], arguments[name].clone(), expected.float())
            for name, expected in self.operands.expect().items()
        }

    def bind(self, launch: dict[str, Any], compiles_only: bool = False) -> Callable[[], Any] | None:
        if launch["compiler"] == "torch":
            return self.operands.library
        if launch["compiler"] == "copy":
            if (source := self.operands.streamed) is None:
                return None
            return functools.partial(torch.empty_like(source).copy_, source)
        load = load_kernel if launch["compiler"] == "ridge" else load_triton_kernel
        kernel, grid, config = load(launch["kernel"]), tuple(launch["grid"]), launch["config"]
        run = functools.partial(kernel.warmup, grid=grid) if compiles_only else kernel[grid]
        arguments = self.operands.arguments | self.operands.derive(config)
        return functools.partial(run, **arguments, **config)


class Launcher:
    def __init__(self, is_rehearsal: bool) -> None:
        self.is_rehearsal = is_rehearsal
        self.problem: Problem | None = None

    def get_problem(self, launch: dict[str, Any]) -> Problem:
        """Only one is kept, since many workers share the card's memory."""
        if not self.problem or self.problem.key != launch["key"]:
            self.problem = None
            torch.cuda.empty_cache()
            self.problem = Problem(launch)
        return self.problem

    def check(self, launch: dict[str, Any]) -> Outcome:
        problem = self.get_problem(launch)
        compiles_only = self.is_rehearsal and launch["compiler"] == "triton"
        if not (run := problem.bind(launch, compiles_only)):
            return {"status": "skipped", "log": "the problem has no such baseline"}
        if launch["compiler"] == "copy":
            return {"status": "passed"}
        for tensor, initial, _ in problem.outputs.values():
            tensor.copy_(initial)
        try:
            result = run()
        except (ridge.OutOfResources, triton.OutOfResources) as error:
            return {"status": "refused", "log": str(error)}
        if compiles_only:
            return {"status": "skipped", "log": "it compiles, but needs a GPU to run"}

        outputs = {name: (output[0], output[2]) for name, output in problem.outputs.items()}
        if launch["compiler"] == "torch":
            outputs = {"result": (result, next(iter(outputs.values()))[1])}
        for name, (actual, expected) in outputs.items():
            if mismatch := find_mismatch(actual, expected, problem.operands.tolerance):
                return {"status": "failed", "log": f"{name}: {mismatch}"}
        return {"status": "passed"}

    def time(self, launch: dict[str, Any]) -> Outcome:
        run = self.get_problem(launch).bind(launch)
        assert run
        if self.is_rehearsal:
            device, milliseconds = "none", timeit.timeit(run, number=1) * 1e3
        else:
            device = torch.cuda.get_device_name()
            milliseconds = triton.testing.do_bench(run, WARM_UP_MS, TIMING_MS, return_mode="median")
        return {"status": "passed", "device": device, "time_us": milliseconds * 1e3}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "time"])
    parser.add_argument("launches", type=Path)
    parser.add_argument("gpu")
    parser.add_argument("--rehearse", action="store_true")
    options = parser.parse_args()

    # cuBLAS may then use tf32, as both compilers do. Expected products are computed in fp64.
    torch.set_float32_matmul_precision("high")
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device=options.gpu))
    if options.rehearse:
        os.environ["RIDGE_DEVICE"] = "emu:sm_90"
        driver = types.SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda _: 0,
            get_current_target=lambda: GPUTarget("cuda", 90, 32),
        )
        triton.runtime.driver.set_active(driver)
    else:
        torch.cuda.set_device(options.gpu)
        operands.DEVICE = options.gpu

    launches = json.loads(options.launches.read_text())
    action = getattr(Launcher(options.rehearse), options.action)
    serve(launches, lambda name: action(launches[name]), lambda: is_usable(options.gpu))


if __name__ == "__main__":
    main()
