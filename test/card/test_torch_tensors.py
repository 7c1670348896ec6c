"""PyTorch's CUDA tensors, streams and graphs.

A rehearsal has no CUDA tensors, so there the tests that need only tensors use the emulator.
"""

import pytest
import torch
from c_launcher import build_matmul
from harness import load_kernel
from torch_views import convert_strided, each_type

import ridge
import ridge.language as tl
from ridge.tools.tensor_descriptor import TensorDescriptor

needs_cuda = pytest.mark.usefixtures("needs_real_card")

# About 50 ms, in which a launch on the wrong stream would overtake the work before it.
DELAY_CYCLES = 100_000_000
SIZE = 256


@pytest.fixture
def place(gpu, is_rehearsal, monkeypatch):
    if not is_rehearsal:
        torch.cuda.set_device(gpu)
        return gpu
    monkeypatch.setenv("RIDGE_DEVICE", "emu:sm_90")
    return "cpu"


def integers(place, *shape):
    return torch.randint(-2, 3, shape, device=place).half()


def assert_product(c, a, b):
    assert torch.equal(c.cpu().float(), a.cpu().float() @ b.cpu().float())


@each_type
def test_strided_tensors_are_used_in_place(place, name):
    assert convert_strided(name, place).metadata.target.startswith("sm_")


@ridge.jit
def transpose_block(source, target):
    target.store([0, 0], source.load([8, 16]).T)


def test_descriptors_made_on_the_host(place):
    x, out = integers(place, 48, 64), integers(place, 32, 32)
    transpose_block[(1,)](*(TensorDescriptor.from_tensor(t, [32, 32]) for t in (x, out)))
    assert torch.equal(out, x[8:40, 16:48].T)


@ridge.jit
def increment(x, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i) + 1)


def test_tuning_an_update_in_place_takes_effect_once(place, tmp_path, monkeypatch):
    # Other workers share the card, so this calibration must not be kept.
    monkeypatch.setenv("RIDGE_CACHE_DIR", str(tmp_path))
    x = torch.zeros(4096, device=place)
    tuned = ridge.autotune([ridge.Config({"BLOCK": n}) for n in (128, 512)], [])(increment)
    tuned[lambda meta: (4096 // meta["BLOCK"],)](x)
    assert x.unique().tolist() == [1]
    assert tuned.report["measured"] == (place != "cpu")


class Exporter:
    """Offers nothing but DLPack."""

    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack__(self, **options):
        return self.tensor.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()


def launch_on_pointers(a, b, c):
    """On Hopper the host makes tensor maps for it."""
    strides = [SIZE, 1] * 3
    load_kernel("kernels/matmul.py")[(8,)](a, b, c, SIZE, SIZE, SIZE, *strides, 128, 64, 64, 8)


def launch_with_own_maps(a, b, c):
    launch = load_kernel("test/kernels/matmul_tma.py")[(4, 4)]
    launch(a, b, c, SIZE, SIZE, SIZE, 64, 64, 32, disabled_optimisations=["host-maps"])


@pytest.fixture(params=["pointers", "own maps", "DLPack", "C"])
def multiply(request, place, tmp_path):
    """One of the ways to launch a GEMM on PyTorch's current stream."""
    if request.param == "DLPack":
        return lambda *tensors: launch_on_pointers(*map(Exporter, tensors))
    if request.param != "C":
        return launch_on_pointers if request.param == "pointers" else launch_with_own_maps
    if place == "cpu":
        pytest.skip("the C launcher cannot use the emulator")
    matmul = build_matmul(tmp_path, ridge._core.get_compute_capability(place))
    return lambda *tensors: matmul.launch(
        torch.cuda.current_stream().cuda_stream, *(t.data_ptr() for t in tensors), *[SIZE] * 3
    )


@pytest.fixture
def matrices(place):
    return [integers(place, SIZE, SIZE) for _ in range(4)]


def test_a_product(multiply, matrices):
    a, b, c, _ = matrices
    multiply(a, b, c)
    assert_product(c, a, b)


@needs_cuda
def test_a_launch_keeps_its_place_in_a_side_stream(multiply, matrices):
    a, b, c, later = matrices
    multiply(a, b, c)  # Loading a module may wait for the whole GPU, and so hide a wrong stream.
    seen = torch.empty_like(c)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY_CYCLES)
        a.copy_(later)
        multiply(a, b, c)
        seen.copy_(c)
    torch.cuda.synchronize()
    assert_product(seen, later, b)


@needs_cuda
def test_a_graph_replays_the_launch_on_new_data(multiply, matrices):
    a, b, c, other = matrices
    multiply(a, b, c)
    c.zero_()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        multiply(a, b, c)
    assert not c.any(), "the launch ran, and was not captured"
    # The graph must hold its own copy of the arguments, tensor maps included.
    multiply(other, other, torch.empty_like(c))
    for _ in range(2):
        a.copy_(integers(a.device, SIZE, SIZE))
        graph.replay()
        assert_product(c, a, b)


@needs_cuda
def test_a_kernel_may_be_compiled_during_capture(place):
    x = torch.zeros(64, device=place)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        increment[(1,)](x, 64)
    for _ in range(3):
        graph.replay()
    assert x.unique().tolist() == [3]


@needs_cuda
def test_do_bench_times_the_gpu_and_not_the_host(place):
    torch.cuda.init()
    # No card's clock gets through these cycles in a millisecond.
    assert (
        ridge.testing.do_bench(lambda: torch.cuda._sleep(5_000_000), 5, 20, return_mode="min") > 1
    )
