"""What the common instructions of PTX compute, for `cpu` and `reference`.

builtins/Assembly.cpp keeps the registers. A register is a tensor of any type, of which only the
bits count. An operand is a register, a tuple of them for `{a, b}`, or a register and an offset for
`[a+4]`.
"""

import triton
import triton.language as tl
from triton.language.extra import libdevice

# Each type's elements, and how many of them a register holds. An e2m1 lies in half a byte.
TYPES = {
    "pred": (tl.int1, 1),
    "b8": (tl.uint8, 1),
    "b16": (tl.uint16, 1),
    "b32": (tl.uint32, 1),
    "b64": (tl.uint64, 1),
    "u8": (tl.uint8, 1),
    "u16": (tl.uint16, 1),
    "u32": (tl.uint32, 1),
    "u64": (tl.uint64, 1),
    "s8": (tl.int8, 1),
    "s16": (tl.int16, 1),
    "s32": (tl.int32, 1),
    "s64": (tl.int64, 1),
    "f16": (tl.float16, 1),
    "bf16": (tl.bfloat16, 1),
    "tf32": (tl.float32, 1),
    "f32": (tl.float32, 1),
    "f64": (tl.float64, 1),
    "u16x2": (tl.uint16, 2),
    "s16x2": (tl.int16, 2),
    "f16x2": (tl.float16, 2),
    "bf16x2": (tl.bfloat16, 2),
    "f32x2": (tl.float32, 2),
    "e4m3x2": (tl.float8e4nv, 2),
    "e5m2x2": (tl.float8e5, 2),
    "e2m1x2": (tl.uint8, 1),
}
# PTX's names for the rounding modes, and libdevice's.
MODES = {"rn": "rn", "rz": "rz", "rm": "rd", "rp": "ru"}

# Registers


@triton.constexpr_function
def _unsigned(width):
    return tl.get_int_dtype(width, False)


@triton.constexpr_function
def _bits(x):
    return x.to(_unsigned(x.dtype.primitive_bitwidth), bitcast=True)


@triton.constexpr_function
def _read(x, dtype):
    if x.dtype == dtype:
        return x
    return _bits(x).to(_unsigned(dtype.primitive_bitwidth)).to(dtype, bitcast=True)


@triton.constexpr_function
def split_register(x, count):
    if isinstance(x, tuple):
        return x
    width = x.dtype.primitive_bitwidth // count
    return [(_bits(x) >> i * width).to(_unsigned(width)) for i in range(count)]


@triton.constexpr_function
def _merge(parts):
    if len(parts) == 1:
        return parts[0]
    width = parts[0].dtype.primitive_bitwidth
    merged = 0
    for i, part in enumerate(parts):
        merged |= _bits(part).to(_unsigned(width * len(parts))) << i * width
    return merged


@triton.constexpr_function
def _read_lanes(x, dtype, count):
    if count == 1:
        return [_read(x, dtype)]
    word = _read(x, _unsigned(count * dtype.primitive_bitwidth))
    return [_read(part, dtype) for part in split_register(word, count)]


@triton.constexpr_function
def write_register(old, width, value, guard):
    value = value[0] if isinstance(value, tuple) else value
    if value.dtype.primitive_bitwidth != width:
        value = (value if value.dtype.is_int() else _bits(value)).to(_unsigned(width))
    return value if guard is None else tl.where(guard, _bits(value), _bits(old))


@triton.constexpr_function
def read_special(name):
    if name in ("%globaltimer", "%globaltimer_lo", "%clock", "%clock64"):
        return tl.extra.cuda.globaltimer()
    if name in ("%smid", "%nsmid"):
        return tl.to_tensor(0 if name == "%smid" else 1)
    assert name[:-1] in ("%ctaid.", "%nctaid."), f"{name} has no meaning without threads"
    query = tl.program_id if name.startswith("%ctaid") else tl.num_programs
    return query(("x", "y", "z").index(name[-1]))


