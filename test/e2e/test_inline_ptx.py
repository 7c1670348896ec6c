"""Inline PTX on devices that are no GPU, against the emulator, which runs the text itself."""

import harness
import ml_dtypes
import numpy as np
import pytest
from lanes import apply_to_rows, assert_same_floats
from numpy.testing import assert_allclose, assert_array_equal

import ridge
import ridge.language as tl

HOSTS = ["reference", "cpu"]
PREDICATES = "{ .reg .pred p, q; %s }"
HALVES = "{ .reg .b16 a, b, c; mov.b32 {a, b}, $1; %s }"

INTEGERS = [
    *(f"{op} $0, $1, $2;" for op in ["add.s32", "mul.lo.s32", "mul.hi.s32", "mul.hi.u32"]),
    *(f"{op} $0, $1, $2;" for op in ["min.s32", "max.u32", "xor.b32", "add.u16x2"]),
    *(f"{op} $0, $1;" for op in ["not.b32", "cnot.b32", "neg.s32", "popc.b32", "clz.b32"]),
    *(f"{op} $0, $1, $3;" for op in ["shl.b32", "shr.u32", "shr.s32"]),
    *(f"{op} $0, $1, $2, $3;" for op in ["shf.l.wrap.b32", "shf.r.clamp.b32", "mad.lo.u32"]),
    "brev.b32 $0, $1;",
    "add.sat.s32 $0, $1, $2;",
    "sub.sat.s32 $0, $1, $2;",
    HALVES % "mul.hi.s16 c, a, b; mul.hi.u16 a, a, b; mov.b32 $0, {a, c};",
    HALVES % "cvt.rp.f16.f32 a, $1; cvt.rm.f16.f32 b, $1; mov.b32 $0, {a, b};",
    HALVES % "not.b32 $0, $1; cvt.rn.satfinite.e4m3x2.f32 c, $0, $1; mov.b32 $0, {c, c};",
    PREDICATES % "and.b32 $0, $3, 3; setp.ne.s32 p, $0, 0; @p div.s32 $0, $1, $0;",
    "prmt.b32 $0, $2, $3, $1;",
    "lop3.b32 $0, $1, $2, 0x64006400, 0xea;",
    "bfe.s32 $0, $1, $3, 9;",
    "bfe.u32 $0, $1, 4, $3;",
    "bfi.b32 $0, $1, $2, $3, 12;",
    "dp4a.s32.u32 $0, $1, $2, $3;",
    "cvt.sat.s8.s32 $0, $1;",
    "cvt.rni.s32.f32 $0, $1;",
    "cvt.rmi.u8.f32 $0, $1;",
    "{ .reg .b64 w; .reg .b32 r<2>; mul.wide.s32 w, $1, -3; mov.b64 {r0, r1}, w; "
    "sub.s32 $0, r0, r1; }",
    HALVES % "mov.b32 $0, {b, a};",
    PREDICATES % "setp.lt.s32 p|q, $1, $2; @p mov.b32 $0, 1; @q mov.b32 $0, $3;",
    PREDICATES % "setp.geu.f32 p, $1, $2; setp.hi.xor.u32 q, $1, $2, !p; selp.b32 $0, $1, 7, q;",
    PREDICATES % "testp.subnormal.f32 p, $1; selp.u32 $0, 1, 0, p;",
]
SINGLES = [
    *(f"{op} $0, $1, $2;" for op in ["add.rz.f32", "mul.rn.ftz.f32", "sub.sat.f32", "div.rp.f32"]),
    *(f"{op} $0, $1, $2;" for op in ["max.NaN.f32", "min.xorsign.abs.f32", "copysign.f32"]),
    *(f"{op} $0, $1;" for op in ["cvt.rna.tf32.f32", "cvt.rpi.f32.f32", "cvt.rm.f32.s32"]),
    "fma.rm.f32 $0, $1, $2, 0f3F800000;",
    HALVES % "cvt.f32.f16 $0, b;",
]
PAIRS = [
    "cvt.rn.f16x2.f32 $0, $1, $2;",
    "cvt.rz.relu.f16x2.f32 $0, $1, $2;",
    "cvt.rn.satfinite.f16x2.f32 $0, $1, $2;",
    "mul.f16x2 $0, $1, $2;",
    "fma.rn.f16x2 $0, $1, $2, $1;",
    HALVES % "cvt.rn.satfinite.e4m3x2.f32 c, $1, $2; cvt.rn.f16x2.e4m3x2 $0, c;",
]
APPROXIMATE = [f"{op}.approx.f32 $0, $1;" for op in ["ex2", "lg2", "rcp", "rsqrt", "sqrt", "tanh"]]


@ridge.jit
def run_each(a, b, c, TEXTS):
    return [
        tl.inline_asm_elementwise(text, "=r, r, r, r", [a, b, c], tl.uint32, True, 1)
        for text in TEXTS
    ]


