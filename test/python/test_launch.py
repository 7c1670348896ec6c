"""Passing arguments, grids and options from Python."""

import collections

import ml_dtypes
import numpy as np
import pytest
from harness import PTXAS

import ridge
import ridge.language as tl
from ridge.tools.tensor_descriptor import TensorDescriptor


@ridge.jit
def scale(out, x, factor, n, BLOCK: tl.constexpr = 8):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n).to(tl.float32) * factor, mask=i < n)


@ridge.jit
def put(out, value):
    tl.store(out, value)


@pytest.fixture
def x():
    return np.arange(20, dtype=np.float32)


@pytest.fixture
def out():
    return np.zeros(20, np.float32)


@pytest.mark.parametrize(
    "grid",
    [3, (3,), [3, 1], (np.int64(3), 1, 1), lambda meta: (ridge.cdiv(meta["n"], meta["BLOCK"]),)],
)
def test_grids(grid, out, x):
    scale[grid](out, x, n=20, factor=2.0)
    np.testing.assert_array_equal(out, 2 * x)


@pytest.mark.parametrize(
    "grid", [(), (1, 1, 1, 1), (-1,), (1.0,), (2**31,), "3", None, (2**31 - 1,) * 3]
)
def test_bad_grids(grid, out, x):
    with pytest.raises(ValueError, match=r"scale\(\): the grid"):
        scale[grid](out, x, 2.0, 20)


@pytest.mark.parametrize(
    "change, error, message",
    [
        ({"BLOK": 8}, TypeError, "no parameter 'BLOK'; did you mean 'BLOCK'"),
        ({"out": None}, TypeError, "two values for 'out'"),
        ({"x": [1.0]}, TypeError, "argument 'x' is a Python object of type 'list'"),
        ({"x": np.zeros(20, np.complex64)}, TypeError, "argument 'x'.*complex64"),
        ({"x": np.zeros(20, ">f4")}, TypeError, "argument 'x'.*>f4"),
        ({"x": np.zeros(81, np.uint8)[1:].view(np.float32)}, ValueError, "'x' is not aligned"),
        ({"x": ridge._core.Array("fp32", 64, cuda_ordinal=0)}, ValueError, "'x' is on cuda:0"),
        ({"n": 2**64}, OverflowError, "'n' does not fit 64 bits"),
        ({"num_warps": 3}, ridge.Error, "num_warps is 3"),
        ({"num_stages": "2"}, TypeError, "num_stages must be a small integer"),
        ({"BLOCK": 6}, ridge.CompilationError, r"test_launch.py:\d+:\d+: error"),
    ],
)
def test_bad_arguments(change, error, message, out, x):
    with pytest.raises(error, match=message):
        scale[(3,)](out, **{"x": x, "factor": 2.0, "n": 20} | change)
    assert not out.any()


def test_wrong_number_of_arguments(out):
    with pytest.raises(TypeError, match="no value was given for 'value'"):
        put[(1,)](out)
    with pytest.raises(TypeError, match="takes 2 arguments, but 3 were given"):
        put[(1,)](out, 1, 2)


def test_unknown_device(monkeypatch, out):
    monkeypatch.setenv("RIDGE_DEVICE", "cpi")
    with pytest.raises(ridge.Error, match="did you mean 'cpu'"):
        put[(1,)](out, 1)


def test_read_only_arrays_are_only_read(out, x):
    x.flags.writeable = False
    scale[(3,)](out, x, 2.0, 20)
    with pytest.raises(ValueError, match="writes to 'out', but that array is read-only"):
        scale[(3,)](x, out, 2.0, 20)
    np.testing.assert_array_equal(out, 2 * np.arange(20))


@pytest.mark.parametrize(
    "dtype", [np.bool_, np.uint16, np.float64, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn]
)
def test_element_types(dtype, out, x):
    scale[(3,)](out, x.astype(dtype), 1.0, 20)
    np.testing.assert_array_equal(out, x.astype(dtype).astype(np.float32))


def test_dlpack(out, x):
    class Foreign:
        def __init__(self, array):
            self.array = array

        def __dlpack__(self, **options):
            return self.array.__dlpack__(**options)

    scale[(3,)](Foreign(out), Foreign(x[2:]), 2.0, 18)
    np.testing.assert_array_equal(out[:18], 2 * x[2:])


def test_reinterpret(out, x):
    scale[(3,)](out, ridge.reinterpret(x.view(np.int32), tl.float32), 1.0, 20)
    np.testing.assert_array_equal(out, x)


@pytest.mark.parametrize(
    "value, spec",
    [
        (1, "1"),
        (0, "i32:16"),
        (-(2**31), "i32:16"),
        (2**31 + 1, "i64"),
        (2**63, "u64:16"),
        (True, "i1"),
        (0.5, "fp32"),
        (np.int64(7), "i32"),
        (np.float64(0.25), "fp32"),
        (tl.constexpr(5), "5"),
    ],
)
def test_scalars_are_typed_as_in_triton(value, spec):
    out = np.zeros(1)
    assert put[(1,)](out, value).metadata.signature == f"*fp64:16,{spec}"
    assert out[0] == float(value)


def test_annotations_fix_the_type():
    @ridge.jit
    def typed(out, a: tl.int8, b: tl.float64):
        tl.store(out, a + b)

    out = np.zeros(1)
    assert typed[(1,)](out, 1, 0.1).metadata.signature == "*fp64:16,i8,fp64"
    assert out[0] == 1.1
    with pytest.raises(OverflowError, match="'a' is 128, which does not fit tl.int8"):
        typed[(1,)](out, 128, 0.1)


