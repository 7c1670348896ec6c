"""The parts of `tl.extra.cuda` that are written in the language itself."""

import triton
import triton.language as tl


@triton.jit
def smid():
    return tl.inline_asm_elementwise("mov.u32 $0, %smid;", "=r", [], tl.int32, True, 1)


@triton.jit
def memrealtime():
    """The clock of `tl.extra.hip`, which ticks at 100 MHz."""
    return tl.extra.cuda.globaltimer() // 10


@triton.jit
def convert_custom_float8_sm80(arg, dst_ty, fp_downcast_rounding=None):
    return arg.to(dst_ty, fp_downcast_rounding)


convert_custom_float8_sm70 = convert_custom_float8_sm80
