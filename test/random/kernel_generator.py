"""Writes random well-typed kernels whose results are exact, so that all devices must agree.

Every value is a whole number, and the generator tracks a bound on its size. A value that could
outgrow what its type holds exactly is folded back first, so neither the order of a sum, nor a
fused multiply-add, nor tf32 can change a result.
"""

import contextlib
import dataclasses
import math
import random

EXACT_UP_TO = {
    "int8": 127,
    "int16": 2**15 - 1,
    "int32": 2**24,
    "int64": 2**24,
    "bfloat16": 256,
    "float16": 2048,
    "float32": 2**24,
    "float64": 2**24,
}
TYPES = list(EXACT_UP_TO)
INPUT_BOUND = 3  # of the values in the input arrays
INPUT_SIZE = 1 << 19
TABLE_SIZE = 64  # `table` holds this many indices, each below this
MAX_TRIPS = 5
MAX_ELEMENTS = 4096
PROGRAMS = 3
OUTPUTS = 2


@dataclasses.dataclass(frozen=True)
class Value:
    name: str
    shape: tuple
    dtype: str
    bound: int


def along(index, axis, rank):
    """A one-dimensional tile placed on one axis of a larger rank."""
    slots = ", ".join(":" if a == axis else "None" for a in range(rank))
    return f"({index})[{slots}]" if rank > 1 else f"({index})"


