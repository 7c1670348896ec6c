"""The Triton that Inductor generates, against eager PyTorch: on a GPU where there is one."""

import copy
import sys
import time

import pytest
import torch
import torch.nn.functional as F
import triton
from harness import ROOT
from torch._dynamo.utils import counters
from torch._inductor.utils import run_and_get_code

sys.path.append(str(ROOT / "bench"))
from compile_graphs import GRAPHS

PLACE = "cuda" if torch.cuda.is_available() else "cpu"
on_the_cpu = pytest.mark.skipif(PLACE != "cpu", reason="it is about the CPU's back ends")


@pytest.fixture(autouse=True)
def without_cpp():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch._inductor.config.patch({"cpu_backend": "triton", "cpp.cxx": ("no-compiler",)}):
        yield


@pytest.mark.parametrize("graph", GRAPHS, ids=lambda graph: graph.name)
def test_the_benchmarks_graphs(graph):
    inputs = graph.make_inputs(37, 300, PLACE)
    got = graph.bind(torch.compile(graph.function, fullgraph=True), inputs)()
    graph.check(got, inputs)


@on_the_cpu
@pytest.mark.parametrize("graph", GRAPHS[::4], ids=lambda graph: graph.name)
def test_the_kernels_for_a_gpu_in_the_emulator(graph, monkeypatch):
    """Inductor's own scheduling, tuner and launcher, with PTX that runs on host tensors."""
    from torch._inductor import compile_fx  # noqa: F401
    from torch._inductor.codegen import common
    from torch._inductor.codegen.triton import TritonScheduling
    from torch._inductor.runtime import triton_heuristics

    monkeypatch.setenv("RIDGE_DEVICE", "emu:sm_90")
    monkeypatch.setattr(common.device_codegens["cpu"], "scheduling", TritonScheduling)
    target = triton.runtime.driver.active.get_current_target()
    monkeypatch.setattr(triton_heuristics, "GPUTarget", lambda *_: target)
    options = {"fx_graph_cache": False, "compile_threads": 1, "triton.autotune_pointwise": False}
    inputs = graph.make_inputs(9, 150)
    with (
        torch._inductor.config.patch(options),
        torch._functorch.config.patch(enable_autograd_cache=False),
    ):
        got, code = run_and_get_code(graph.bind(torch.compile(graph.function), inputs))
    graph.check(got, inputs)
    assert all("triton_heuristics" in each for each in code if "@triton.jit" in each)


