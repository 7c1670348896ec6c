"""The atomics that are loops around simpler ones."""

import triton
import triton.language as tl


@triton.jit
def _update_halves(pointers, value, mask, spare, extreme):
    """An atomic maximum or minimum of 16-bit floats, as a loop of compare-and-swap.

    That has no mask, so elements that are off go to `spare`, and swap a value for itself.
    """
    dtype: tl.constexpr = value.dtype
    value = tl.broadcast_to(value, pointers.shape)
    words = tl.where(mask, pointers, spare).to(tl.pointer_type(tl.int16))
    seen = tl.zeros(pointers.shape, tl.int16)
    wanted = extreme(seen.to(dtype, bitcast=True), value).to(dtype).to(tl.int16, bitcast=True)
    pending = mask
    while tl._any(pending):
        found = tl.atomic_cas(words, seen, tl.where(pending, wanted, seen))
        wanted = extreme(found.to(dtype, bitcast=True), value).to(dtype).to(tl.int16, bitcast=True)
        pending &= (found != seen) & (wanted != found)
        seen = found


@triton.jit
def _read_common_clock():
    """One time for the whole program. The threads of a GPU must agree on when to leave a loop."""
    if not tl.target_info.is_cuda():
        return tl.extra.cuda.globaltimer()
    threads = tl.arange(0, 32 * 32)
    text: tl.constexpr = "mov.u64 $0, %globaltimer;"
    return tl.max(tl.inline_asm_elementwise(text, "=l,r", [threads], tl.int64, False, 1))


@triton.jit
def atomic_poll(pointer, expected_value, sem=None, scope=None, timeout_ns=None):
    tl.static_assert(pointer.dtype.is_ptr(), f"it needs pointers, not {pointer}")
    dtype: tl.constexpr = pointer.dtype.element_ty
    tl.static_assert(
        dtype.is_int() and dtype.int_bitwidth >= 16,
        f"it needs integers of 16 to 64 bits, not {dtype}",
    )
    pointer, expected = tl.broadcast(pointer, tl.cast(expected_value, dtype))
    if timeout_ns is not None:
        tl.static_assert(
            timeout_ns.dtype.is_int() and not timeout_ns.shape,
            f"timeout_ns must be an integer scalar, not {timeout_ns}",
        )
        if isinstance(timeout_ns, int):
            tl.static_assert(timeout_ns >= 0, f"timeout_ns cannot be negative, but is {timeout_ns}")
        start = _read_common_clock()
    seen = tl.zeros(pointer.shape, tl.int1)
    waits = True
    while waits:
        seen |= tl.atomic_load(pointer, ~seen, sem, scope) == expected
        waits = tl._any(~seen)
        if timeout_ns is not None:
            waits &= (_read_common_clock() - start).to(tl.uint64) < tl.cast(timeout_ns, tl.uint64)
    return seen