class KernelGenerator:
    """`source` defines `kernel(out0, out1, x_<type>..., table, n, stride, trips)`."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.sides = [self.random.choice([1, 2, 4, 8, 16, 16, 32, 32, 64, 128]) for _ in range(3)]
        self.lines, self.indent, self.count = [], 1, 0
        self.visible, self.counters = [], []
        self.output_types = [self.random.choice(TYPES) for _ in range(OUTPUTS)]
        self.emit("pid = tl.program_id(0)")
        for position, dtype in enumerate(self.output_types):
            self.store(f"out{position}", dtype)
        parameters = [f"out{i}" for i in range(OUTPUTS)] + [f"x_{dtype}" for dtype in TYPES]
        header = f"def kernel({', '.join(parameters)}, table, n, stride, trips):"
        imports = ["import ridge", "import ridge.language as tl", "", "", "@ridge.jit"]
        self.source = "\n".join([*imports, header, *self.lines, ""])

    def emit(self, line):
        self.lines.append("    " * self.indent + line)

    def name(self, text):
        self.count += 1
        self.emit(f"v{self.count} = {text}")
        return f"v{self.count}"

    def define(self, text, shape, dtype, bound):
        self.visible.append(Value(self.name(text), tuple(shape), dtype, bound))
        return self.visible[-1]

    @contextlib.contextmanager
    def block(self, header, counter=None):
        self.emit(header)
        outer = list(self.visible), list(self.counters)
        self.counters += [counter] if counter else []
        self.indent += 1
        yield
        self.indent -= 1
        self.visible, self.counters = outer

    def side(self, others):
        return min(self.random.choice(self.sides), MAX_ELEMENTS // math.prod(others))

    def scalar(self):
        """An index from 0 to 64."""
        choices = ["0", "0", "16", "3", "pid", "pid * 16"]
        return self.random.choice(choices + [f"{c} * {k}" for c in self.counters for k in (1, 16)])

    def index(self, size):
        """A tile of indices from 0 to `size` + 64."""
        counting = f"{self.scalar()} + tl.arange(0, {size})"
        irregular = [
            f"({counting}) % n",
            f"({counting}) // 2",
            f"{size + 64} - ({counting})",
            f"tl.load(table + ({counting}) % {TABLE_SIZE})",
        ]
        return self.name(self.random.choice([counting] * 8 + irregular))

    def mask(self, indices):
        terms = []
        for axis, index in enumerate(indices):
            tile = along(index, axis, len(indices))
            common = [f"{tile} < n", f"{tile} < n - {self.scalar()}"]
            rare = [f"{tile} >= 2", f"n >= {tile}", f"{tile} % 3 != 1", "pid != 1"]
            terms += self.random.sample(common * 3 + rare, self.random.choice([0, 1, 1, 2]))
        return " & ".join(f"({term})" for term in terms)

    def address(self, shape):
        indices = [self.index(size) for size in shape]
        strides = self.random.choice([["1", "stride", "16"]] * 3 + [["stride", "1", "2"]])
        rank = len(shape)
        terms = [f"{along(i, a, rank)} * {strides[rank - 1 - a]}" for a, i in enumerate(indices)]
        return " + ".join(terms), self.mask(indices)

    def load_through(self, pointers, mask, shape, dtype):
        other = self.random.choice(["", ", other=0", ", other=-2"])
        options = f", mask={mask}{other}" if mask else ""
        return self.define(f"tl.load({pointers}{options})", shape, dtype, INPUT_BOUND)

    def store(self, output, dtype):
        shape = []
        for _ in range(self.random.choice([1, 2, 2, 2, 3])):
            shape.append(self.side(shape))
        value = self.value(shape, dtype, self.random.randint(1, 4))
        indices = [self.name(f"tl.arange(0, {size})") for size in shape]
        offsets, step = [f"pid * {MAX_ELEMENTS}"], 1
        for axis in self.random.sample(range(len(shape)), len(shape)):
            offsets.append(f"{along(indices[axis], axis, len(shape))} * {step}")
            step *= shape[axis]
        is_atomic = dtype in ("int32", "int64", "float32") and self.random.random() < 0.3
        call = "tl.atomic_add" if is_atomic else "tl.store"
        mask = self.mask(indices) or "None"
        self.emit(f"{call}({output} + {' + '.join(offsets)}, {value.name}, mask={mask})")

    def value(self, shape, dtype, depth, limit=2**20):
        """A value of this shape and type, no larger than `limit`."""
        shape, limit = tuple(shape), min(limit, EXACT_UP_TO[dtype])
        known = [value for value in self.visible if value.shape == shape]
        if known and self.random.random() < 0.25:
            value = self.random.choice(known)
        else:
            rules = self.rules(shape) if depth > 0 else [self.load] * 5 + [self.counting]
            kind = self.random.choice([dtype] * 2 + ["float32", self.random.choice(TYPES)])
            value = self.random.choice(rules)(shape, kind, depth - 1)
        if value.bound > limit:
            value = self.define(f"{value.name}.to(tl.int32) % 4", shape, "int32", 3)
        if value.dtype != dtype:
            value = self.define(f"{value.name}.to(tl.{dtype})", shape, dtype, value.bound)
        return value

    def rules(self, shape):
        rules = [self.arithmetic] * 3 + [self.select, self.scan, self.reshape, self.pick]
        rules += [self.loop] * 2 + [self.branch, self.scale_by_total]
        if len(shape) > 1:
            rules += [self.broadcast] * 2 + [self.permute] + [self.dot] * 4
        if len(shape) < 3 and math.prod(shape) < MAX_ELEMENTS:
            rules += [self.reduce] * 3 + [self.split]
        if len(shape) > 1 and shape[-1] == 2:
            rules += [self.join] * 3
        return rules

    # Each rule below gives a value of the shape. The type is only a wish.

    def load(self, shape, dtype, _):
        offsets, mask = self.address(shape)
        return self.load_through(f"x_{dtype} + {offsets}", mask, shape, dtype)

    def counting(self, shape, _, __):
        terms = [along(self.index(size), axis, len(shape)) for axis, size in enumerate(shape)]
        return self.define(" - ".join(terms), shape, "int32", sum(shape) + 64 * len(shape))

    def arithmetic(self, shape, dtype, depth):
        limit = math.isqrt(EXACT_UP_TO[dtype] // 2)
        a, b = (self.value(shape, dtype, depth, limit) for _ in range(2))
        text = self.random.choice(
            [
                "{} + {}",
                "{} - {}",
                "{} * {} + 1",
                "tl.maximum({}, {})",
                "tl.minimum(-{}, tl.abs({}))",
            ]
        )
        bound = a.bound * b.bound + 1 if "*" in text else a.bound + b.bound
        return self.define(f"({text.format(a.name, b.name)}).to(tl.{dtype})", shape, dtype, bound)

    def select(self, shape, dtype, depth):
        a, b = self.value(shape, dtype, depth), self.value(shape, dtype, 0)
        condition = self.mask([self.index(size) for size in shape]) or f"{b.name} > 0"
        text = f"tl.where({condition}, {a.name}, {b.name})"
        return self.define(text, shape, dtype, max(a.bound, b.bound))

    def broadcast(self, shape, dtype, depth):
        axis = self.random.randrange(len(shape))
        small = self.value(shape[:axis] + shape[axis + 1 :], dtype, depth, 40)
        whole = self.value(shape, dtype, depth, 40)
        text = f"{whole.name} - tl.expand_dims({small.name}, {axis})"
        return self.define(text, shape, dtype, whole.bound + small.bound)

    def reduce(self, shape, dtype, depth):
        axis, size = self.random.randint(0, len(shape)), self.side(shape)
        function = self.random.choice(["sum", "sum", "max", "min", "argmax"])
        if function == "sum" and EXACT_UP_TO[dtype] < 2**20:
            dtype = "float32"
        source = self.value((*shape[:axis], size, *shape[axis:]), dtype, depth, 2**13)
        text = f"tl.{function}({source.name}, axis={axis})"
        if function == "argmax":
            return self.define(text, shape, "int32", size)
        bound = source.bound * (size if function == "sum" else 1)
        return self.define(f"{text}.to(tl.{dtype})", shape, dtype, bound)

    def scale_by_total(self, shape, _, depth):
        source = self.value(shape, "float32", depth, 1000)
        total = self.name(f"tl.sum({source.name})")
        bound = source.bound * (math.prod(shape) + 1)
        return self.define(f"{source.name} - {total}", shape, "float32", bound)

    def scan(self, shape, _, depth):
        dtype, axis = self.random.choice(["int32", "float32"]), self.random.randrange(len(shape))
        source = self.value(shape, dtype, depth, 1000)
        text = f"tl.cumsum({source.name}, axis={axis}, reverse={self.random.random() < 0.3})"
        return self.define(text, shape, dtype, source.bound * shape[axis])

    def permute(self, shape, dtype, depth):
        order = self.random.sample(range(len(shape)), len(shape))
        source = self.value([shape[order.index(a)] for a in range(len(shape))], dtype, depth)
        return self.define(f"tl.permute({source.name}, {order})", shape, dtype, source.bound)

    def reshape(self, shape, dtype, depth):
        count = math.prod(shape)
        side = min(self.random.choice(self.sides), count)
        source = self.value(self.random.choice([(count,), (count // side, side)]), dtype, depth)
        return self.define(f"tl.reshape({source.name}, {list(shape)})", shape, dtype, source.bound)

    def pick(self, shape, dtype, depth):
        axis = self.random.randrange(len(shape))
        source, indices = self.value(shape, dtype, depth), self.value(shape, "int32", 0)
        text = f"tl.gather({source.name}, {indices.name} & {shape[axis] - 1}, {axis})"
        return self.define(text, shape, dtype, source.bound)

    def join(self, shape, dtype, depth):
        a, b = (self.value(shape[:-1], dtype, depth) for _ in range(2))
        return self.define(f"tl.join({a.name}, {b.name})", shape, dtype, max(a.bound, b.bound))

    def split(self, shape, dtype, depth):
        pairs = self.value((*shape, 2), dtype, depth)
        text = f"tl.split({pairs.name})[{self.random.randrange(2)}]"
        return self.define(text, shape, dtype, pairs.bound)

    def dot(self, shape, _, depth, into=None):
        dtype = self.random.choice(["float16", "float16", "bfloat16", "float32", "float32", "int8"])
        dtype = "float16" if into and dtype == "int8" else dtype
        *batch, m, n = shape
        k = min(self.random.choice([16, 32, 64]), self.room(batch, max(m, n)))
        a, b = (self.value((*batch, *sides), dtype, depth, 15) for sides in ((m, k), (k, n)))
        options = self.random.choice(["", "", ', input_precision="ieee"'])
        text = f"tl.dot({a.name}, {b.name}{f', {into}' if into else ''}{options})"
        result = "int32" if dtype == "int8" else "float32"
        return self.define(text, shape, result, a.bound * b.bound * k)

    @staticmethod
    def room(batch, side):
        return MAX_ELEMENTS // (math.prod(batch) * side)

    def loop(self, shape, _, depth):
        first = self.value(shape, "float32", 0)
        total = self.name(first.name)
        offsets, mask = self.address(shape)
        pointers = self.name(f"x_float32 + {offsets}")
        counter, is_while = self.name("0"), self.random.random() < 0.2
        count = self.random.choice(["trips", "trips", "trips - pid", "2"])
        header = f"while {counter} < {count}:" if is_while else f"for {counter}_ in range({count}):"
        with self.block(header, counter if is_while else f"{counter}_"):
            kind = self.random.random()
            if kind < 0.5 and len(shape) > 1:
                term = self.dot(shape, "float32", self.random.choice([0, depth]), into=total)
                self.emit(f"{total} = {term.name}")
            else:
                walked = self.load_through(pointers, mask, shape, "float32")
                term = self.value(shape, "float32", depth, 2**14) if kind < 0.8 else walked
                self.emit(f"{total} += {term.name} + {walked.name}")
                self.emit(f"{pointers} += {self.random.choice(['16', '1', 'stride'])}")
            if is_while:
                self.emit(f"{counter} += 1")
        bound = first.bound + MAX_TRIPS * (term.bound + INPUT_BOUND)
        return self.define(total, shape, "float32", bound)

    def branch(self, shape, dtype, depth):
        usual = self.value(shape, dtype, depth)
        result = self.name(usual.name)
        with self.block(f"if {self.random.choice(['pid == 1', 'pid < trips', 'n > 20'])}:"):
            special = self.value(shape, dtype, depth)
            self.emit(f"{result} = {special.name}")
        return self.define(result, shape, dtype, max(usual.bound, special.bound))