MORE = {
    "cumulative sum": lambda x: x.cumsum(1) + x.flatten().cumsum(0).view_as(x),
    "long rows": lambda x: (x.view(1, -1).repeat(2, 3).softmax(1), x.var(), x.max(0)),
    "sort": lambda x: x[:, :50].sort(stable=True),
    "scatter": lambda x: torch.zeros_like(x).index_add(0, x[:, 0].gt(0).long(), x),
    "scatter of elements": lambda x: x.scatter_add(1, x.gt(0).long(), x),
    "batch norm": lambda x: F.batch_norm(x.view(37, 6, 50), None, None, training=True),
    "masked softmax": lambda x: x.view(37, 6, 50).masked_fill(x[:6, :50] > 1, -1e9).softmax(-1),
    "middle axis": lambda x: (
        x.view(37, 6, 50).sum(1),
        x.view(37, 6, 50).argmax(1),
        x.view(37, 6, 50).amax((0, 2)),
    ),
    "in place": lambda x: x.mul_(2).t()[1:, ::2] + 1,
    "pooling": lambda x: F.max_pool2d(F.pad(x[None, None], (1, 2)), 3),
    "three axes": lambda x: x.view(37, 3, 100).permute(1, 2, 0).contiguous() * x[:3, :1, None],
    "integers": lambda x: ((x * 9).long() // 4 % 3, (x > 0).any(1), x.to(torch.int8).sum(0)),
    "several": lambda x: torch._foreach_add([x[0], x[1] * 2], 1.5),
}


@pytest.mark.parametrize("name", MORE)
def test_other_kinds_of_kernel(name):
    x = torch.randn(37, 300, device=PLACE)
    ours = x.clone()
    got = torch.compile(MORE[name], fullgraph=True)(ours)
    torch.testing.assert_close((got, ours), (MORE[name](x), x), atol=2e-4, rtol=1e-4)


def test_dynamic_sizes_and_unaligned_views():
    def function(x, scale):
        return (x * scale + x[:1]).log_softmax(-1), x.sum(0)

    compiled = torch.compile(function, dynamic=True, fullgraph=True)
    for rows, columns, skip in (16, 64, 0), (5, 33, 1), (70, 5000, 0):
        x = torch.randn(rows * columns + skip, device=PLACE)[skip:].view(rows, columns)
        torch.testing.assert_close(compiled(x, 0.5 + skip), function(x, 0.5 + skip))


class Llama(torch.nn.Module):
    def __init__(self, words=96, width=64, heads=4, depth=2):
        super().__init__()
        self.heads = heads
        self.embedding = torch.nn.Embedding(words, width)
        sizes = {"qkv": (1, 3), "out": (1, 1), "up": (1, 4), "down": (2, 1)}
        self.layers = torch.nn.ModuleList(
            torch.nn.ModuleDict(
                {
                    name: torch.nn.Linear(a * width, b * width, False)
                    for name, (a, b) in sizes.items()
                }
                | {"first": torch.nn.RMSNorm(width), "second": torch.nn.RMSNorm(width)}
            )
            for _ in range(depth)
        )
        self.head = torch.nn.Sequential(
            torch.nn.RMSNorm(width), torch.nn.Linear(width, words, False)
        )

    def rotate(self, x):
        length, size = x.shape[-2:]
        rates = 1e4 ** -torch.arange(0, 1, 2 / size, device=x.device)
        angles = torch.arange(length, device=x.device)[:, None] * rates
        a, b = x.chunk(2, -1)
        return torch.cat(
            (a * angles.cos() - b * angles.sin(), b * angles.cos() + a * angles.sin()), -1
        )

    def forward(self, tokens):
        x = self.embedding(tokens[:, :-1])
        for layer in self.layers:
            q, k, v = (
                layer.qkv(layer.first(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
            )
            mixed = F.scaled_dot_product_attention(
                self.rotate(q), self.rotate(k), v, is_causal=True
            )
            x = x + layer.out(mixed.transpose(1, 2).flatten(2))
            gate, up = layer.up(layer.second(x)).chunk(2, -1)
            x = x + layer.down(F.silu(gate) * up)
        return F.cross_entropy(self.head(x).flatten(0, 1), tokens[:, 1:].flatten())


def test_a_llama_trains_a_step():
    eager = Llama().to(PLACE)
    ours, tokens = copy.deepcopy(eager), torch.randint(96, (3, 25), device=PLACE)

    def train(model, call):
        before = call(tokens)
        before.backward()
        torch.optim.SGD(model.parameters(), lr=0.5).step()
        return before, call(tokens), [(p, p.grad) for p in model.parameters()]

    got, code = run_and_get_code(train, ours, torch.compile(ours, fullgraph=True))
    torch.testing.assert_close(got, train(eager, eager), atol=2e-5, rtol=1e-4)
    assert got[1] < got[0] and len(code) == 2 and all("@triton.jit" in each for each in code)


def test_kernels_come_back_from_workers():
    """`foreach` kernels take Inductor's own launcher on the CPU too, as all kernels do on a GPU."""
    pool = torch._inductor.async_compile.AsyncCompile
    x = [torch.randn(n, device=PLACE) for n in (5, 700)]
    with torch._inductor.config.patch(compile_threads=2, force_disable_caches=True):
        pool.wait_pool_ready()
        got = torch.compile(lambda x: torch._foreach_mul(x, 3.0))(x)
        torch._inductor.async_compile.shutdown_compile_workers()
    torch.testing.assert_close(got, torch._foreach_mul(x, 3.0))


@on_the_cpu
@pytest.mark.parametrize("when", ["first", "hot"])
def test_the_tuner_picks_the_blocks(when, monkeypatch, store):
    from ridge.compat.inductor import launching

    monkeypatch.setattr(launching, "_HOT_SECONDS", 1e-9)
    x = torch.zeros(64, 3000 + len(when))
    options = {"max_autotune_pointwise": when == "first"}
    step = torch.compile(lambda x: x.add_(1), options=options)
    heard = []
    with triton.knobs.autotuning.scope():
        triton.knobs.autotuning.listener = lambda **about: heard.append(about["configs_timings"])
        for count in 1, 2, 3:
            assert (step(x) == count).all()
            assert len(heard) == (when == "first" or count > 1)
    assert len(heard[0]) > 1


@on_the_cpu
def test_a_bad_index_is_reported():
    with pytest.raises(triton.KernelFault, match="index out of bounds"):
        torch.compile(lambda x, i: x[i] + 1)(torch.ones(4), torch.tensor([1, 9]))


@on_the_cpu
def test_generated_kernels_follow_the_device(monkeypatch):
    compiled, x = torch.compile(lambda x: x.softmax(1)), torch.randn(4, 40)
    compiled(x)
    monkeypatch.setenv("RIDGE_DEVICE", "emu:sm_80")
    devices = []
    with triton.knobs.compilation.scope():
        triton.knobs.compilation.listener = lambda metadata, **_: devices.append(metadata["device"])
        torch.testing.assert_close(compiled(x), x.softmax(1))
    assert devices == ["emu:sm_80"]


def test_another_version_of_ridge_finds_no_cached_graph(monkeypatch):
    def is_cached():
        torch.compiler.reset()
        hits = counters["inductor"]["fxgraph_cache_hit"]
        torch.compile(lambda x: x * 17)(torch.ones(3, device=PLACE))
        return counters["inductor"]["fxgraph_cache_hit"] > hits

    is_cached()
    assert is_cached()
    monkeypatch.setattr("ridge._core.__version__", f"{time.time()}")
    assert not is_cached()


@on_the_cpu
def test_the_usual_back_end_is_undisturbed():
    with torch._inductor.config.patch(
        {
            "cpu_backend": "cpp",
            "cpp.cxx": (None, "g++"),
            "cpp.vec_isa_ok": False,
            "cpp_cache_precompile_headers": False,
        }
    ):
        got, (code,) = run_and_get_code(torch.compile(lambda x: x * 2 + 1), torch.ones(3))
    assert (
        got.tolist() == [3, 3, 3]
        and "cpp_fused" in code
        and "ridge" not in code.partition("async_compile =")[2]
    )
