"""Random kernels whose many programs each own a small block of one matrix, as on a GPU.

These reach what the CPU does across programs and within vectors: joined programs, thin dots,
kept operands, wrapped and flat indices, pairs, and updates. All values are small whole numbers.
"""

from contextlib import contextmanager

from kernel_kind import KernelKind
from memory_accesses import MAX_PITCH

ORDERS = [
    ("{rows}, {columns}", "pid", "tl.program_id(1)"),
    ("{columns}, {rows}", "tl.program_id(1)", "pid"),
    ("{rows}, 1, {columns}", "pid", "tl.program_id(2)"),
    ("{rows} * {columns},", "pid // {columns}", "pid % {columns}"),
    ("{rows} * {columns},", "pid // (2 * {columns}) * 2 + pid % 2", "pid % (2 * {columns}) // 2"),
    ("{rows}, {columns}", "{rows} - 1 - pid", "tl.program_id(1) ^ pid % 2"),
]
INDICES = ["{} // n", "{} % n", "{} // n % stride", "{0} // stride * 7 + {0} % stride", "{} // 8"]
INDICES += ["{} // 2", "{} * 2 + 1", "{} * 3", "{} ^ 1", "{} ^ 21", "({} + n) & 63", "{} >> 2"]
INDICES += ["900 - {}", "({} - 40) // n + 40", "({} - 40) % stride + 140", "{} % 48", "{} // 48"]
INDICES += ["{} // (n - 3) + 400", "({} + 3) // 4", "{} % 4 * 5"]