@triton.constexpr_function
def _count_per_register(dtype, pack):
    width = dtype.primitive_bitwidth
    return 1 if width == 1 or width >= 32 else min(pack, 32 // width)


@triton.constexpr_function
def pack_inputs(inputs, pack):
    assert pack & (pack - 1) == 0, "pack must be a power of two"
    registers = []
    for x in inputs:
        parts, count = tl._deal(x, pack), _count_per_register(x.dtype, pack)
        registers += [_merge(parts[i : i + count]) for i in range(0, pack, count)]
    return registers


@triton.constexpr_function
def unpack_outputs(registers, dtypes, shape, pack):
    needed = sum(pack // _count_per_register(dtype, pack) for dtype in dtypes)
    assert len(registers) == needed, f"the constraints must name {needed} outputs"
    outputs = []
    for dtype in dtypes:
        count, parts = _count_per_register(dtype, pack), []
        for register in registers[: pack // count]:
            parts += _read_lanes(register, dtype, count)
        registers = registers[pack // count :]
        outputs += [tl._collect(parts, shape)]
    return outputs


# Instructions that treat each lane of their operands alike


@triton.constexpr_function
def _find(modifiers, choices, default=None):
    return ([word for word in modifiers if word in choices] + [default])[0]


@triton.constexpr_function
def _round(name, modifiers, *operands):
    return getattr(libdevice, name + "_" + MODES[_find(modifiers, MODES, "rn")])(*operands)


@triton.constexpr_function
def _flush(modifiers, x):
    if "ftz" not in modifiers or not x.dtype.is_standard_floating():
        return x
    sign = _bits(x) & 1 << x.dtype.primitive_bitwidth - 1
    return tl.where(tl.abs(x) < 2.0 ** (1 - x.dtype.exponent_bias), _read(sign, x.dtype), x)


@triton.constexpr_function
def _finish(modifiers, x):
    if "sat" in modifiers:
        x = tl.clamp(x, 0, 1) if x.dtype.is_floating() else tl.clamp(x, -(2**31), 2**31 - 1)
        x = x if x.dtype.is_floating() else x.to(tl.int32)
    if "relu" in modifiers:
        x = tl.maximum(x, 0, tl.PropagateNan.ALL)
    return _flush(modifiers, x)


@triton.constexpr_function
def _add(opcode, modifiers, a, b):
    if _find(modifiers, MODES):
        return _round(opcode, modifiers, a, b)
    return a + b if opcode == "add" else a - b


@triton.constexpr_function
def _mul(opcode, modifiers, a, b):
    if "hi" in modifiers and a.dtype.int_bitwidth == 16:
        return (a.to(tl.int32) * b >> 16).to(a.dtype)
    if "hi" in modifiers:
        return libdevice.mulhi(a, b)
    return _round("mul", modifiers, a, b) if _find(modifiers, MODES) else a * b


@triton.constexpr_function
def _mad(opcode, modifiers, a, b, c):
    if a.dtype.is_int():
        return _mul("mul", modifiers, a, b) + c
    return _round("fma", modifiers, a, b, c)


@triton.constexpr_function
def _div(opcode, modifiers, a, b):
    return a // b if a.dtype.is_int() else _round("div", modifiers, a, b)


@triton.constexpr_function
def _pick(opcode, modifiers, a, b):
    extreme = tl.minimum if opcode == "min" else tl.maximum
    if "abs" not in modifiers:
        return extreme(a, b, "NaN" in modifiers)
    size = extreme(tl.abs(a), tl.abs(b), "NaN" in modifiers)
    return tl.where(libdevice.signbit(a) != libdevice.signbit(b), -size, size)


@triton.constexpr_function
def _testp(opcode, modifiers, a):
    is_tiny = tl.abs(a) < 2.0 ** (1 - a.dtype.exponent_bias)
    answers = {
        "finite": libdevice.finitef(a),
        "infinite": libdevice.isinf(a),
        "number": a == a,
        "notanumber": a != a,
        "normal": libdevice.finitef(a) & (~is_tiny | (a == 0)),
        "subnormal": is_tiny & (a != 0),
    }
    return answers[modifiers[0]]


@triton.constexpr_function
def _apply_plainly(opcode, modifiers, a, b=None):
    """The instructions for which no modifier makes a difference."""
    if opcode in ("and", "or", "xor"):
        return a & b if opcode == "and" else a | b if opcode == "or" else a ^ b
    if opcode == "rem":
        return a % b
    if opcode in ("not", "cnot", "neg"):
        return ~a if opcode == "not" else -a if opcode == "neg" else (a == 0).to(a.dtype)
    if opcode == "copysign":
        return libdevice.copysign(b, a)
    function = getattr(libdevice, {"ex2": "exp2", "lg2": "log2"}.get(opcode, opcode))
    is_half = a.dtype.is_floating() and a.dtype.primitive_bitwidth < 32
    return function(a.to(tl.float32)).to(a.dtype) if is_half else function(a)


# For each, the modifiers that it knows, and a function of the opcode, the modifiers and the values.
LANEWISE = {
    "add": (_add, "rn rz rm rp ftz sat"),
    "sub": (_add, "rn rz rm rp ftz sat"),
    "mul": (_mul, "rn rz rm rp ftz sat lo hi wide"),
    "mad": (_mad, "rn rz rm rp ftz sat lo hi wide"),
    "fma": (_mad, "rn rz rm rp ftz sat relu"),
    "div": (_div, "rn rz rm rp ftz approx full"),
    "rcp": (_round, "rn rz rm rp ftz approx"),
    "sqrt": (_round, "rn rz rm rp ftz approx"),
    "min": (_pick, "ftz NaN xorsign abs relu"),
    "max": (_pick, "ftz NaN xorsign abs relu"),
    "testp": (_testp, "finite infinite number notanumber normal subnormal"),
}
PLAIN = "and or xor not cnot neg abs rem copysign popc clz brev ex2 lg2 rsqrt sin cos tanh"


@triton.constexpr_function
def _apply_to_lanes(function, opcode, type, modifiers, operands):
    dtype, count = TYPES[type]
    lanes = [_read_lanes(x, dtype, count) for x in operands]
    if opcode in ("div", "rem") and dtype.is_int():
        # In PTX a division by zero has some result. It must not be undefined, as it is for tiles.
        lanes = [lanes[0], [tl.where(x == 0, 1, x) for x in lanes[1]]]
    is_saturating = "sat" in modifiers and dtype.is_int()
    assert not is_saturating or opcode in ("add", "sub"), ".sat has no expansion"
    if "wide" in modifiers or is_saturating:
        wide = tl.get_int_dtype(2 * dtype.int_bitwidth, dtype.is_int_signed())
        lanes = [[x[0].to(wide)] for x in lanes[:2]] + [[_read(x, wide)] for x in operands[2:]]
    results = []
    for values in zip(*lanes):  # noqa: B905
        values = [_flush(modifiers, x) for x in values]
        results += [_finish(modifiers, function(opcode, modifiers, *values))]
    return _merge(results)


# Instructions whose operands have several types


@triton.constexpr_function
def _mov(types, modifiers, a):
    dtype = TYPES[types[0]][0]
    if isinstance(a, tuple):
        return _merge([_read(x, _unsigned(dtype.primitive_bitwidth // len(a))) for x in a])
    # A pointer stays one, so that the compiler still knows which array it points into.
    return a if a.dtype.is_ptr() and dtype.primitive_bitwidth == 64 else _read(a, dtype)


@triton.constexpr_function
def _selp(types, modifiers, a, b, c):
    return tl.where(c, _read(a, TYPES[types[0]][0]), _read(b, TYPES[types[0]][0]))


@triton.constexpr_function
def _setp(types, modifiers, a, b, c=None):
    aliases = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
    name = aliases.get(modifiers[0], modifiers[0])
    results = []
    for x, y in zip(*[_read_lanes(x, *TYPES[types[0]]) for x in (a, b)]):  # noqa: B905
        x, y = _flush(modifiers, x), _flush(modifiers, y)
        is_nan = (x != x) | (y != y)
        orders = {"eq": x == y, "ne": (x < y) | (x > y), "lt": x < y, "le": x <= y}
        holds = orders.get(name[:2], x > y if name[:2] == "gt" else x >= y)
        if name in ("num", "nan"):
            holds = is_nan == (name == "nan")
        results += [holds | is_nan if name.endswith("u") else holds]
    results = results if len(results) == 2 else [results[0], ~results[0]]
    operator = _find(modifiers, ("and", "or", "xor"))
    return [_apply_plainly(operator, (), x, _read(c, tl.int1)) if operator else x for x in results]


@triton.constexpr_function
def _shift(x, count, goes_left):
    """All bits are shifted out from the width on."""
    width = x.dtype.int_bitwidth
    distance = tl.minimum(count, width - 1).to(x.dtype)
    if goes_left or x.dtype.is_int_unsigned():
        return tl.where(count < width, x << distance if goes_left else x >> distance, 0)
    return x >> distance


@triton.constexpr_function
def _shl(types, modifiers, a, b):
    return _shift(_read(a, TYPES[types[0]][0]), _read(b, tl.uint32), True)


@triton.constexpr_function
def _shr(types, modifiers, a, b):
    return _shift(_read(a, TYPES[types[0]][0]), _read(b, tl.uint32), False)


@triton.constexpr_function
def _shf(types, modifiers, a, b, c):
    a, b, c = [_read(x, tl.uint32) for x in (a, b, c)]
    count = tl.minimum(c, 32) if "clamp" in modifiers else c & 31
    if "l" in modifiers:
        return _shift(b, count, True) | _shift(a, 32 - count, False)
    return _shift(a, count, False) | _shift(b, 32 - count, True)


@triton.constexpr_function
def _mask_field(dtype, start, length):
    ones = ~tl.zeros((), _unsigned(dtype.int_bitwidth))
    return _shift(~_shift(ones, length, True), start, True)


@triton.constexpr_function
def _bfe(types, modifiers, a, b, c):
    a, start, length = _read(a, TYPES[types[0]][0]), *[_read(x, tl.uint32) & 255 for x in (b, c)]
    mask = _mask_field(a.dtype, tl.zeros_like(start), length).to(a.dtype)
    field = _shift(a, start, False) & mask
    if a.dtype.is_int_unsigned():
        return field
    is_negative = (length > 0) & (_shift(a, start + length - 1, False) & 1 == 1)
    return tl.where(is_negative, field | ~mask, field)


@triton.constexpr_function
def _bfi(types, modifiers, a, b, c, d):
    a, b = [_read(x, TYPES[types[0]][0]) for x in (a, b)]
    start, length = [_read(x, tl.uint32) & 255 for x in (c, d)]
    mask = _mask_field(a.dtype, start, length)
    return _shift(a, start, True) & mask | b & ~mask


@triton.constexpr_function
def _lop3(types, modifiers, a, b, c, table):
    a, b, c = [_read(x, tl.uint32) for x in (a, b, c)]
    result = tl.zeros((), tl.uint32)
    for row in range(8):
        if int(table) >> row & 1:
            result |= (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
    return result


@triton.constexpr_function
def _prmt(types, modifiers, a, b, c):
    a, b, c = [_read(x, tl.uint32) for x in (a, b, c)]
    picked = split_register(libdevice.byte_perm(a, b, c), 4)
    # The top bit of a selector asks for the byte's sign in all its bits.
    signs = [_bits(byte.to(tl.int8) >> 7) for byte in picked]
    return _merge([tl.where(c >> 4 * i & 8, signs[i], picked[i]) for i in range(4)])


@triton.constexpr_function
def _dp4a(types, modifiers, a, b, c):
    a, b = [
        _read_lanes(x, tl.int8 if type == "s32" else tl.uint8, 4)
        for x, type in zip((a, b), types)  # noqa: B905
    ]
    return _read(c, tl.int32) + sum(a[i].to(tl.int32) * b[i].to(tl.int32) for i in range(4))


@triton.constexpr_function
def _encode_e2m1(x):
    """Counts the midpoints that |x| has passed. A tie goes to the even code, and NaN to 6."""
    code = tl.zeros((), tl.uint8)
    for below, midpoint in enumerate((0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5)):
        code += ~(tl.abs(x) < midpoint if below % 2 else tl.abs(x) <= midpoint)
    return code | ((libdevice.signbit(x) != 0) & (x == x)).to(tl.uint8) << 3


@triton.constexpr_function
def _convert_lane(x, type, modifiers):
    dtype = TYPES[type][0]
    whole = _find(modifiers, ("rni", "rzi", "rmi", "rpi"))
    mode = MODES[whole[:2] if whole else _find(modifiers, MODES, "rn")]
    if x.dtype.is_int() and dtype.is_int():
        if "sat" in modifiers:
            least = max(dtype.get_int_min_value(), x.dtype.get_int_min_value())
            x = tl.clamp(x, least, min(dtype.get_int_max_value(), x.dtype.get_int_max_value()))
        return x.to(dtype)
    if x.dtype.is_floating() and x.dtype.primitive_bitwidth < 32:
        x = x.to(tl.float32)
    x = _flush(modifiers, x)
    if "relu" in modifiers:
        x = tl.maximum(x, 0, tl.PropagateNan.ALL)
    if type == "e2m1x2":
        return _encode_e2m1(x)
    if dtype.is_int():
        return libdevice._convert_to(dtype, mode, x)
    if "satfinite" in modifiers and dtype.is_standard_floating():
        digits = 10 if type == "tf32" else dtype.fp_mantissa_width
        largest = (2 - 2.0**-digits) * 2.0**dtype.exponent_bias
        x = tl.clamp(x, -largest, largest, tl.PropagateNan.ALL)
    if type == "tf32":
        cut = _read(_bits(x) + (0x1000 if "rna" in modifiers else 0) & 0xFFFFE000, dtype)
        return tl._round_to_tf32(x) if "rn" in modifiers else tl.where(x == x, cut, x)
    if whole:
        x = libdevice._round_to_integer(mode, x).to(dtype)
    elif mode == "rz" and x.dtype.is_floating():
        x = x.to(dtype, "rtz")
    else:
        x = libdevice._convert_to(dtype, mode, x)
    return _finish([word for word in modifiers if word == "sat" or dtype == tl.float32], x)


@triton.constexpr_function
def _make_nan_canonical(x):
    """Kernels go on with the bits of a narrow float, and a NaN has all of them set but its sign."""
    width = x.dtype.primitive_bitwidth
    if x.dtype.is_int() or width > 16:
        return x
    return tl.where(x == x, _bits(x), (1 << width - 1) - 1)


@triton.constexpr_function
def _cvt(types, modifiers, *operands):
    result, source = types
    lanes = []
    # Of two operands, the first goes into the upper half.
    for x in reversed(operands):
        if source == "e2m1x2":
            lanes += [tl._decode_e2m1(_read(x, tl.uint8) >> shift & 15) for shift in (0, 4)]
        else:
            lanes += _read_lanes(x, *TYPES[source])
    assert len(lanes) == (2 if result.endswith("x2") else 1), "it has the wrong number of operands"
    lanes = [_make_nan_canonical(_convert_lane(x, result, modifiers)) for x in lanes]
    return lanes[0] | lanes[1] << 4 if result == "e2m1x2" else _merge(lanes)


MIXED = {
    "mov": (_mov, ""),
    "cvta": (_mov, "to global"),
    "selp": (_selp, ""),
    "setp": (_setp, "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan and or xor ftz"),
    "shl": (_shl, ""),
    "shr": (_shr, ""),
    "shf": (_shf, "l r wrap clamp"),
    "bfe": (_bfe, ""),
    "bfi": (_bfi, ""),
    "lop3": (_lop3, ""),
    "prmt": (_prmt, ""),
    "dp4a": (_dp4a, ""),
    "cvt": (_cvt, "rn rz rm rp rna rni rzi rmi rpi ftz sat satfinite relu"),
}

# Global memory


@triton.constexpr_function
def _locate(address, dtype, guard):
    base, offset = address
    if offset % dtype.itemsize:
        base, offset = _bits(base).to(tl.int64) + offset, 0
    pointers = base.to(tl.pointer_type(dtype)) + offset // dtype.itemsize
    return pointers if guard is None else tl.broadcast(pointers, guard)[0]


@triton.constexpr_function
def _get_ordering(modifiers):
    """The `sem` and the `scope` of an access, or nothing for a weak one."""
    sem = _find(modifiers, ("relaxed", "acquire", "release", "acq_rel"))
    scope = _find(modifiers, ("cta", "gpu", "sys"))
    return (sem or "relaxed", scope) if sem or scope or "volatile" in modifiers else ()


@triton.constexpr_function
def _ld(dtype, modifiers, guard, address):
    pointers, ordering = _locate(address, dtype, guard), _get_ordering(modifiers)
    load = tl.atomic_load if ordering else tl.load
    count = int(_find(modifiers, ("v2", "v4"), "v1")[1])
    return [load(pointers + i, guard, *ordering) for i in range(count)]


@triton.constexpr_function
def _st(dtype, modifiers, guard, address, values):
    pointers, ordering = _locate(address, dtype, guard), _get_ordering(modifiers)
    store = tl.atomic_store if ordering else tl.store
    for i, value in enumerate(values if isinstance(values, tuple) else [values]):
        store(*tl.broadcast(pointers + i, _read(value, dtype)), guard, *ordering)


@triton.constexpr_function
def _atom(dtype, modifiers, guard, address, *values):
    name = _find(modifiers, ("add", "and", "or", "xor", "min", "max", "cas"), "xchg")
    assert name != "cas" or guard is None, "a compare-and-swap cannot have a guard here"
    values = [_read(x, dtype) for x in values]
    pointers = tl.broadcast(_locate(address, dtype, guard), values[0])[0]
    mask = () if name == "cas" else (guard,)
    ordering = _get_ordering(modifiers) or ("relaxed",)
    return getattr(tl, "atomic_" + name)(pointers, *values, *mask, *ordering)


ORDERINGS = "global relaxed acquire release acq_rel cta gpu sys "
ACCESSES = {
    "ld": (_ld, ORDERINGS + "weak volatile nc ca cg cs lu cv v2 v4"),
    "st": (_st, ORDERINGS + "weak volatile wb cg cs wt v2 v4"),
    "atom": (_atom, ORDERINGS + "add and or xor min max cas exch noftz"),
    "red": (_atom, ORDERINGS + "add and or xor min max noftz"),
}
FENCES = ("fence", "membar", "bar", "barrier")
HINTS = ("prefetch", "prefetchu", "nanosleep", "griddepcontrol")

# Statements


@triton.constexpr_function
def _is_hint(words):
    return words[0] in HINTS or words[:4] == ("cp", "async", "bulk", "prefetch")


@triton.constexpr_function
def has_result(words):
    """Whether the first operand is written. Refuses an instruction that is not in this file."""
    opcode = words[0]
    if (
        _is_hint(words)
        or opcode in ("st", "red", "trap")
        or (opcode in FENCES and "red" not in words)
    ):
        return False
    is_known = opcode in LANEWISE or opcode in MIXED or opcode in ACCESSES
    assert is_known or opcode in PLAIN.split(" "), "the instruction has no expansion"
    return True


@triton.constexpr_function
def execute(words, guard, operands):
    """`words` are the opcode, the modifiers and the types. `guard` is a predicate or None."""
    opcode = words[0]
    if _is_hint(words):
        return None
    if opcode in FENCES:
        return tl.debug_barrier()
    if opcode == "trap":
        return tl.device_assert(False, "inline PTX has trapped", guard)
    types = [word for word in words[1:] if word in TYPES]
    modifiers = [
        word for word in words[1:] if word not in TYPES and word[:4] not in ("L1::", "L2::")
    ]
    entry = LANEWISE.get(opcode) or MIXED.get(opcode) or ACCESSES.get(opcode)
    function, known = entry or (_apply_plainly, "ftz approx")
    for word in modifiers:
        assert word in known.split(" "), f".{word} has no expansion"
    assert len(types) == (2 if opcode in ("cvt", "dp4a") else 1), "these types have no expansion"
    if opcode in MIXED:
        return function(types, modifiers, *operands)
    if opcode in ACCESSES:
        dtype, count = TYPES[types[0]]
        assert count == 1, "an access to pairs has no expansion"
        return function(dtype, modifiers, guard, *operands)
    return _apply_to_lanes(function, opcode, types[0], modifiers, operands)
