"""The functions that apply something of the user's to each element, or to each pack of them."""

import math

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.constexpr_function
def _deal(x, count):
    """`count` tiles, of which tile j has the elements j, j + count, ... Too few are repeated."""
    if count == 1 or x.numel == 1:
        return (x,) * count
    even, odd = [_deal(half, count // 2) for half in tl.split(x.reshape(x.numel // 2, 2))]
    return [(odd if j % 2 else even)[j // 2] for j in range(count)]


@triton.constexpr_function
def _collect(parts, shape):
    """Undoes `_deal`. A part may be a scalar."""
    size = math.prod(shape)
    if len(parts) == 1 or size == 1:
        return parts[0].reshape(shape) if parts[0].shape else parts[0].broadcast_to(shape)
    return tl.join(*[_collect(parts[j::2], (size // 2,)) for j in (0, 1)]).reshape(shape)


@triton.constexpr_function
def map_elementwise(scalar_fn, *args, pack=1):
    assert args, "it needs at least one tensor"
    assert pack >= 1 and pack & (pack - 1) == 0, f"pack must be a power of two, not {pack}"
    first = tl.to_tensor(args[0])
    for other in args[1:]:
        first = tl.broadcast(first, other)[0]
    inputs = ()
    for x in args:
        inputs += _deal(tl.broadcast_to(x, first.shape or (1,)), pack)
    results = tl._map_scalars(scalar_fn, inputs, inputs[0].shape)
    is_single = not isinstance(results, tuple)
    results = (results,) if is_single else results
    assert len(results) % pack == 0, f"its function must return a multiple of {pack} values"
    outputs = [_collect(results[j : j + pack], first.shape) for j in range(0, len(results), pack)]
    return outputs[0] if is_single else outputs


@triton.constexpr_function
def extern_elementwise(lib_name, lib_path, args, arg_type_symbol_dict, is_pure):
    """Only for the functions of libdevice, whose symbols are such as __nv_erff and __nv_dadd_rz."""
    args = [tl.to_tensor(x) for x in args]
    symbol, dtype = arg_type_symbol_dict[tuple(x.dtype for x in args)]
    stem = symbol[len("__nv_") :]
    names = [name for name in (stem, stem[:-1], stem[1:]) if hasattr(libdevice, name)]
    assert symbol.startswith("__nv_") and names, f"{symbol} is not a function of libdevice"
    return getattr(libdevice, names[0])(*args).to(dtype)