class BlockedKernels(KernelKind):
    """The matrix has `n` rows and `stride` columns."""

    kind = "blocked"
    is_modelled = False

    heights, row_counts, column_counts = [16, 16, 32, 64, 4], [2, 4, 6], [2, 4]
    lengths = [(3, 70), (1, 1), (2, 37), (18, 13), (48, 16), (4, 65), (7, 23)]

    def __init__(self, choices):
        super().__init__(choices)
        self.shape = choices.pick(self.heights), choices.pick([32, 32, 64, 16])
        self.counts = {
            "rows": choices.pick(self.row_counts),
            "columns": choices.pick(self.column_counts),
        }
        grid, *self.blocks = (text.format(**self.counts) for text in choices.pick(ORDERS))
        self.grid = f"({grid})"

    def choose_arguments(self):
        rows = self.choose.pick(self.lengths)
        columns = self.choose.pick([(128, 48), (131, 37), (100, 7)])
        return [
            (*sizes, MAX_PITCH, steps) for *sizes, steps in zip(rows, columns, (3, 2), strict=True)
        ]

    def write_output(self):
        wide = ".to(tl.int64)" * self.choose.chance(0.2)
        self.m, self.n = (
            self.name(f"({block}){wide} * {size} + tl.arange(0, {size})")
            for block, size in zip(self.blocks, self.shape, strict=True)
        )
        self.is_real = f"({self.m} < n)[:, None]"
        if self.choose.chance(0.15):
            self.is_real += f" & ({self.table(self.m)} < 20)[:, None]"
        self.inside = self.name(f"{self.is_real} & ({self.n} < stride)[None, :]")
        value = self.compute()
        stores = [self.store_block] * 3 + [self.update_block, self.store_pairs]
        self.choose.pick(stores)(self.name(f"({value}).to(tl.float32)"))

    def compute(self):
        rules = [self.product] * 4 + [self.lookup] * 3 + [self.sum_tiles, self.pairs, self.order]
        rules += [self.vector_product] * 2
        rules += [self.across_memory, self.reduce_columns] * 2
        return self.choose.pick(rules)()

    def wrap(self, index, size):
        """The index and a mask for it, of which one keeps it below the size."""
        if self.choose.chance(0.5):
            return self.name(f"{index} % {size}"), self.name(f"{index} >= 0")
        return index, self.name(f"{index} < {size}")

    @contextmanager
    def along_depth(self, depth):
        """The body of a loop in which `first` counts along K. Gives the end of K."""
        end = self.name(f"iterations * {depth} - 5")
        with self.block(f"for first in range(0, {end}, {depth}):"):
            yield end

    def product(self):
        dtype = self.choose.pick(["float32", "bfloat16", "int8", "float16", "float64"])
        weights = self.choose.pick([dtype, dtype, "int8", "packed"])
        result = {"int8": "int32", "float64": "float64"}.get(dtype, "float32")
        depth, (m, has_row), (n, has_column) = (
            self.choose.pick([32, 64, 16]),
            self.wrap(self.m, "n"),
            self.wrap(self.n, "stride"),
        )
        has_row = self.choose.pick([f"{has_row}[:, None]", self.is_real])
        total = self.name(f"tl.zeros({list(self.shape)}, tl.{result})")
        is_transposed = self.choose.chance(0.6)
        with self.along_depth(depth) as end:
            k = self.name(f"first + tl.arange(0, {depth})")
            rows = f"{m}[:, None] * 200 + {k}[None, :]"
            pixels = f"({m} // 12 * 30 + {m} % 12 * {self.choose.pick([1, 2])})[:, None]"
            pixels += f" + {k}[None, :] * stride"
            taps = f"{m}[:, None] * 200 + ({k} // 16 * 40 + {k} % 16)[None, :]"
            places = self.choose.pick([rows, rows, rows, pixels, taps])
            at = f"{self.input(dtype)} + ({places})"
            if places == taps:
                has_row += f" & (({m}[:, None] + {k}[None, :] // 16) % 5 > 0)"
            left = self.name(f"tl.load({at}, {has_row} & ({k} < {end})[None, :], 0)")
            right = self.weights(weights, k, n, has_column, end, is_transposed)
            self.emit(f"{total} += tl.dot({left}, {right}.to(tl.{dtype}), out_dtype=tl.{result})")
        return total

    def weights(self, dtype, k, n, has_column, end, is_transposed):
        """A tile of [k, n]. Packed ones may have a zero point and a scale for groups of steps."""
        fields = self.choose.pick([4, 8, 2]) if dtype == "packed" else 1
        strides = (1, 200) if is_transposed else (self.choose.pick(["pitch", "stride"]), 1)
        rows, columns = f"{k}[:, None]", f"{n}[None, :]"
        if fields > 1 and self.choose.chance(0.25):
            field, columns = f"({columns} % {fields})", f"({columns} // {fields})"
        else:
            field, rows = f"({k} % {fields})[:, None]", f"({k} // {fields})[:, None]"
        mask = f"({k} < {end})[:, None] & {has_column}[None, :]"
        source = self.input(self.choose.pick(["int32", "int8"]) if fields > 1 else dtype)
        tile = f"tl.load({source} + ({rows} * {strides[0]} + {columns} * {strides[1]}), {mask}, 0)"
        if fields == 1:
            return tile
        group = self.choose.pick([None, "first // 64", f"({k} // 16)[:, None]"])

        def load_for_group(dtype):
            at = f"{self.input(dtype)} + {group} * pitch + {n}[None, :]"
            return f"tl.load({at}, {has_column}[None, :], 0)"

        zero = f"({load_for_group('int32')} & 7)" if group and self.choose.chance(0.5) else 2
        tile = f"((({tile} >> {field}) & {self.choose.pick([3, 15])}) - {zero})"
        if group is None:
            return tile
        scaled = self.choose.pick(["float32", "bfloat16", "float16"])
        return f"({tile}.to(tl.{scaled}) * {load_for_group(self.choose.pick([scaled, 'int8']))})"

    def vector_product(self):
        """A vector times a matrix, written with `tl.sum`, the same for all rows of the block."""
        dtype = self.choose.pick(["float32", "bfloat16", "int8", "float64", "packed"])
        result = {"int8": "int32", "float64": "float64"}.get(dtype, "float32")
        depth, (n, has_column) = self.choose.pick([32, 64]), self.wrap(self.n, "stride")
        sums_last, axis = self.choose.chance(0.4), self.choose.pick([0, 1])
        shape = [depth, self.shape[1]][:: 1 - 2 * axis] if sums_last else [self.shape[1]]
        total = self.name(f"tl.zeros({shape}, tl.{result})")
        with self.along_depth(depth) as end:
            k = self.name(f"first + tl.arange(0, {depth})")
            source = self.input("float32" if dtype == "packed" else dtype)
            vector = self.name(f"tl.load({source} + {k}, {k} < {end}, 0).to(tl.{result})")
            matrix = self.weights(dtype, k, n, has_column, end, self.choose.chance(0.5))
            spread = f"{vector}[None, :]" if axis else f"{vector}[:, None]"
            products = f"{spread} * {matrix}{'.T' * axis}.to(tl.{result})"
            term = products if sums_last else f"tl.sum({products}, {axis})"
            self.emit(f"{total} += {term}{self.choose.pick(['', '', ' * (first % 3 - 1)'])}")
        sums = f"tl.sum({total}, {axis})" if sums_last else total
        return f"{sums}[None, :] + {self.m}[:, None] % 2"

    def lookup(self):
        dtype = self.choose.pick(["float32", "int8", "float16", "int64"])
        index = self.name(self.choose.pick(INDICES).format(self.n))
        at = f"{self.input(dtype)} + {self.m}[:, None] * pitch + {index}[None, :]"
        return f"tl.load({at}, {self.choose.pick([self.inside, None])}) + {index}[None, :] % 5"

    def read(self, row=0):
        m = self.choose.pick([self.m, self.m, self.table(self.m)])
        at = f"({m} + {row})[:, None] * pitch + {self.n}[None, :]"
        return f"tl.load({self.input('float32')} + ({at}), {self.inside}, 0)"

    def sum_tiles(self):
        total = self.name(
            self.choose.pick([f"tl.zeros({list(self.shape)}, tl.float32)", self.read()])
        )
        with self.block("for step in range(iterations):"):
            self.emit(f"{total} += {self.read('step')}")
        return self.choose.pick([total, f"{self.read()} - tl.sum({total}, 0)[None, :]"])

    def read_across(self, step):
        """A tile whose first axis lies along memory, wholly or in runs."""
        forms = ["{0}", "{0}", "{0} % {1} + {0} // {1} * 70", "{0} // {1} * 3 + ({0} + 2) % {1}"]
        m = self.choose.pick(forms).format(self.m, self.choose.pick(["stride", "7", "16"]))
        at = f"({m})[:, None] + ({self.n} + {step})[None, :] * {self.choose.pick(['pitch', '90'])}"
        return self.name(f"tl.load({self.input('float32')} + ({at}), {self.inside}, 0)")

    def across_memory(self):
        starts = [f"tl.zeros({list(self.shape)}, tl.float32)"] * 2 + [None, self.read()]
        total = self.name(self.choose.pick(starts) or self.read_across(1))
        forms = ["{0} + {1}", "tl.where({2}, tl.maximum({0}, {1}), {0})", "{0} + tl.cumsum({1}, 1)"]
        forms += ["{0} + {1} * tl.max({1}, 0)[None, :]", "{1} - tl.cumsum({0} % 3, 0, True)"]
        forms += ["{0} + {1} - ({1} * 2).T"] * (self.shape[0] == self.shape[1])
        with self.block("for step in range(iterations):"):
            term = self.choose.pick(forms).format(total, self.read_across("step"), self.inside)
            self.emit(f"{total} = {term}")
        ends = ["tl.sum({}, 1)[:, None]", "tl.max({}, 0)[None, :]", "tl.argmax({}, 1)[:, None]"]
        return f"{self.read()} + {self.choose.pick([*ends, '{}']).format(total)}"

    def reduce_columns(self):
        """An accumulator that is only reduced after its loop, or the reduction of one tile."""
        steps = {"sum": "{} + {}", "max": "tl.maximum({}, {})", "min": "tl.minimum({}, {})"}
        reduce, axis = self.choose.pick(list(steps)), self.choose.pick([0, 1])
        total = self.name(f"tl.full({list(self.shape)}, {self.choose.pick([0, 0, 1])}, tl.float32)")
        with self.block("for step in range(iterations):"):
            term = self.read_across("step") if axis else self.name(self.read("step"))
            if self.choose.chance(0.3):
                term = self.name(f"{term} * ({self.m} % 3)[:, None] + 1")
            update = steps[reduce].format(total, term)
            guarded = f"tl.where({self.inside}, {update}, {total})"
            self.emit(f"{total} = {self.choose.pick([update, guarded])}")
        return f"{self.read()} + tl.{reduce}({total}, {axis}, keep_dims=True)"

    def pairs(self):
        rows, columns = self.shape
        if self.choose.chance(0.5):
            at = f"{self.m}[:, None, None] * 300 + 2 * {self.n}[None, :, None] + tl.arange(0, 2)"
            mask = self.choose.pick([f"({self.n} < stride)[None, :, None]", None])
            halves = self.name(f"tl.split(tl.load({self.input('float32')} + ({at}), {mask}))")
            return f"{halves}[0] - 2 * {halves}[1]"
        halves = self.name(f"tl.split({self.read()}.reshape({rows}, {columns // 2}, 2))")
        other = self.choose.pick([f"{halves}[0] + {halves}[1]", f"{halves}[1]"])
        return f"tl.interleave({halves}[1], {other})"

    def order(self):
        x, width = self.name(self.read()), self.shape[1]
        largest = f"tl.topk({x}, {self.choose.pick([4, 1, 8, 16])})"
        counts = f"tl.histogram({x}.to(tl.int32).reshape({x}.numel), {width})[None, :]"
        hits = f"tl.arange(0, {width})[:, None] == {x}.to(tl.int32).reshape(1, {x}.numel)"
        counts = self.choose.pick([counts, f"tl.sum(tl.where({hits}, 1, 0), 1)[None, :]"])
        forms = [f"tl.sort({x})", f"tl.flip({x}, 1)", f"tl.flip({x}, 0)", f"{x} + {counts}"]
        return self.choose.pick([*forms, f"{x} + tl.sum({largest}, 1)[:, None]"])

    def matrix(self, dtype, pitch):
        return self.array(f"out{self.count}", dtype, self.counts["rows"] * self.shape[0] * pitch)

    def store_block(self, value):
        at = f"{self.m}[:, None] * pitch + {self.n}[None, :]"
        self.emit(f"tl.store({self.matrix('float32', MAX_PITCH)} + ({at}), {value}, {self.inside})")

    def update_block(self, value):
        dtype, kind = self.choose.pick(
            [("float32", "add"), ("float64", "add"), ("int32", "max"), ("int64", "xor")]
            + [("float32", "max"), ("float64", "min")]
        )
        rows = self.choose.pick([self.m, f"({self.m} % 3)", f"({self.table(self.m)} % 4)"])
        columns = self.choose.pick([self.n, self.n, f"({self.n} // 3)"])
        at = f"{self.matrix(dtype, MAX_PITCH)} + {rows}[:, None] * pitch + {columns}[None, :]"
        self.emit(f"tl.atomic_{kind}({at}, {value}.to(tl.{dtype}), {self.inside})")

    def store_pairs(self, value):
        out = self.matrix(self.choose.pick(["float32", "float64", "int16"]), 2 * MAX_PITCH)
        at = self.name(f"{out} + {self.m}[:, None] * (2 * pitch) + 2 * {self.n}[None, :]")
        if self.choose.chance(0.3):
            pairs = f"{at}[:, :, None] + tl.arange(0, 2), tl.join({value}, -{value})"
            return self.emit(f"tl.store({pairs}, {self.inside}[:, :, None])")
        for half in self.choose.permutation(2):
            self.emit(f"tl.store({at} + {half}, {value} + {half}, {self.inside})")


