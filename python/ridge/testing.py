"""Timing, with the interface of `triton.testing`."""

import functools
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ridge.compat.absent import make_absent
from ridge.compat.gpu_tools import (
    cuda_graph_without_gc,
    get_dram_gbps,
    get_max_simd_tflops,
    get_max_tensorcore_tflops,
    nvsmi,
    set_gpu_clock,
)
from ridge.compat.reports import Benchmark, Mark, perf_report

__all__ = [
    "Benchmark",
    "Mark",
    "assert_close",
    "cublas",
    "cuda_graph_without_gc",
    "cuda_memcheck",
    "do_bench",
    "do_bench_cudagraph",
    "do_bench_cudagraph_proton",
    "do_bench_proton",
    "get_dram_gbps",
    "get_max_simd_tflops",
    "get_max_tensorcore_tflops",
    "nvsmi",
    "perf_report",
    "set_gpu_clock",
]

cublas = make_absent("triton.testing.cublas", "use PyTorch to call cuBLAS")
cuda_memcheck = make_absent(
    "triton.testing.cuda_memcheck", "RIDGE_DEVICE=emu:sm_90 checks accesses"
)
do_bench_proton = make_absent("triton.testing.do_bench_proton", "use do_bench")
do_bench_cudagraph_proton = make_absent(
    "triton.testing.do_bench_cudagraph_proton", "use do_bench_cudagraph"
)

_SUMMARIES: dict[str, Callable[[list[float]], Any]] = {
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "median": statistics.median,
    "all": list,
}
_ESTIMATING_CALLS = 5
_REPLAYS = 10
# Several times the largest L2 cache of any GPU.
FLUSH_BYTES = 256 << 20

# Times a number of calls, each after an untimed preparation, in milliseconds.
_Timer = Callable[[Callable[[], Any], Callable[[], None], int], list[float]]


def _time_on_host(fn: Callable[[], Any], prepare: Callable[[], None], calls: int) -> list[float]:
    times = []
    for _ in range(calls):
        prepare()
        start = time.perf_counter()
        fn()
        times.append((time.perf_counter() - start) * 1e3)
    return times


def _time_on_gpu(fn: Callable[[], Any], prepare: Callable[[], None], calls: int) -> list[float]:
    torch = sys.modules["torch"]
    flush = torch.empty(FLUSH_BYTES, dtype=torch.int8, device="cuda")
    spans = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(calls)]
    for start, end in spans:
        prepare()
        flush.zero_()
        start.record()
        fn()
        end.record()
    torch.cuda.synchronize()
    return [start.elapsed_time(end) for start, end in spans]


def _choose_timer() -> _Timer:
    torch = sys.modules.get("torch")
    return _time_on_gpu if torch and torch.cuda.is_initialized() else _time_on_host


def _get_quantile(ordered: list[float], share: float) -> float:
    below, fraction = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return low + (high - low) * fraction


def _choose_summary(quantiles: Sequence[float] | None, mode: str) -> Callable[[list[float]], Any]:
    if mode not in _SUMMARIES:
        raise ValueError(f"return_mode is {mode!r}; it must be one of {list(_SUMMARIES)}")
    if quantiles is None:
        return _SUMMARIES[mode]
    if not all(0 <= share <= 1 for share in quantiles):
        raise ValueError(f"quantiles must lie between 0 and 1, but are {quantiles}")

    def summarise(times: list[float]) -> Any:
        values = [_get_quantile(sorted(times), share) for share in quantiles]
        return values[0] if len(values) == 1 else values

    return summarise


def _clear_gradients(tensors: list[Any]) -> None:
    for tensor in tensors:
        tensor.grad = None


def _estimate(timer: _Timer, fn: Callable[[], Any], prepare: Callable[[], None]) -> float:
    """The milliseconds that timing one call takes."""
    start = time.perf_counter()
    timer(fn, prepare, _ESTIMATING_CALLS)
    return (time.perf_counter() - start) * 1e3 / _ESTIMATING_CALLS


def do_bench(
    fn: Callable[[], Any],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """Times `fn` in milliseconds, for about `rep` of them after `warmup` of warming up.

    It returns the `quantiles` if any are given, else the "min", "max", "mean" or "median", or
    "all" times. The tensors in `grad_to_none` lose their gradient before each call. Once torch has
    used a GPU, calls are timed there with events and a cold L2 cache; otherwise by the clock, with
    warm caches.
    """
    summarise = _choose_summary(quantiles, return_mode)
    prepare = functools.partial(_clear_gradients, list(grad_to_none or ()))
    fn()  # Compiles, and perhaps tunes.
    timer = _choose_timer()
    estimate = _estimate(timer, fn, prepare)
    timer(fn, prepare, max(1, int(warmup / estimate)))
    return summarise(timer(fn, prepare, max(1, int(rep / estimate))))


def do_bench_cudagraph(
    fn: Callable[[], Any],
    rep: float = 20,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """As `do_bench`, but by replaying a CUDA graph of calls, which leaves out the host's time.
    Without a GPU it is `do_bench`.
    """
    fn()
    if _choose_timer() is _time_on_host:
        return do_bench(fn, 0, rep, grad_to_none, quantiles, return_mode)
    summarise = _choose_summary(quantiles, return_mode)
    prepare = functools.partial(_clear_gradients, list(grad_to_none or ()))
    cuda = sys.modules["torch"].cuda
    calls = max(1, int(rep / _estimate(_time_on_gpu, fn, prepare)))
    graph = cuda.CUDAGraph()
    with cuda_graph_without_gc(graph):
        for _ in range(calls):
            prepare()
            fn()
    return summarise([each / calls for each in _time_on_gpu(graph.replay, prepare, _REPLAYS)])


def assert_close(x: Any, y: Any, atol: Any = None, rtol: Any = None, err_msg: str = "") -> None:
    """Compares tensors, arrays or numbers, by default to 0.01. A tolerance may be a function of
    the first one's dtype.
    """
    import numpy

    def get_tolerance(given: Any, default: float) -> float:
        return default if given is None else given(x.dtype) if callable(given) else given

    x, y = (each if hasattr(each, "dtype") else numpy.asarray(each) for each in (x, y))
    tolerances = get_tolerance(rtol, 0), get_tolerance(atol, 1e-2)
    arrays = (each.detach().cpu().double() if hasattr(each, "detach") else each for each in (x, y))
    actual, expected = map(numpy.asarray, arrays)
    numpy.testing.assert_allclose(actual, expected, *tolerances, err_msg=err_msg)
