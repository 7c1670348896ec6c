"""Random indices, masks, loads and stores. All stay within their arrays, and none race."""

import contextlib
import math

from kernel_writer import FLOATS, MAX_ELEMENTS, KernelWriter

PROGRAMS = 3
INPUT_SIZE = 1 << 17
INPUT_BOUND = 3  # of the values that arrays start with
TABLE_SIZE = 64  # `table` holds this many indices, each below this
SCRATCH_SIZE = 2 * MAX_ELEMENTS  # for each program
SCRATCH_BOUND = 8

ATOMICS = dict.fromkeys(["int32", "int64", "uint32", "uint64"], "add max min and or xor".split())
ATOMICS |= {"float32": ["add", "max", "min"], "float64": ["add", "max"], "float16": ["add"]}


def along(index, axis, rank):
    """A one-dimensional tile placed on one axis of a larger rank."""
    slots = ", ".join(":" if a == axis else "None" for a in range(rank))
    return f"{index}[{slots}]" if rank > 1 else index


def spread(indices):
    return [along(index, axis, len(indices)) for axis, index in enumerate(indices)]


def combine(base, indices, strides):
    terms = zip(spread(indices), strides, strict=True)
    return " + ".join([base, *(f"{index} * {stride}" for index, stride in terms)])


class MemoryAccesses(KernelWriter):
    """Kernels have the integers `n`, `stride`, `pitch` (a multiple of 16) and `trips`."""

    def __init__(self, choices):
        super().__init__(choices)
        self.arrays = {}  # from parameter to type and length
        self.aligned = set()  # the arrays of descriptors
        self.scratch_type = choices.pick(["float32", "float32", "float16", "int8", "int64"])
        self.scratch_has_alias = choices.chance(0.4)

    def array(self, name, dtype, length):
        self.arrays[name] = dtype, length
        return name

    def input(self, dtype):
        return self.array(f"x_{dtype}", dtype, INPUT_SIZE)

    def table(self, index):
        return f"tl.load({self.array('table', 'int32', TABLE_SIZE)} + ({index}) % {TABLE_SIZE})"

    def scalar(self, is_aligned=False):
        """An index from 0 to 64."""
        counters = self.scope.counters
        options = ["0", "0", "16", "pid * 16", "tl.multiple_of(pid * 32, 32)"]
        options += [f"{counter} * 16" for counter in counters] * 3
        return self.choose.pick(options if is_aligned else [*options, "3", "pid", *counters])

    def index(self, size):
        """A tile of indices from 0 to `size` + 64."""
        index = f"{self.scalar()} + tl.arange(0, {size})"
        while self.choose.chance(0.2):
            forms = ["({}) % n", "({}) // 2", "({}) % 16", "({}) // 8 * 8", "({}) & 55"]
            forms += ["({}).to(tl.int64)", "({}).to(tl.uint16).to(tl.int32)", "({}) >> 1 ^ 5"]
            forms += [f"{size + 64} - ({{}})", "tl.minimum({}, n - 1)", "tl.maximum(({}) - 5, 0)"]
            forms += ["tl.where(({0}) < n, {0}, 0)", "tl.abs((({}) - 9) // 4)", None, None]
            form = self.choose.pick(forms)
            index = form.format(index) if form else self.table(index)
        return self.name(index)

    def mask(self, indices):
        """A condition on the indices, or ""."""
        tiles, terms = spread(indices) or ["pid"], []
        for i in tiles:
            for _ in range(self.choose.pick([0, 0, 1, 1, 1, 2])):
                s, j = self.scalar(), self.choose.pick(tiles)
                forms = [f"{i} < n"] * 6 + [f"{i} < n - {s}"] * 3 + [f"{i} + {s} <= n"]
                forms += [f"{i} >= 2", f"n >= {i}", f"~({i} > n)", f"{i} * 2 < n", f"{i} < 24"]
                forms += [f"{i} % 3 != 1", "pid != 1", f"{i} + {s} >= {j}", f"{i} - {s} > -8"]
                terms.append(self.choose.pick([*forms, f"({i} < n) | ({j} == 30)"]))
        return " & ".join(f"({term})" for term in terms)

    def strides(self, rank, pitch):
        strides = ["2", "16", pitch, "1"][4 - rank :]
        others = [strides[::-1], [f"{stride} * 2" for stride in strides]]
        return self.choose.pick([strides] * 5 + others[:1] + others)

    def load_at(self, pointers, mask, shape, dtype, bound=INPUT_BOUND):
        other = self.choose.pick(["", ", other=0", ", other=1"])
        options = f", mask={mask}{other}" if mask else ""
        return self.define(f"tl.load({pointers}{options})", shape, dtype, bound)

    def load(self, shape, dtype):
        loads = [self.load_by_pointers] * 3
        if shape:
            loads += [self.load_by_descriptor, self.load_by_block_pointer]
        if self.scope.before_loop:
            loads += [self.load_by_walking_pointers] * 3
        return self.choose.pick(loads)(shape, dtype)

    def point(self, shape, dtype):
        indices = [self.index(size) for size in shape]
        strides = self.strides(len(shape), self.choose.pick(["stride", "pitch"]))
        return combine(self.input(dtype), indices, strides), indices

    def load_by_pointers(self, shape, dtype):
        pointers, indices = self.point(shape, dtype)
        return self.load_at(pointers, self.mask(indices), shape, dtype)

    def load_by_walking_pointers(self, shape, dtype):
        with self.within(self.scope.before_loop):
            text, indices = self.point(shape, dtype)
            pointers = self.name(text)
        value = self.load_at(pointers, self.mask(indices), shape, dtype)
        steps = ["16", "16 * pitch", "1", "stride", f"{self.scope.counters[-1]} * 16"]
        self.emit(f"{pointers} += {self.choose.pick(steps)}")
        return value

    def extents(self, shape):
        return f"[{', '.join(self.choose.pick(['n', 'n', 'pitch', '40']) for _ in shape)}]"

    def load_by_descriptor(self, shape, dtype):
        self.aligned.add(self.input(dtype))
        strides = ", ".join(["pitch * 2", "16", "pitch", "1"][-len(shape) :])
        with self.within(self.scope.before_loop or self.scope):
            layout = f"{self.extents(shape)}, [{strides}], {list(shape)}"
            descriptor = self.name(f"tl.make_tensor_descriptor({self.input(dtype)}, {layout})")
        offsets = [self.scalar() for _ in shape[1:]] + [self.scalar(is_aligned=True)]
        offsets[0] += " - 16" * self.choose.chance(0.1)
        return self.define(f"{descriptor}.load([{', '.join(offsets)}])", shape, dtype, INPUT_BOUND)

    def load_by_block_pointer(self, shape, dtype):
        axes = list(range(len(shape)))
        with self.within(self.scope.before_loop or self.scope):
            strides = ", ".join(self.strides(len(shape), self.choose.pick(["stride", "pitch"])))
            offsets = ", ".join(self.scalar() for _ in shape)
            layout = f"{self.extents(shape)}, [{strides}], [{offsets}], {list(shape)}, {axes}"
            block = self.name(f"tl.make_block_ptr({self.input(dtype)}, {layout})")
        checked = [axis for axis in axes if self.choose.chance(0.7)]
        text = f"tl.load({block}, boundary_check={checked})"
        value = self.define(text, shape, dtype, INPUT_BOUND)
        if self.scope.before_loop:
            steps = [self.choose.pick([0, 16, 16, 1]) for _ in shape]
            self.emit(f"{block} = tl.advance({block}, {steps})")
        return value

    def pack(self, base, shape):
        """Pointers that all differ, and a mask."""
        indices = [self.name(f"tl.arange(0, {size})") for size in shape]
        strides, step = [0] * len(shape), 1
        for axis in reversed(self.choose.permutation(len(shape))):
            strides[axis], step = step, step * shape[axis]
        mask = self.mask(indices)
        if shape and self.choose.chance(0.1):
            indices[-1] = self.name(f"({indices[-1]} + n) % {shape[-1]}")
        return combine(base, indices, strides), mask

    @contextlib.contextmanager
    def scratch(self, shape):
        """A place in memory that this program both reads and writes, maybe by two names."""
        name = self.choose.pick(["scratch", "alias"]) if self.scratch_has_alias else "scratch"
        self.array(name, self.scratch_type, PROGRAMS * SCRATCH_SIZE)
        yield self.pack(f"{name} + pid * {SCRATCH_SIZE} + {self.scalar()}", shape)
        if self.scratch_has_alias:
            self.emit("if ON_GPU: tl.debug_barrier()")

    def load_scratch(self, shape):
        with self.scratch(shape) as (pointers, mask):
            return self.load_at(pointers, mask, shape, self.scratch_type, SCRATCH_BOUND)

    def store_scratch(self, value):
        value = self.fit(value, self.scratch_type, SCRATCH_BOUND)
        with self.scratch(value.shape) as (pointers, mask):
            self.emit(f"tl.store({pointers}, {value}, mask={mask or None})")

    def store(self, value):
        """Writes to an array of its own."""
        count = math.prod(value.shape)
        out = self.array(f"out{self.count}", value.dtype, PROGRAMS * count)
        stores = [self.store_by_pointers] * 4
        if value.dtype in ATOMICS:
            stores.append(self.store_by_atomics)
        if value.shape and value.shape[-1] >= 16:
            stores.append(self.store_by_descriptor)
        self.choose.pick(stores)(out, value, count)

    def store_by_pointers(self, out, value, count):
        pointers, mask = self.pack(f"{out} + pid * {count}", value.shape)
        self.emit(f"tl.store({pointers}, {value}, mask={mask or None})")

    def store_by_atomics(self, out, value, _):
        """All programs update the same elements, in any order."""
        value = self.fit(value, value.dtype, 500) if value.dtype in FLOATS else value
        pointers, mask = self.pack(out, value.shape)
        update = self.choose.pick(ATOMICS[value.dtype])
        self.emit(f"tl.atomic_{update}({pointers}, {value}, mask={mask or None})")

    def store_by_descriptor(self, out, value, count):
        self.aligned.add(out)
        shape = list(value.shape)
        extents = ", ".join(self.choose.pick([f"{s}", f"tl.minimum(n, {s})"]) for s in shape)
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        base = f"{out} + pid * {count}"
        descriptor = self.name(
            f"tl.make_tensor_descriptor({base}, [{extents}], {strides}, {shape})"
        )
        offsets = [self.choose.pick([0, 0, 0, 16]) for _ in shape]
        self.emit(f"{descriptor}.store({offsets}, {value})")
