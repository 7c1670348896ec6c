"""Random kernels whose many programs each own a piece of one flat array, as elementwise ones do.

These reach what the CPU does with a flat index: runs, joined lines, contended updates, delayed
stores, padded reductions and non-temporal stores. All values are small whole numbers.
"""

from kernel_kind import KernelKind

# Each is from 0 to below 20,000, for `i` up to 8,300.
INDICES = ["{i} // {d}", "{i} % {d}", "{i} // {d} % {e}", "{i} // {d} * ({d} + 3) + {i} % {d}"]
INDICES += ["{i} // ({d} * {e}) * {d} + {i} % {d}", "{i} % ({d} * {e}) // {d} + {i} % {d} * 2"]
INDICES += ["{i} // {d} * 7 + {d} - {i} % {d}", "{i} // {d} + {i} % {d} // 2", "{i} % {d} * 37"]
INDICES += ["({i} - 300) // {d} + 400", "({i} - 300) % {d} + 400", "({i} // {d} - 3) // {e} + 9"]
INDICES += ["{i} // {d} * 5 + ({i} % {d} ^ 1)", "{i} // ({d} - 37) % 50 + 60", "{i} + {i} % {d}"]
INDICES += ["({i} + 2147483000) % {d} + 400", "({i} + 2147483000) // {d} % 9 + 20"]
INDICES += ["({i} % {d} + 11) % {d} + {i} // {d} * 2", "tl.abs({i} % {d} - 9) + {i} // {d} * 3"]
INDICES += ["{i} // {d} // 2 * 9 + {i} % {d}", "{i} // {d} % 3 * 50 + {i} % {d} // 2"]
INDICES += [
    "({i} // {d} // 2 * 1073741824 + 1073741800 + {i} % {d}).to(tl.int32).to(tl.int64) % 99 + 99"
]
INDICES += ["{i} // {d} * 3 + (({i} % {d} - 5) % {d} + {d}) % {d}"]
INDICES += ["{i} % {d} * ({e} % 50) + {i} // {d}"]
INDICES += ["tl.minimum(tl.maximum({i} % {d} - 3, 0), 25) + {i} // {d} * 2", "{i} - {i} % {d}"]
INDICES += ["tl.where({i} % {d} < 9, {i} % {d} + 50, {i} % {d} - 9) + {i} // {d} * 4"]
INDICES += ["tl.where({i} % {d} * 3 > {i} // {d}, 400 - {i} % {d}, {i} % {d} * 2)"]
INDICES += ["400 - tl.abs(20 - tl.abs({i} % {d} - 2)) + {i} // {d}", "{i} // {d} * {d} + {i} % {d}"]
INDICES += ["tl.maximum({i} % {d} + 2147483630, 2147483635) % 1000 + 1000"]
INDICES += ["(({i}.to(tl.int64) + 4294967000) // {d} % 9 * 40 + {i} % {d}).to(tl.int32)"]
INDICES += ["tl.where({i} // {d} % 70 == 66, {i} % {d} * 2, {i} % {d}) + {i} // {d}"]
INDICES += ["tl.abs({i} // {d} - 99) * 3 + {i} % {d}", "tl.maximum({i} % {d}, {i} // {d} - 80)"]
INDICES += ["({i} // {d} + 2147483550) // 100 % 7 + 7 + {i} % {d}"]
DIVISORS = ["stride", "stride", "49", "pitch", "100", "64", "7", "3"]
# More bytes than the caches keep, in 64-bit elements.
LARGE = (2 << 20) + 99


