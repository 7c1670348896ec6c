"""Users' kernels inside `torch.compile`, on a GPU where there is one."""

import pytest
import torch
import triton
import triton.language as tl
from torch._higher_order_ops import triton_kernel_wrap
from triton.language import exp

PLACE = "cuda" if torch.cuda.is_available() else "cpu"
OFFSET: tl.constexpr = tl.constexpr(2)


@pytest.fixture(autouse=True)
def without_cpp():
    with torch._inductor.config.patch(cpu_backend="triton"):
        yield


@triton.constexpr_function
def round_up(n):
    power = 1
    while power < n:
        power *= 2
    return power


@triton.jit
def shift(x):
    return exp(x) + OFFSET


@triton.jit
def combine(out, x, y, scale, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, round_up(BLOCK))
    value = shift(tl.load(x + i, mask=i < n)) * scale
    if y is not None:
        value += tl.load(y + i, mask=i < n)
    tl.store(out + i, value, mask=i < n)


tuned = triton.autotune([triton.Config({"BLOCK": b}, num_warps=2) for b in (64, 256)], ["n"])(
    combine
)


def cover(n):
    return lambda meta: (triton.cdiv(n, meta["BLOCK"]),)


def plain(x, y):
    out, n = torch.empty_like(x), x.numel()
    combine[cover(n)](out, x, y, 0.5, n, BLOCK=triton.next_power_of_2(100))
    return out


def autotuned(x, y):
    out = torch.empty_like(x)
    tuned[cover(x.numel())](out, x, y, 0.5, x.numel())
    return out


@torch.library.triton_op("ridge_tests::combine", mutates_args=())
def operator(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(x)
    torch.library.wrap_triton(combine)[cover(x.numel())](out, x, y, 0.5, x.numel(), 128)
    return out


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("call", [plain, autotuned, operator], ids=["plain", "tuned", "op"])
def test_a_kernel_joins_the_graph(call, dynamic):
    torch.compiler.reset()
    compiled = torch.compile(lambda x, y: call(x.sin(), y) * 2, fullgraph=True, dynamic=dynamic)
    for n in (1000, 333)[: 1 + dynamic]:
        x, y = torch.randn(2, n, device=PLACE)
        torch.testing.assert_close(compiled(x, y), x.sin().exp() + 2 + 2 * y)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_a_kernel_writes_to_an_input(backend):
    @torch.compile(fullgraph=True, backend=backend)
    def update(x):
        before = x + 1
        combine[(1,)](x, x, None, 3.0, 50, 64)
        return before

    x = torch.randn(50, device=PLACE)
    first = x.clone()
    torch.testing.assert_close((update(x), x), (first + 1, 3 * (first.exp() + 2)))


def list_written(kernel, arguments, descriptors):
    module, names = triton_kernel_wrap.generate_ttir(kernel, arguments, descriptors)
    (operations,) = triton_kernel_wrap.ttir_to_functions(module).values()
    stores = [op for ops in operations.values() for op in ops if op.name == "tt.store"]
    return [names[op.args[0].idx] for op in stores]


@triton.jit
def mixed(read, n, counted, either, other, unused, FLAG: tl.constexpr):
    tl.atomic_add(counted + tl.load(read).to(tl.int32), 1)
    if FLAG:
        tl.store(either if n > 0 else other, 1)


@pytest.mark.parametrize("flag, expected", [(False, "counted"), (True, "counted either other")])
def test_written_arguments_come_from_the_ir(flag, expected):
    arguments = {name: torch.zeros(1) for name in mixed.arg_names} | {"n": 1, "FLAG": flag}
    assert list_written(mixed, arguments, {}) == expected.split()


def test_a_descriptor_is_written_through():
    @triton.jit
    def copy(source, n, to):
        to.store([0], source.load([n]))

    described = ("stable", ([16],))
    arguments = {"source": torch.zeros(16), "n": 0, "to": torch.zeros(16)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("torch.utils._triton.has_triton_tensor_descriptor_host_tma", lambda: True)
        assert list_written(copy, arguments, {"source": described, "to": described}) == ["to"]