def test_do_not_specialize(out, x):
    general = ridge.jit(scale.fn, do_not_specialize=[3], do_not_specialize_on_alignment=["x"])
    kernels = {general[(2,)](out, x[start:], 2.0, n) for start, n in ((0, 1), (0, 16), (1, 7))}
    assert [kernel.metadata.signature for kernel in kernels] == ["*fp32:16,*fp32,fp32,i32,8"]


def test_warps_cause_no_recompilation_on_the_cpu(out):
    assert put[(1,)](out, 2, num_warps=1) is put[(1,)](out, 3, num_warps=8)


def test_equal_constexprs_of_different_types_are_different():
    kernels = [put.warmup(np.float32, tl.constexpr(value)) for value in (1, 1.0, True)]
    assert len(set(kernels)) == 3


def test_tuples_of_arrays_and_numbers(out, x):
    @ridge.jit
    def gather(arrays, layout, N: tl.constexpr):
        i = tl.arange(0, N)
        start, (stride, shift) = layout
        tl.store(arrays[0] + i, tl.load(arrays[1] + start + i * stride) + shift)

    gather[lambda meta: (meta["layout"][0],)]((out, x), (1, (2, 0.5)), 8)
    np.testing.assert_array_equal(out[:8], x[1:17:2] + 0.5)


def test_named_tuples(out, x):
    Strided = collections.namedtuple("Strided", "data stride")
    Swapped = collections.namedtuple("Strided", "stride data")
    Totals = collections.namedtuple("Totals", "value count")

    @ridge.jit
    def average(out, source, n):
        totals = Totals(0.0, count=0)
        for k in range(n):
            if k != 1:
                value = tl.load(source.data + k * source.stride)
                totals = Totals(totals.value + value, totals[1] + 1)
        tl.store(out, totals.value / totals.count)

    average[(1,)](out, Strided(x, 2), 3)
    average[(1,)](out[1:], Swapped(3, x), 3)
    np.testing.assert_allclose(out[:2], [(x[0] + x[4]) / 2, (x[0] + x[6]) / 2])
    with pytest.raises(ridge.CompilationError, match=r"no attribute 'data'.*'date'"):
        average[(1,)](out, collections.namedtuple("Other", "date stride")(x, 2), 3)


def test_the_order_of_fields_is_part_of_the_cache_key(out):
    def make(fields):
        Pair = collections.namedtuple("Pair", fields)

        @ridge.jit
        def first(out):
            tl.store(out, Pair(1, 2).a)

        return first

    make("a b")[(1,)](out)
    make("b a")[(1,)](out[4:])
    assert (out[0], out[4]) == (1, 2)


def test_host_descriptors(device):
    @ridge.jit
    def copy(source, target):
        corner = [tl.program_id(0) * 4, 0]
        target.store(corner, source.load(corner))

    if device.startswith("cuda"):
        pytest.skip("these arrays are on the host")
    x, out = np.arange(60, dtype=np.float32).reshape(5, 12), np.zeros((7, 16), np.float32)
    source = TensorDescriptor.from_tensor(x, [4, 16], padding="nan")
    copy[(2,)](source, TensorDescriptor.from_tensor(out, [4, 16]))
    np.testing.assert_array_equal(out, np.pad(x, ((0, 2), (0, 4)), constant_values=np.nan))


@pytest.mark.parametrize(
    "device, last, text", [("cpu", "asm", "scale"), ("emu:sm_80", "ptx", ".entry scale")]
)
def test_warmup_shows_each_stage(device, last, text, monkeypatch, out, x):
    monkeypatch.setenv("RIDGE_DEVICE", device)
    compiled = scale.warmup(out, np.float32, 2.0, 20, BLOCK=4, num_warps=2, grid=(1,))
    assert not out.any()
    assert "ridge.load" in compiled.asm["mlir"] and compiled.asm["ttir"] == compiled.asm["mlir"]
    assert "llvm.func" in compiled.asm["mlir-lowered"] and "define" in compiled.asm["llvm"]
    assert text in compiled.asm[last]
    assert compiled[(5, 1, 1)](out, x, 2.0, 20) is compiled
    np.testing.assert_array_equal(out, 2 * x)


def test_a_fault_names_the_line_and_the_argument(monkeypatch, out, x):
    monkeypatch.setenv("RIDGE_DEVICE", "reference")
    line = scale.fn.__code__.co_firstlineno + 3
    with pytest.raises(ridge.KernelFault, match=rf"test_launch.py:{line}:.*element 10 of 'out'"):
        scale[(3,)](out[:10], x, 2.0, 20)
    assert not out[10:].any()


def test_kernels_and_builtins_cannot_be_called_on_the_host(out):
    with pytest.raises(RuntimeError, match=r"put\[grid\]"):
        put(out, 1)
    with pytest.raises(RuntimeError, match="only inside a @jit function"):
        tl.exp(1.0)


def test_parameters_may_have_any_name(out):
    @ridge.jit
    def awkward(out, grid, args, kwargs, num_warps: tl.constexpr, SHAPE: tl.constexpr):
        tl.store(out, grid + args + kwargs + num_warps + SHAPE[1])

    awkward[(1,)](out, grid=10, args=20, kwargs=30, num_warps=2, SHAPE=[0, 100])
    assert out[0] == 162


@pytest.mark.skipif(not PTXAS, reason="needs ptxas")
def test_warmup_reports_what_ptxas_made(monkeypatch):
    monkeypatch.setenv("RIDGE_DEVICE", "emu:sm_80")
    compiled = scale.warmup(np.float32, np.float32, 2.0, 20)
    assert compiled.asm["cubin"].startswith(b"\x7fELF")
    assert 4 <= compiled.n_regs <= 64 and compiled.n_spills == 0
