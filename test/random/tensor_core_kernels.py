"""Random nests of loops around dots that are large enough for asynchronous tensor cores.

These reach tensor memory, the roles, block scales and gathered rows. All values are small multiples
of a power of two, so that sums are exact in any order.
"""

import contextlib

from kernel_kind import HINTS, KernelKind
from kernel_writer import MAX_TRIPS

PITCH, SOURCE_ROWS = 512, 320


class TensorCoreKernels(KernelKind):
    """Operands are cut from matrices with rows of `PITCH`, of which `n` can be gathered."""

    kind = "tensor cores"
    is_modelled = False
    grid = "(2,)"

    def __init__(self, choices):
        super().__init__(choices)
        self.rows = choices.pick([128] * 6 + [64, 256] * 2 + [16, 32])
        self.columns = choices.pick([32, 16, 64, 128, 256][: 3 if self.rows == 256 else 5])
        self.largest_tile = self.rows * self.columns

    def choose_arguments(self):
        return [(40, 64, 64, 3), (70, 64, 64, self.choose.pick([0, 2, MAX_TRIPS]))]

    def choose_options(self, optimisations):
        options = super().choose_options(optimisations)
        return options | {"num_warps": max(options["num_warps"], 4)}

    def source(self, dtype):
        return self.array(f"x_{dtype}_matrix", dtype, SOURCE_ROWS * PITCH)

    def write_output(self):
        dtype = self.choose.pick(["float32", "bfloat16"])
        out = self.array(f"out{self.count}", dtype, 6 * self.rows * self.columns)
        with self.tiles() as tile:
            place = self.choose.pick([f"({tile} + pid)"] * 3 + [f"{self.table(tile)} % 4"])
            self.corner = self.name(f"{place} * 16")
            total = self.name(self.choose.pick([self.zeros()] * 4 + [f"{self.zeros()} + {tile}"]))
            for _ in range(self.choose.pick([1, 1, 2])):
                self.sum_over_steps(total)
            if self.choose.chance(0.15):
                self.emit(f"{total} -= tl.max({total}, {self.choose.pick([1, 0])}, keep_dims=True)")
            self.store(out, f"(pid * 3 + {tile}) * {self.rows}", f"{total}.to(tl.{dtype})")

    @contextlib.contextmanager
    def tiles(self):
        hints = self.choose.pick([None, None, "", *(f", {hint}=True" for hint in HINTS)])
        if hints is None:
            yield "0"
        else:
            tile = f"tile{self.count}"
            with self.block(f"for {tile} in tl.range(3 - pid{hints}):"):
                yield tile

    def zeros(self):
        return f"tl.zeros([{self.rows}, {self.columns}], tl.float32)"

    def vary(self, size, cut):
        """At times every other tile has less, so that the kernel must make its own tensor maps."""
        return f"{size} - {self.corner} // 16 % 2 * {cut}" if self.choose.chance(0.15) else size

    def store(self, out, top, total):
        i, j = f"tl.arange(0, {self.rows})", f"tl.arange(0, {self.columns})"
        how = self.choose.pick(["pointers", "pointers", "descriptor", "scatter"])
        if how == "pointers":
            at = f"({top} + {i})[:, None] * {self.columns} + {j}[None, :]"
            return self.emit(f"tl.store({out} + {at}, {total})")
        block = f"[{self.rows if how == 'descriptor' else 1}, {self.columns}]"
        shape = f"[{6 * self.rows}, {self.vary(self.columns, 8)}], [{self.columns}, 1], {block}"
        matrix = f"tl.make_tensor_descriptor({out}, {shape})"
        if how == "descriptor":
            return self.emit(f"{matrix}.store([{top}, 0], {total})")
        rows = f"{top} + ({i} ^ {self.table(f'{i} // 16')} % 16)"
        self.emit(f"{matrix}.scatter({total}, {rows}, 0)")

    def sum_over_steps(self, total):
        self.depth = self.choose.pick([32, 64, 128])
        self.held = self.name(self.load("float16", self.rows, self.depth, "0"))
        other = self.name(self.zeros())
        with self.loop():
            self.step = self.scope.counters[-1]
            for _ in range(self.choose.pick([1, 1, 1, 2])):
                rules = [self.accumulate] * 4 + [self.rescale, self.weigh, self.chain, self.branch]
                self.choose.pick(rules)(self.choose.pick([total, total, other]))
        self.emit(f"{total} += {other}")

    def load(self, dtype, lines, width, step):
        base = self.source(dtype)
        left = self.choose.pick([f"{step} % 2 * {width}", f"{step} * {min(width, 32)}"])
        how = self.choose.pick(["pointers", "pointers", "descriptor", "gather"])
        if how == "pointers":
            i = f"({self.corner} + tl.arange(0, {lines}))[:, None]"
            j = f"({left} + tl.arange(0, {width}))[None, :]"
            mask = self.choose.pick(["", "", "", f", {i} < 3 * n, 0.0", f", {j} < stride, 0.0"])
            return f"tl.load({base} + {i} * {PITCH} + {j}{mask})"
        height, block = (SOURCE_ROWS, lines) if how == "descriptor" else ("n", 1)
        top = self.corner
        if how == "descriptor" and self.choose.chance(0.3):
            base, height = f"{base} + pid * {128 * PITCH}", f"{self.table('pid')} + 40"
        if how == "descriptor" and self.choose.chance(0.3):
            # A page table. Now and then its columns are not aligned, and the threads copy.
            top, left = f"{self.table(step)} - 2", f"{left} + ({step} + pid) % 4 // 3"
        shape = f"[{height}, {self.vary(304, 272)}], [{self.vary(PITCH, 16)}, 1]"
        matrix = f"tl.make_tensor_descriptor({base}, {shape}, [{block}, {width}])"
        if how == "descriptor":
            return f"{matrix}.load([{top}, {left}])"
        index = f"tl.arange(0, {lines}) + {self.choose.pick(['pid', step])}"
        return f"{matrix}.gather({self.table(index)} - 2, {left})"

    def operand(self, dtype, lines, width, is_transposed):
        """`lines` rows of `width`, or their transpose. At times it is stored the other way."""
        if self.choose.chance(0.2):
            lines, width, is_transposed = width, lines, not is_transposed
        return self.load(dtype, lines, width, self.step) + ".T" * is_transposed

    def product(self, start):
        if self.choose.chance(0.35):
            return self.scaled_product(start)
        dtype = self.choose.pick(["float16"] * 4 + ["bfloat16", "float8e4nv", "float32", "int8"])
        depth = 32 if dtype == "float32" else self.depth
        lhs = self.operand(dtype, self.rows, depth, False)
        if dtype == "float16" and self.choose.chance(0.4):
            lhs = self.held
        rhs = self.operand(dtype, self.columns, depth, True)
        if dtype == "float16" and self.choose.chance(0.2):
            rhs = f"{self.operand('int8', self.columns, depth, True)}.to(tl.float16)"
        # Hopper keeps only 14 bits of a sum of 8-bit floats, so a sum is added afterwards.
        if dtype in ("int8", "float8e4nv"):
            return f"(tl.dot({lhs}, {rhs}) + {start or 0})"
        return f"tl.dot({lhs}, {rhs}, {start})"

    def scaled_product(self, start):
        formats = [self.choose.pick(["e2m1", "e2m1", "e4m3", "e5m2"]) for _ in range(2)]
        block = self.choose.pick([32, 16]) if set(formats) == {"e2m1"} else 32
        parts = []
        for is_rhs, format in enumerate(formats):
            lines = self.columns if is_rhs else self.rows
            dtype = {"e2m1": "int8", "e4m3": "float8e4nv", "e5m2": "float8e5"}[format]
            codes = self.operand(dtype, lines, self.depth // (2 if format == "e2m1" else 1), is_rhs)
            codes += ".to(tl.uint8, bitcast=True)" * (format == "e2m1")
            scales = self.scales(lines, block)
            parts += [codes, None if self.choose.chance(0.15) else scales, repr(format)]
        return f"tl.dot_scaled({', '.join(map(str, parts))}, {start})"

    def scales(self, lines, block):
        """Either computed, or loaded as they are. Those of 32 elements lie near 127."""
        width = self.depth // block
        if self.choose.chance(0.4):
            small = self.load("uint8", lines, width, self.step)
            return small + (" + 125" if block == 32 else ".to(tl.float32).to(tl.float8e4nv)")
        dtype = "uint8" if block == 32 else "float8e4nv"
        base = self.array(f"x_{dtype}_scales", dtype, SOURCE_ROWS * PITCH)
        i = f"({self.corner} + tl.arange(0, {lines}))[:, None] * {self.choose.pick([PITCH, width])}"
        return f"tl.load({base} + {i} + {self.step} * {width} + tl.arange(0, {width})[None, :])"

    def accumulate(self, total):
        self.emit(f"{total} = {self.product(total)}")

    def rescale(self, total):
        self.emit(f"{total} = {self.product(f'-{total}')}")

    def weigh(self, total):
        weights = f"tl.load({self.source('float32')} + {self.step} + tl.arange(0, {self.rows}))"
        self.emit(f"{total} += {self.product(None)} * {weights}[:, None]")

    def chain(self, total):
        """As in attention, one dot's result becomes the next one's lhs."""
        keys = self.load("float16", 32, self.depth, self.step)
        scores = self.name(f"tl.dot({self.held}, {keys}.T)")
        weights = self.name(f"({scores} == tl.max({scores}, 1)[:, None]).to(tl.float16)")
        values = self.load("float16", 32, self.columns, self.step)
        self.emit(f"{total} = tl.dot({weights}, {values}, {self.choose.pick(['', '-'])}{total})")

    def branch(self, total):
        with self.block(f"if {self.step} % 2 == pid:"):
            self.accumulate(total)


class TallKernels(TensorCoreKernels):
    """Two blocks share each program, unless it mixes its rows. On sm_100 they are a pair."""

    kind = "tall"

    def __init__(self, choices):
        super().__init__(choices)
        self.rows, self.columns = 256, choices.pick([32, 32, 64, 64, 128, 256, 16])
        self.largest_tile = self.rows * self.columns

    def choose_options(self, optimisations):
        options = super().choose_options(optimisations)
        return options | {"num_warps": min(options["num_warps"], 16), "num_ctas": 2}
