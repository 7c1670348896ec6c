"""Random kernels whose many programs each reduce or move a short row, or a few.

These reach the CPU's loop over programs, merged and unrolled reductions, rows that end early,
owners of updates, scatters, programs without tiles, and programs that are joined along what they
reduce. All values are small whole numbers.
"""

from kernel_kind import KernelKind

GRIDS = [("300,", "pid", 300), ("7,", "pid", 7), ("1, 20", "tl.program_id(1)", 20)]
GRIDS += [("3, 2, 5", "pid + 3 * tl.program_id(1) + 6 * tl.program_id(2)", 30)]
GRIDS += [("4, 9", "pid * 9 + tl.program_id(1)", 36)]
STEPS = {"sum": "{} + {}", "max": "tl.maximum({}, {})", "min": "tl.minimum({}, {})"}


class RowKernels(KernelKind):
    """Rows have `n` elements and lie `stride` apart, and `iterations` is small."""

    kind = "rows"
    is_modelled = False

    def __init__(self, choices):
        super().__init__(choices)
        grid, self.number, self.programs = choices.pick(GRIDS)
        self.grid = f"({grid})"

    def choose_arguments(self):
        lengths = self.choose.pick([(37, 1100), (64, 2048), (3, 200), (131, 0), (500, 65)])
        return list(zip(lengths, (37, 13), (144, 16), (3, 9), strict=True))

    def write_output(self):
        self.row = self.name(f"({self.number}){'.to(tl.int64)' * self.choose.chance(0.3)}")
        self.dtype = self.choose.pick(["float32", "float32", "int32", "float64", "int64"])
        rules = [self.reduce_in_steps] * 4 + [self.reduce_padded] * 2 + [self.sum_rows] * 2
        rules += [self.sum_tile_of_rows, self.reduce_middle_axis] + [self.update_rows] * 3
        rules += [self.sum_list_of_rows, self.scatter, self.use_scalars] * 2
        self.choose.pick([*rules, self.reduce_across_programs, self.scan, self.scan])()

    def source(self):
        return self.input(self.choose.pick([self.dtype, self.dtype, "float16", "int8"]))

    def length(self):
        return self.name(self.choose.pick(["n", "n", f"{self.table(self.row)} * 3 - 5", "100"]))

    def term(self, place, index, mask):
        """Something of the elements at `place`, which need not be neutral where `mask` is off."""
        other = self.choose.pick([0, 0, 1, -2])
        x = self.name(f"tl.load({self.source()} + {place}, {mask}, {other}).to(tl.{self.dtype})")
        lookup = f"tl.load({self.input(self.dtype)} + ({x}.to(tl.int32) + 3) * 70, {mask}, 0)"
        forms = [x, x, f"{x} * {x}", f"{x} + 1", f"tl.where({mask}, {x} - 2, 0)", f"{x} * {lookup}"]
        indices = (
            f"tl.load({self.input(self.choose.pick(['int32', 'int64']))} + {place}, {mask}, 0)"
        )
        forms += [f"tl.load({self.input(self.dtype)} + 3 + {indices}, {mask}, 0)"]
        forms += [f"{x} + {index} % 3", f"tl.where({index} < 70, {x} + 1, 0)"]
        forms += [f"tl.where({index} + 2147483600 < 2147483620, {x} + 1, 0)"]
        low, high = (self.choose.pick(["<", "<=", ">", ">="]) for _ in range(2))
        forms += [f"{x} + {index} * ({index} {low} 9) + 9 * (9 {high} {index})"]
        return self.name(f"({self.choose.pick(forms)}).to(tl.{self.dtype})")

    def store(self, value, columns="0", width=1, mask=None):
        out = self.array(f"out{self.count}", self.dtype, self.programs * width)
        self.emit(f"tl.store({out} + {self.row} * {width} + {columns}, {value}, {mask})")

    def reduce_in_steps(self):
        rows, width = self.choose.pick([1, 1, 4, 16]), self.choose.pick([32, 8, 64, 4, 256])
        n, sums_last = self.length(), self.choose.chance(0.6)
        own = self.name(f"{self.row} + tl.arange(0, {rows})[:, None] * 5")
        columns = self.name(f"tl.arange(0, {width})[None, :]")
        reduces = [self.choose.pick(list(STEPS)) for _ in range(self.choose.pick([1, 1, 2]))]
        shape, start = [rows, width][: 1 + sums_last], self.choose.pick([0, 0, 0, 1])
        totals = [self.name(f"tl.full({shape}, {start}, tl.{self.dtype})") for _ in reduces]
        step = self.choose.pick([width] * 6 + [2 * width, width // 2])
        loops = [(f"0, {n}, {step}", "k"), (f"(({n}) + {step - 1}) // {step}", f"k * {step}")]
        loops += [(f"pid % 7, {n}, {step}", "k"), (f"0, {n} - 40, {step}", "k")]
        bounds, first = self.choose.pick(loops)
        counter = f"k{self.count}"
        with self.block(f"for {counter} in range({bounds}):"):
            first = first.replace("k", counter)
            index = self.name(f"{first} + {columns}")
            mask = self.choose.pick([f"{index} < {n}"] * 3 + [f"{columns} < {n} - {first}"])
            mask = self.name(self.choose.pick([mask, f"({mask}) & ({own} < 20)"]))
            places = [f"({own} * stride + {index})", f"{first} + {own} * stride + {columns}"]
            places += [f"({own} * stride + {index} // 49 * 60 + {index} % 49)"]
            position = self.choose.pick([index] * 5 + [columns])
            for total, reduce in zip(totals, reduces, strict=True):
                term = self.term(self.choose.pick(places), position, mask)
                update = STEPS[reduce].format(
                    total, term if sums_last else f"tl.{reduce}({term}, 1)"
                )
                is_guarded = sums_last and self.choose.chance(0.4)
                self.emit(
                    f"{total} = "
                    + (f"tl.where({mask}, {update}, {total})" if is_guarded else update)
                )
        ends = [f"tl.{r}({t}, 1)" if sums_last else t for t, r in zip(totals, reduces, strict=True)]
        self.store(" + ".join(ends), f"tl.arange(0, {rows})", rows)

    def reduce_padded(self):
        width, n = self.choose.pick([256, 16, 64, 1024]), self.length()
        start = self.name(self.choose.pick(["0", self.table(f"{self.row} + 1")]))
        index = self.name(f"{start} + tl.arange(0, {width})")
        mask = self.name(f"{index} < {n}")
        start = self.choose.pick([f"{self.row} * stride"] * 3 + ["7"])
        term = self.term(f"{start} + {index}", index, mask)
        result = self.name(f"tl.{self.choose.pick(list(STEPS))}({term})")
        if self.choose.chance(0.5):
            return self.store(result)
        spread = self.name(f"tl.sum(tl.where({mask}, {term} - {result} % 2, 0))")
        self.store(f"{term} + {spread}", f"tl.arange(0, {width})", width, mask)

    def choose_row(self, item):
        return self.choose.pick([self.table(f"{self.row} + {item}"), f"({self.row} + {item})"])

    def sum_rows(self):
        width = self.choose.pick([128, 16, 64, 512])
        columns = self.name(f"tl.arange(0, {width})")
        mask = self.name(self.choose.pick([f"{columns} < n", f"{columns} < {width}"]))
        total, count = self.name(f"tl.zeros([{width}], tl.{self.dtype})"), self.name("pid * 0")
        bounds = ["iterations", f"pid % 5, {self.table(self.row)} % 19", "2, iterations * 4, 3"]
        item = f"k{self.count}"
        with self.block(f"for {item} in range({self.choose.pick(bounds)}):"):
            place = f"{self.choose_row(self.choose.pick([item, count]))} * pitch + {columns}"
            term = f"tl.load({self.source()} + {place}, {mask}, 1).to(tl.{self.dtype})"
            forms = [*STEPS.values(), "{} + {}", "{1} - {0}"]
            self.emit(f"{total} = {self.choose.pick(forms).format(total, term)}")
            self.emit(f"{count} += 2")
        self.store(total, columns, width, self.choose.pick([mask, None]))

    def sum_tile_of_rows(self):
        rows, width = self.choose.pick([16, 4, 32]), self.choose.pick([64, 16, 256])
        items, columns = self.name(f"tl.arange(0, {rows})"), self.name(f"tl.arange(0, {width})")
        mask = self.name(f"({items} < iterations * 2)[:, None] & ({columns} < n)[None, :]")
        place = f"{self.choose_row(items)}[:, None] * pitch + {columns}[None, :]"
        term = self.term(place, f"{columns}[None, :]", mask)
        reduce = self.choose.pick(list(STEPS))
        if self.choose.chance(0.15):
            narrow = self.input(self.choose.pick(["int8", "uint8", "int16"]))
            term = self.name(f"tl.load({narrow} + {place}, {mask}, 1)")
        elif self.choose.chance(0.3):
            with self.block("if pid % 3 == 1:"):
                self.emit(f"{term} = 2 - {term}")
        if self.choose.chance(0.2):
            return self.store(f"tl.{reduce}({term}.reshape({rows * width}), 0)")
        self.store(f"tl.{reduce}({term}, 0)", columns, width)

    def sum_list_of_rows(self):
        """A loop takes the rows that a list names, a few at a time."""
        rows, width = self.choose.pick([16, 4, 8]), self.choose.pick([64, 16, 128])
        first, end = self.name(self.table(self.row)), self.name(self.table(f"{self.row} + 1"))
        columns, reduce = self.name(f"tl.arange(0, {width})"), self.choose.pick(list(STEPS))
        total, counter = self.name(f"tl.zeros([{width}], tl.{self.dtype})"), f"k{self.count}"
        with self.block(f"for {counter} in range({first}, {end}, {rows}):"):
            items = self.name(f"{counter} + tl.arange(0, {rows})")
            listed = f"tl.load({self.input('int32')} + {items}, {items} < {end}, 0) + 3"
            mask = self.name(f"({items} < {end})[:, None] & ({columns} < n)[None, :]")
            place = f"({listed})[:, None] * pitch + {columns}[None, :]"
            term = self.term(place, f"{items}[:, None]", mask)
            self.emit(f"{total} = {STEPS[reduce].format(total, f'tl.{reduce}({term}, 0)')}")
        self.store(total, columns, width)

    def scatter(self):
        """Elements go to loaded places, which neighbours may share."""
        width = self.choose.pick([64, 256, 8])
        i = self.name(f"{self.row} % 9 * {width} + tl.arange(0, {width})")
        mask = self.name(f"{i} < {self.length()} * 3")
        source = self.input(self.choose.pick(["int32", "int64", "int8"]))
        loaded = self.name(f"tl.load({source} + {i}, {mask}, 0)")
        if self.choose.chance(0.25):
            size = self.choose.pick([32, 128, 512])
            out, bins = self.array(f"out{self.count}", "int32", 600), f"tl.arange(0, {size})"
            counts = f"tl.histogram({loaded}.to(tl.int32) * 9 + {i} % 30, {size}, {mask})"
            limit = self.choose.pick([None, f"{bins} < stride", f"{bins} > 3"])
            return self.emit(f"tl.atomic_add({out} + pid % 3 + {bins}, {counts}, {limit})")
        places = [loaded, f"{loaded} * 3 + pid", f"{i} // stride * 7 + {loaded}", f"{i} // 100"]
        places += [f"{i} * 0", f"tl.where({i} % 16 == 5, {loaded}, 0)"]
        mask = self.choose.pick([mask, mask, f"{mask} & ({loaded} != 2)"])
        out = self.array(f"out{self.count}", self.dtype, self.choose.pick([400_000, 1400]))
        kind, value = self.choose.pick(["add", "add", "max", "min"]), self.term(i, i, mask)
        self.emit(f"tl.atomic_{kind}({out} + 9 + ({self.choose.pick(places)}), {value}, {mask})")

    def use_scalars(self):
        mask = self.name(self.choose.pick([f"{self.row} < n", f"{self.row} % 3 > 0"]))
        value = self.term(self.choose.pick([self.row, self.table(self.row), "3"]), self.row, mask)
        if self.choose.chance(0.5):
            with self.block(f"if {value} > 0:"):
                self.emit(f"{value} += {self.term(f'{self.row} * 2', self.row, mask)}")
            with self.block("else:"):
                out = self.array(f"out_sums{self.count}", self.dtype, 1400)
                self.emit(f"tl.atomic_add({out} + {self.table(self.row)}, {value} + 1)")
        self.store(value, mask=self.choose.pick([mask, None]))

    def reduce_middle_axis(self):
        """A flat index picks the columns of a slab, whose rows the loop goes down."""
        rows, depth = self.choose.pick([64, 128]), self.choose.pick([8, 4, 32])
        own = self.name(f"({self.row} % 9 * {rows} + tl.arange(0, {rows}))[:, None]")
        reduce, n = self.choose.pick(list(STEPS)), self.name(f"{self.length()} % 400")
        total, counter = (
            self.name(f"tl.zeros([{rows}, {depth}], tl.{self.dtype})"),
            f"k{self.count}",
        )
        with self.block(f"for {counter} in range(0, {n}, {depth}):"):
            index = self.name(f"{counter} + tl.arange(0, {depth})[None, :]")
            mask = self.name(f"({index} < {n}) & ({own} < 500)")
            place = f"({own} % stride + stride * {index} + {own} // stride * 1000)"
            self.emit(f"{total} = {STEPS[reduce].format(total, self.term(place, index, mask))}")
        self.store(f"tl.{reduce}({total}, 1)", f"tl.arange(0, {rows})", rows)

    def update_rows(self):
        """Rows that overlap, in a buffer that is small or far too large for private copies."""
        rows, width = self.choose.pick([1, 1, 8]), self.choose.pick([128, 16, 512])
        own, index = (
            f"({self.row} + tl.arange(0, {rows})[:, None])",
            f"tl.arange(0, {width})[None, :]",
        )
        if self.choose.chance(0.4):
            flat = self.name(f"{self.row} * {width} + tl.arange(0, {width})")
            own, index = f"({flat} // stride)", self.name(f"{flat} % stride")
        size = self.choose.pick([400_000, 1400])
        place = f"{size // 2 - 300} + {self.table(own)} * 5 + {index}"
        mask = self.choose.pick([f"{index} < n", f"{index} % 5 > 0", None])
        value = f"tl.load({self.input(self.dtype)} + {own} * 3 + {index}, {mask})"
        out, kind = (
            self.array(f"out{self.count}", self.dtype, size),
            self.choose.pick(["add", "max"]),
        )
        self.emit(f"tl.atomic_{kind}({out} + ({place}), {value}, {mask})")

    def reduce_across_programs(self):
        rows, width = self.choose.pick([1, 8]), self.choose.pick([32, 4, 128])
        block = self.choose.pick([self.row, "pid", "tl.program_id(1)"])
        index = self.name(f"({block} * {width} + tl.arange(0, {width}))[None, :]")
        own = self.name(
            f"{self.choose.pick(['0', '0', 'tl.program_id(2)', 'pid % 2'])} + tl.arange(0, {rows})"
        )
        term = self.term(f"{own}[:, None] * stride + {index}", index, self.name(f"{index} < n"))
        reduce = self.choose.pick(["sum", "sum", "max", "min"])
        update = self.choose.pick([reduce.replace("sum", "add")] * 4 + ["add"])
        out = self.array(f"out{self.count}", self.dtype, 16)
        if rows == 1 and self.choose.chance(0.5):
            return self.emit(f"tl.atomic_{update}({out}, tl.{reduce}({term}.reshape({width})))")
        self.emit(f"tl.atomic_{update}({out} + {own}, tl.{reduce}({term}, 1), {own} != 2)")

    def scan(self):
        rows, width = self.choose.pick([1, 4]), self.choose.pick([64, 4, 16, 512])
        own, index = f"tl.arange(0, {rows})[:, None]", self.name(f"tl.arange(0, {width})[None, :]")
        mask = self.name(f"({index} < {self.length()}) & ({own} < iterations)")
        term = self.term(f"({self.row} + {own}) * stride + {index}", index, mask)
        sums = self.name(f"tl.cumsum({term}, 1, {self.choose.chance(0.2)})")
        value = self.choose.pick([sums, f"{sums} - {term}", f"{sums} + tl.sum({term}, 1)[:, None]"])
        self.store(
            value, f"{own} * {width} + {index}", rows * width, self.choose.pick([mask, None])
        )
