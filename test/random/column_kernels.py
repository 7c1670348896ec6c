"""Random kernels whose programs each take a column or one element, which the CPU batches."""

from row_kernels import STEPS, RowKernels


class ColumnKernels(RowKernels):
    kind = "columns"

    def write_output(self):
        self.row = self.name(f"({self.number}){'.to(tl.int64)' * self.choose.chance(0.3)}")
        self.dtype = self.choose.pick(["float32", "float32", "int32", "float64", "int64"])
        guards = [f"{self.row} < n", f"{self.row} % 3 != 1", f"{self.table(self.row)} > 20"]
        guard = self.choose.pick([None] * 3 + guards + ["iterations > 4"])
        rule = self.choose.pick([self.take_column] * 3 + [self.walk_column, self.take_element])
        if not guard:
            return rule()
        if self.choose.chance(0.3):
            with self.block(f"if not ({guard}):"):
                self.emit("pass")
            guard = None
        with self.block(f"if {guard}:" if guard else "else:"):
            rule()

    def column(self):
        flat = f"{self.row} // 70 * 900 + {self.row} % 70"
        return self.name(self.choose.pick([self.row, self.row, flat, f"{self.row} % stride"]))

    def write(self, value, rows="0", height=1, mask=None):
        out = self.array(f"out{self.count}", self.dtype, self.programs * height)
        places = [f"{rows} * {self.programs} + {self.row}", f"{self.row} * {height} + {rows}"]
        if self.choose.chance(0.8):
            return self.emit(f"tl.store({out} + {self.choose.pick(places)}, {value}, {mask})")
        place = self.choose.pick([places[0], rows, f"{rows} + {self.row} // 4 % 2 * {rows}"])
        kind = self.choose.pick(["add", "max"])
        self.emit(f"tl.atomic_{kind}({out} + {place}, {value}, {mask})")

    def take_column(self):
        height = self.choose.pick([16, 4, 64, 1])
        rows = self.name(f"tl.arange(0, {height})")
        end = self.choose.pick(["n", "iterations", f"{self.table(self.row)} % 20"])
        mask, reduce = self.name(f"{rows} < {end}"), self.choose.pick(list(STEPS))
        term = self.term(f"{self.column()} + {rows} * pitch", rows, mask)
        if self.choose.chance(0.3):
            return self.write(f"tl.{reduce}({term}, 0)")
        forms = [term, f"{term} - tl.{reduce}({term}, 0)", f"tl.cumsum({term}, 0)"]
        forms += [f"{term} + tl.argmax({term}, 0)", f"tl.where({self.row} > 4, {term}, 1)"]
        if height > 1:
            forms += [f"{term}.reshape(2, {height // 2}).trans().reshape({height})"]
        value = self.name(f"({self.choose.pick(forms)}).to(tl.{self.dtype})")
        self.write(value, rows, height, self.choose.pick([mask, None]))

    def walk_column(self):
        height, reduce = self.choose.pick([8, 32, 1]), self.choose.pick(list(STEPS))
        rows = self.name(f"tl.arange(0, {height})" if height > 1 else "0")
        pointers = self.name(f"{self.source()} + {self.column()} + {rows} * stride")
        total = self.name(f"tl.zeros({[height] * (height > 1)}, tl.{self.dtype})")
        end, first = self.choose.pick(["n % 100", "n % 100", "pid % 9"]), f"k{self.count}"
        with self.block(f"for {first} in range(0, {end}, {height}):"):
            term = self.name(
                f"tl.load({pointers}, {first} + {rows} < {end}, 0).to(tl.{self.dtype})"
            )
            if self.choose.chance(0.3):
                with self.block(f"if {first} % 3 == 0:"):
                    self.emit(f"{term} = {term} + {self.table(self.row)}.to(tl.{self.dtype})")
            self.emit(f"{total} = {STEPS[reduce].format(total, term)}")
            self.emit(f"{pointers} += {height} * stride")
        self.write(f"tl.{reduce}({total}, 0)" if height > 1 else total)

    def take_element(self):
        mask = self.name(f"{self.row} < n")
        self.write(self.term(self.column(), self.row, mask), mask=self.choose.pick([mask, None]))