class DecodingKernels(BlockedKernels):
    """Products with one block of few rows, and so long a K that threads share it out."""

    kind = "decoding"
    heights, row_counts, column_counts = [16], [1], [4, 7]
    lengths = [(1, 4), (3, 2), (4, 1), (2, 7), (13, 3)]

    @contextmanager
    def along_depth(self, depth):
        """It goes through the same few tiles again and again, since the arrays are small."""
        length = self.name("iterations * 1500 - 5")
        with self.block(f"for done in range(0, {length}, {depth}):"):
            self.emit("first = done % 192")
            yield self.name(f"{length} - done + first")

    def compute(self):
        return self.choose.pick([self.product, self.product, self.vector_product])()

    def choose_options(self, optimisations):
        needed = "views", "narrow-strides", "join-programs", "thin-dots", "skip-padding", "teams"
        return super().choose_options([name for name in optimisations if name not in needed])


class ClusteredKernels(BlockedKernels):
    """Products whose neighbours share tiles, or which are tall enough to be split."""

    kind = "clustered"
    heights, row_counts = [256, 256, 64], [2]
    lengths = [(300, 470), (256, 512), (3, 200), (144, 400)]

    def wrap(self, index, size):
        """TMA cannot follow an index that wraps."""
        if self.choose.chance(0.2):
            return super().wrap(index, size)
        return index, self.name(f"{index} < {size}")

    def compute(self):
        other = self.choose.pick([lambda: "0"] * 3 + [self.lookup, self.sum_tiles, self.order])
        return f"{self.product()} + {self.name(other())}"

    def choose_options(self, optimisations):
        options = super().choose_options(optimisations)
        return options | {
            "num_warps": self.choose.pick([4, 8, 8, 16]),
            "num_ctas": self.choose.pick([2, 2, 4, 8]),
        }