def draw_registers():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 2**32, (2, 64), np.uint32)
    a[:40], b[:40] = rng.normal(0, 20, (2, 40)).astype(np.float32).view(np.uint32)
    a[:6] = np.array([0, 2.5, np.inf, np.nan, 1e-40, 1e5], np.float32).view(np.uint32)
    return [a, b, rng.integers(0, 40, 64, np.uint32)]


@pytest.mark.parametrize("device", HOSTS, indirect=True)
@pytest.mark.parametrize(
    "texts, dtype",
    [(INTEGERS, np.uint32), (SINGLES, np.float32), (PAIRS, np.float16), (APPROXIMATE, np.float32)],
)
def test_instructions(launch, monkeypatch, texts, dtype):
    def run(launch):
        rows = apply_to_rows(launch, run_each, draw_registers(), len(texts), extra=(tuple(texts),))
        return rows.view(dtype)

    actual = run(launch)
    monkeypatch.setenv("RIDGE_DEVICE", "emu:sm_90")
    expected = run(lambda *args: harness.launch_guarded("emu:sm_90", *args))
    for text, got, wanted in zip(texts, actual, expected, strict=True):
        if texts is APPROXIMATE:
            assert_allclose(got, wanted, rtol=1e-3, atol=1e-30, err_msg=text)
        else:
            assert_same_floats(got, wanted, text)


@ridge.jit
def through_four_bits(x, y):
    text: tl.constexpr = """{
        .reg .b8 pair;
        cvt.rn.satfinite.e2m1x2.f32 pair, $2, $1;
        cvt.rn.f16x2.e2m1x2 $0, pair;
    }"""
    return [tl.inline_asm_elementwise(text, "=r,f,f", [x, y], tl.uint32, True, 1)]


@pytest.mark.parametrize("device", HOSTS, indirect=True)
def test_four_bit_floats(launch):
    x = np.arange(-32, 32, dtype=np.float32) / 4
    (pairs,) = apply_to_rows(launch, through_four_bits, [x, x * 0.9], 1, np.uint32)
    expected = np.stack([x, x * 0.9], 1).astype(ml_dtypes.float4_e2m1fn).astype(np.float16)
    assert_same_floats(pairs.view(np.float16), expected.ravel())


@ridge.jit
def widen_packs(bytes, halves):
    text: tl.constexpr = """{
        .reg .b8 b<4>;
        mov.b32 {b0, b1, b2, b3}, $6;
        cvt.s32.s8 $0, b0; cvt.s32.s8 $1, b1; cvt.s32.s8 $2, b2; cvt.s32.s8 $3, b3;
        xor.b32 $4, $7, 0x00010001;
        not.b32 $5, $8;
        xor.b32 $5, $5, 0xfffefffe;
    }"""
    constraints: tl.constexpr = "=r,=r,=r,=r,=r,=r,r,r,r"
    return tl.inline_asm_elementwise(text, constraints, [bytes, halves], (tl.int32, tl.int16), 1, 4)


@pytest.mark.parametrize("size", [1, 2, 64])
def test_packs(launch, size):
    x = np.arange(-3, size - 3)
    inputs = [x.astype(np.int8), (x * 300).astype(np.int16)]
    assert_array_equal(apply_to_rows(launch, widen_packs, inputs, 2, np.int32), [x, x * 300 ^ 1])


@ridge.jit
def move_words(source, target, total):
    i = tl.arange(0, 128)
    text: tl.constexpr = """{
        .reg .pred p;
        ld.global.nc.L1::evict_last.b32 $0, [$1+4];
        setp.gt.s32 p, $0, 0;
        @p st.release.gpu.global.b32 [$2], $0;
        @!p red.global.add.s32 [$3], $0;
    }"""
    tl.inline_asm_elementwise(text, "=r,l,l,l", [source + i, target + i, total], tl.int32, False, 1)


def test_memory(launch):
    source = np.random.default_rng(0).integers(-99, 99, 129, np.int32)
    target, total = np.zeros(128, np.int32), np.zeros(1, np.int32)
    launch(move_words, (1,), source, target, total)
    assert_array_equal(target, np.maximum(source[1:], 0))
    assert total[0] == np.minimum(source[1:], 0).sum()


@pytest.mark.parametrize("device", HOSTS, indirect=True)
@pytest.mark.parametrize(
    "text, reason",
    [
        ("shfl.sync.idx.b32 $0, $1, 0, 31, -1;", "in 'shfl.sync.idx.b32': the instruction has no"),
        ("mov.u32 $0, %laneid;", "%laneid has no meaning without threads"),
        ("prmt.b32.f4e $0, $1, $2, $3;", r"\.f4e has no expansion"),
        ("add.s32 $0, $1", "expected"),
    ],
)
def test_what_needs_a_gpu_is_refused_by_name(launch, text, reason):
    with pytest.raises(ridge.Error, match=f"(?s)test_inline_ptx.py.*only on a GPU.*{reason}"):
        apply_to_rows(launch, run_each, draw_registers(), 1, extra=((text,),))