class FlatKernels(KernelKind):
    """The array has `n` elements."""

    kind = "flat"
    is_modelled = False

    def __init__(self, choices):
        super().__init__(choices)
        self.size = choices.pick([256, 64, 128, 512, 1024])
        self.programs = choices.pick([3, 8, 4096 // self.size, 8192 // self.size])
        self.grid = f"({self.programs},)"

    def choose_arguments(self):
        whole = self.size * self.programs
        ends = self.choose.pick([(whole - 3, whole - 75), (whole, whole - 48)])
        divisors = self.choose.pick([(37, 131), (80, 128), (5, 9), (300, 33)])
        return [(n, divisor, 144, 2) for n, divisor in zip(ends, divisors, strict=True)]

    def write_output(self):
        wide = ".to(tl.int64)" * self.choose.chance(0.25)
        self.i = self.name(f"pid{wide} * {self.size} + tl.arange(0, {self.size})")
        self.inside = self.name(f"{self.i} < n")
        value = self.read()
        if self.choose.chance(0.4):
            value = self.name(f"{value} * {self.read()}")
        rules = [self.store, self.store, self.scatter, self.update, self.normalise, self.normalise]
        rules += [self.update, self.update_totals, self.permute_in_place, self.reduce_after_loop]
        rules += [self.turn_pairs] * 2
        self.choose.pick([*rules, self.change_in_place, self.accumulate, self.stream])(value)

    def flat_index(self, i=None):
        d, e = self.choose.pick(DIVISORS), self.choose.pick(["iterations", "3", "stride"])
        return self.name(self.choose.pick(INDICES).format(i=i or self.i, d=d, e=e))

    def indexed_rows(self):
        """Each run's row comes from memory, and may be masked by a bound within a run."""
        d = self.choose.pick(DIVISORS)
        mask = self.choose.pick([None, f"{self.i} < n - 21, 3", f"{self.i} >= 45, 2"])
        at = f"{self.input(self.choose.pick(['int32', 'int64']))} + {self.i} // {d}"
        column = self.choose.pick([f"{self.i} % {d}"] * 3 + [self.i, "0"])
        return self.name(f"(tl.load({at}, {mask}) & 31) * 200 + {column}")

    def read(self, i=None):
        dtype = self.choose.pick(["float32", "float16", "int8", "int64", "bfloat16"])
        index, d = self.flat_index(i), self.choose.pick(DIVISORS)
        if self.choose.chance(0.15):
            index = self.indexed_rows()
        elif self.choose.chance(0.1):
            index = f"{self.table(self.i)} & {self.choose.pick([15, 31])}"
        elif self.choose.chance(0.15):
            index = f"{self.table('pid')} * 200 + tl.arange(0, {self.size})"
        elif self.choose.chance(0.2):
            index = self.i
        masks = [self.inside] * 3 + [None, f"{self.inside} & ({self.i} % {d} < 20)"]
        masks += [f"{self.i} % {d} >= 4", f"{self.i} // {d} % 50 <= {self.i} % {d}"]
        mask = self.choose.pick([*masks, f"({self.i} >= 70) & ({self.i} < n - 9)"])
        other = f", {self.choose.pick([0, 0, 2])}" if mask else ""
        at = f"{self.input(dtype)} + ({index})"
        if self.choose.chance(0.1):
            at = f"tl.where({self.i} % {d} < 11, {at}, {self.input(dtype)} + {self.flat_index(i)})"
        return self.name(f"tl.load({at}, {mask}{other}).to(tl.float32)")

    def out(self, length=None, types=("float32", "float16", "int8", "int64")):
        dtype = self.choose.pick(types)
        return self.array(f"out{self.count}", dtype, length or self.size * self.programs)

    def store(self, value):
        if self.choose.chance(0.3):
            self.emit(f"tl.store({self.out()} + {self.i}, {value} + 1, {self.inside})")
            value = self.name(f"{value} + {self.flat_index()} % 5")
        self.emit(f"tl.store({self.out()} + {self.i}, {value}, {self.inside})")

    def spread_out(self):
        """Places that are all different."""
        d = self.choose.pick(DIVISORS)
        column = self.choose.pick(
            [f"{self.i} % {d}", f"{d} - {self.i} % {d}", f"{self.i} % {d} * 2"]
        )
        return self.name(f"{self.i} // {d} * (2 * {d} + 1) + {column}")

    def scatter(self, value):
        mask = self.inside + f" & ({self.i} % stride > 6)" * self.choose.chance(0.3)
        self.emit(f"tl.store({self.out(20000)} + {self.spread_out()}, {value}, {mask})")

    def change_in_place(self, value):
        index = self.choose.pick([self.i, None]) or self.spread_out()
        at = self.name(f"{self.out(20000)} + {index}")
        self.emit(f"tl.store({at}, tl.load({at}, {self.inside}) + {value}, {self.inside})")

    def turn_pairs(self, value):
        """The mask may count pairs or their elements, and may end within a pair."""
        dtype = self.choose.pick(["float32", "float64", "int8", "float16", "int64"])
        out = self.out(2 * self.size * self.programs + 2, [dtype])
        source = self.choose.pick([self.input(dtype)] * 2 + [out])
        end, even = self.choose.pick(["2 * n", "n", "n + 1"]), self.name(f"2 * {self.i}")
        shift = self.choose.pick(["", "", " + 1"])
        places = [
            f"{even}{shift}",
            self.choose.pick([f"{even} + 1{shift}", f"({even} + 1){shift}"]),
        ]
        masks = [[self.inside] * 2, [f"{even} < {end}"] * 2, [f"{even} <= {end}"] * 2]
        masks = self.choose.pick([*masks, [f"{even} < {end}", f"{even} + 1 < {end}"]])
        if self.choose.chance(0.3):
            both = self.name(f"{even}[:, None] + tl.arange(0, 2)[None, :]")
            mask = self.choose.pick([f"{self.inside}[:, None]", f"{both} < {end}"])
            pairs = f"tl.load({source} + {both}{shift}, {mask}, 3).to(tl.float64)"
            halves = [self.name(f"tl.split({pairs})[{half}]") for half in (0, 1)]
        else:
            loads = zip(places, masks, strict=True)
            halves = [self.name(f"tl.load({source} + {at}, {mask}, 3)") for at, mask in loads]
        second = self.choose.pick([f"{halves[0]} + {value} % 8", "0", "iterations"])
        for at, mask, half in zip(places, masks, [halves[1], second], strict=True):
            self.emit(f"tl.store({out} + {at}, {half}, {mask})")

    def choose_update(self):
        kinds = [("float32", "add"), ("int32", "add"), ("float64", "add"), ("float32", "max")]
        return self.choose.pick([*kinds, ("float64", "min"), ("int32", "min"), ("uint32", "and")])

    def update(self, value):
        """A buffer of 20,000 is too large for private copies, unless its elements are scattered."""
        index = self.flat_index() if self.choose.chance(0.6) else self.indexed_rows()
        length = self.choose.pick([20000, 50, 300])
        index = self.name(index if length == 20000 else f"{index} % {length}")
        for _ in range(self.choose.pick([1, 1, 2])):
            dtype, kind = self.choose_update()
            operand = self.name(f"{value}.to(tl.int32).to(tl.{dtype})")
            self.emit(
                f"tl.atomic_{kind}({self.out(length, [dtype])} + {index}, {operand}, {self.inside})"
            )

    def update_totals(self, value):
        """All programs meet in one number or in one row."""
        dtype, kind = self.choose_update()
        out, value = self.out(self.size + 3, [dtype]), self.name(f"{value}.to(tl.int32) % 8")
        row = f"tl.arange(0, {self.size})"
        for _ in range(self.choose.pick([1, 2])):
            forms = [("pid % 2", f"tl.sum({value})", None), ("3", f"tl.min({value})", "pid != 1")]
            forms += [(f"3 + {row}", value, self.inside), (row, value, f"{row} > 20")]
            at, operand, mask = self.choose.pick(forms)
            self.emit(f"tl.atomic_{kind}({out} + {at}, {operand}.to(tl.{dtype}), {mask})")

    def permute_in_place(self, value):
        """A store may overwrite the indices and the flags that it goes by."""
        places = self.out(types=["int32"])
        out = self.array(f"out{self.count}_", *self.arrays[places])
        if self.choose.chance(0.3):
            out = places
        elif self.choose.chance(0.5) and "scratch" not in self.arrays:
            places, out = (self.array(name, *self.arrays[out]) for name in ("scratch", "alias"))
        self.emit(f"tl.store({places} + {self.i}, {self.i} % 3)")
        self.emit("tl.debug_barrier()")
        flag = self.name(f"tl.load({places} + ({self.i} ^ 33))")
        zero = f"({flag} > 1000000).to(tl.int32)"
        at, mask = self.choose.pick([(f"({self.i} ^ 5) + {zero}", None), (self.i, f"{flag} > 0")])
        self.emit(f"tl.store({out} + ({at}), {value}.to(tl.int32) + 2000000, {mask})")

    def normalise(self, value):
        """The statistic may be stored through another name, in the middle of the result."""
        if self.choose.chance(0.5):
            value = self.name(f"tl.floor({value} / 2)")
        reduce = self.choose.pick(["sum", "max", "min", "sum"])
        statistic = self.name(f"tl.{reduce}({value}, 0)")
        out, first = self.out(types=["float32"]), f"pid * {self.size} + 5"
        small = self.array(f"small{self.count}", "float32", self.size * self.programs)
        if self.choose.chance(0.4) and "scratch" not in self.arrays:
            out, small = (self.array(name, *self.arrays[out]) for name in ("scratch", "alias"))
        self.emit(f"tl.store({small} + {first}, {statistic})")
        self.emit(f"tl.store({out} + {self.i}, {value} - {statistic}, {self.inside})")

    def accumulate(self, value):
        with self.block("for step in range(iterations):"):
            self.emit(f"{value} += {self.read(self.name(f'{self.i} + step * 33'))}")
        self.store(value)

    def reduce_after_loop(self, value):
        reduce, step = self.choose.pick([("sum", "{} + {}"), ("max", "tl.maximum({}, {})")])
        total = self.name(f"tl.zeros([{self.size}], tl.float32)")
        with self.block("for step in range(iterations):"):
            term = step.format(total, self.read(self.name(f"{self.i} + step * 33")))
            guarded = f"tl.where({self.inside}, {term}, {total})"
            self.emit(f"{total} = {self.choose.pick([term, guarded])}")
        self.store(self.name(f"{value} + tl.{reduce}({total}) % 16"))

    def stream(self, _):
        """In a loop, the size of the buffer alone makes a store non-temporal."""
        out, x = self.out(LARGE, ["float64"]), self.input(self.choose.pick(["float32", "int16"]))
        with self.block("for step in range(iterations):"):
            terms = [f"tl.load({x} + {self.i} + step, {self.inside}, 0)"]
            for shift in ["1", "stride", "n // 2"][: self.choose.pick([0, 3, 1])]:
                terms.append(f"tl.load({x} + {self.i} + {shift}, {self.i} < n - {shift}, 1)")
            at = f"{out} + step * (n + 1) + {self.i}"
            self.emit(f"tl.store({at}, {' + '.join(terms)}, {self.inside})")
