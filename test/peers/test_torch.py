"""Living beside PyTorch and Triton."""

import pytest
import torch
from harness import run_script
from torch_views import convert, convert_strided, each_type

import ridge
import ridge.language as tl


@each_type
def test_strided_tensors_are_used_in_place(name, device):
    if device.startswith("cuda"):
        pytest.skip("these tensors are on the host")
    convert_strided(name, "cpu")


def test_offsets_wrap_through_a_view_of_a_long_tensor(monkeypatch):
    @ridge.jit
    def wrap(x, middle, first):
        tl.store(x + middle + (first + tl.arange(0, 2)), 7)

    monkeypatch.setenv("RIDGE_DEVICE", "cpu")
    x = torch.empty(5 << 30, dtype=torch.int8)  # Only the pages that are touched take memory.
    for view in x[:16].detach(), x[:16].numpy():
        x[0] = 0
        wrap[(1,)](view, 1 << 31, (1 << 31) - 1)
        assert x[0] == 7


def test_a_checking_device_knows_the_span_of_a_view(monkeypatch):
    monkeypatch.setenv("RIDGE_DEVICE", "reference")
    with pytest.raises(ridge.KernelFault, match=r"spans elements \[0, 5\)"):
        convert[(1,)](torch.zeros(16)[2:7], torch.zeros(8), 1, N=8)


@pytest.mark.parametrize(
    "x, message",
    [
        (torch.zeros(8, device="meta"), "argument 'x'.*device 'meta'"),
        (torch.zeros(8, dtype=torch.complex64), "argument 'x'.*torch.complex64"),
    ],
)
def test_tensors_that_no_kernel_can_address(x, message):
    with pytest.raises(TypeError, match=message):
        convert[(1,)](torch.zeros(8), x, 1, N=8)


def test_warmup_takes_torch_types():
    compiled = convert.warmup(torch.float32, torch.bfloat16, 2, N=8, grid=(1,))
    assert compiled.metadata.signature == "*fp32:16,*bf16:16,i32,8"


def test_torch_probes_the_alias(tmp_path):
    source = """
        import ridge
        ridge.alias_triton()
        import torch, torch._dynamo, torch._inductor.runtime.triton_heuristics
        print(torch.compile(lambda x: x + 1, backend="eager")(torch.ones(1)).item())
    """
    assert run_script(tmp_path, source) == "2.0\n"


@pytest.mark.parametrize("imports", ["triton, ridge", "ridge, triton"])
def test_both_compilers_work_in_one_process(tmp_path, imports):
    source = f"""
        import {imports}, torch
        import triton.language as tl
        from triton.backends.compiler import GPUTarget

        SEVEN, TYPE = tl.constexpr(7), tl.constexpr(tl.float32)

        def fill(out):
            tl.store(out + tl.arange(0, 4), tl.full([4], SEVEN, TYPE))

        source = triton.compiler.ASTSource(triton.jit(fill), {{"out": "*fp32"}})
        print(".entry fill" in triton.compile(source, target=GPUTarget("cuda", 80, 32)).asm["ptx"])
        out = torch.zeros(4)
        ridge.jit(fill)[(1,)](out)
        print(out.tolist())
    """
    printed = run_script(tmp_path, source, TRITON_CACHE_DIR=str(tmp_path))
    assert printed == "True\n[7.0, 7.0, 7.0, 7.0]\n"


class Wrapper(torch.Tensor):
    """Has no memory of its own, as a DTensor or a quantised tensor has none."""

    @staticmethod
    def __new__(cls):
        return torch.Tensor._make_wrapper_subclass(cls, (16,), dtype=torch.float32)

    @classmethod
    def __torch_dispatch__(cls, *args, **kwargs):
        raise NotImplementedError


def make_fake():
    with torch._subclasses.FakeTensorMode():
        return torch.empty(32)[16:]


def make_freed():
    view = torch.ones(32)[16:]
    view.untyped_storage().resize_(0)
    return view


@ridge.jit
def read_first(out, x):
    tl.store(out, tl.load(x))


@pytest.mark.filterwarnings("ignore:.*data pointer")
@pytest.mark.parametrize(
    "make",
    [
        Wrapper,
        make_fake,
        make_freed,
        lambda: torch._efficientzerotensor(16),
        lambda: torch.ones(16).to_sparse(),
    ],
)
def test_a_tensor_without_memory_is_refused(make):
    with pytest.raises(TypeError, match=r"argument 'x'.* has no memory"):
        read_first[(1,)](torch.zeros(1), make())
