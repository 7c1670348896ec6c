"""Random products with packed weights, in the many ways that kernels unpack and decode them."""

from blocked_kernels import BlockedKernels
from memory_accesses import INPUT_SIZE

WORD_BITS = {"int32": 32, "uint32": 32, "uint8": 8, "int8": 8, "int16": 16, "int64": 64}
GROUPS = ["first // 64", "{} // 16", "{} // 32", "{} // 64", "{} // stride", "{} // (2 * stride)"]
# Grids with a program for each element, and the axis along which they share their vector.
ROW_GRIDS = {"(37,)": 0, "(2, 21)": 1, "(19, 2)": 0}


class PackedKernels(BlockedKernels):
    """The weights' words have random bits, and what they stand for is a small whole number."""

    kind = "packed"
    heights = [16, 16, 16, 32, 1]

    def __init__(self, choices):
        super().__init__(choices)
        self.shape = self.shape[0], choices.pick([32, 64, 128])
        if choices.chance(0.2):
            self.grid = choices.pick(list(ROW_GRIDS))

    def write_output(self):
        self.dtype = self.choose.pick(["float32", "bfloat16", "float16"])
        self.word = self.choose.pick(["int32", "uint8"] * 3 + list(WORD_BITS))
        bits = WORD_BITS[self.word]
        self.width = self.choose.pick([w for w in (4, 4, 4, 2, 3, 8) if 2 <= bits // w <= 16])
        self.fields = 1 << (bits // self.width).bit_length() - 1
        self.words = self.array(f"x_bits_{self.word}", self.word, INPUT_SIZE)
        self.depth, self.axis = self.choose.pick([128, 64, 32, 256]), 0
        self.end = self.name(f"iterations * {self.depth} - {self.choose.pick([0, 16])}")
        return self.sum_one_row() if self.grid in ROW_GRIDS else super().write_output()

    def compute(self):
        return self.choose.pick([self.multiply, self.multiply, self.sum_fields])()

    def multiply(self):
        spelling = self.choose.pick([self.divide, self.repeat, self.join, self.add_axis, None])
        self.axis = self.choose.pick([0, 0, 1]) if spelling else 0
        self.place_words(is_repeated=spelling == self.divide)
        total = self.name(f"tl.zeros({list(self.shape)}, tl.float32)")
        with self.block(f"for first in range(0, {self.end}, {self.depth}):"):
            words = self.load_words()
            k = self.name(f"first + tl.arange(0, {self.depth})")
            decode = self.choose_decoding(k if spelling else None)
            if spelling:
                scales = f" * tl.load({self.input('float32')} + first + {self.n})[None, :]"
                product = f"tl.dot({self.load_rows(k)}, {decode(spelling(words))})"
                self.emit(f"{total} += {product}{scales * self.choose.chance(0.3)}")
            for number in range(0 if spelling else self.fields):
                weights = decode(self.take_field(words, number))
                self.emit(f"{total} += tl.dot({self.load_rows(self.meet(number))}, {weights})")
        return total

    def meet(self, number):
        """The steps of K that meet one field of each word."""
        return f"(first + tl.arange(0, {self.depth // self.fields}) * {self.fields} + {number})"

    def load_vector(self, k):
        return f"tl.load({self.input(self.dtype)} + {k}, {k} < {self.end}, 0).to(tl.float32)"

    def add_fields(self, total, words, decode, spread):
        """Adds the products of each field with a vector, to which `spread` gives their axes."""
        products = [
            f"{decode(self.take_field(words, number))}.to(tl.float32)"
            f" * {self.load_vector(self.meet(number))}{spread}"
            for number in range(self.fields - self.choose.chance(0.1))
        ]
        factor = self.choose.pick(["", " * (first % 3 - 1)"])
        for terms in self.choose.pick([products, [" + ".join(products)]]):
            self.emit(f"{total} += tl.sum({terms}, 0){factor}")

    def sum_fields(self):
        """A vector times the weights, without a dot."""
        self.place_words(is_repeated=False)
        total = self.name(f"tl.zeros([{self.shape[1]}], tl.float32)")
        with self.block(f"for first in range(0, {self.end}, {self.depth}):"):
            words, decode = self.load_words(), self.choose_decoding(None)
            if self.choose.chance(0.6):
                self.add_fields(total, words, decode, "[:, None]")
            else:
                number = f"tl.arange(0, {self.fields})[None, :, None]"
                weights = decode(self.cut(f"{words}[:, None, :]", number))
                vector = self.load_vector(f"({self.meet(0)}[:, None, None] + {number})")
                sums = f"tl.sum({weights} * {vector}, {self.choose.pick([1, 0])})"
                self.emit(f"{total} += tl.sum({sums}, 0)")
            if self.choose.chance(0.2):
                self.emit(f"{total} = -{total}")
        return f"{total}[None, :] + {self.m}[:, None] % 2"

    def sum_one_row(self):
        """Each program makes one element."""
        axis = ROW_GRIDS[self.grid]
        n, other = f"tl.program_id({axis})", f"tl.program_id({1 - axis})"
        is_repeated, total = self.choose.chance(0.6), self.name("tl.zeros([], tl.float32)")
        headers = [f"for first in range(0, {self.end}, {self.depth}):"] * 2
        with self.block(self.choose.pick([*headers, "for first in tl.static_range(1):"])):
            k = self.name(f"first + tl.arange(0, {self.depth})" if is_repeated else self.meet(0))
            at = f"{self.words} + {n} * pitch + {k} // {self.fields}"
            words = self.name(f"tl.load({at}, {k} < {self.end}, 0)")
            group = self.choose.pick(["first // 64", f"{k} // 32", other])
            scale = self.name(f"tl.load({self.input('float32')} + {n} * 30 + {group})")

            def decode(fields):
                return f"(({fields}.to(tl.int32) - 8) * {scale})"

            if is_repeated:
                weights = decode(self.cut(words, f"{k} % {self.fields}"))
                self.emit(f"{total} += tl.sum({weights} * {self.load_vector(k)})")
            else:
                self.add_fields(total, words, decode, "")
        out = self.array(f"out{self.count}", "float32", 80)
        self.emit(f"tl.store({out} + {other} * 40 + {n}, {total}, {n} < stride - 100)")

    def load_rows(self, k):
        at = f"{self.input(self.dtype)} + {self.m}[:, None] * 200 + {k}[None, :]"
        return f"tl.load({at}, {self.is_real} & ({k} < {self.end})[None, :], 0)"

    def place_words(self, is_repeated):
        """Indices of words along the packed axis, and of elements along the other."""
        sides = self.depth, self.shape[1]
        self.lines = [f"tl.arange(0, {self.depth})", self.n]
        side, self.steps = sides[self.axis], [1, 1]
        start = f"({self.blocks[1]}) * {side // self.fields} + " * self.axis
        own = [f"{start}tl.arange(0, {side}) // {self.fields}"]
        own += [f"{self.lines[self.axis]} // {self.fields}"]
        few = f"{start}tl.arange(0, {side // self.fields})"
        self.lines[self.axis] = self.name(self.choose.pick(own) if is_repeated else few)
        self.steps[self.axis] = self.fields
        self.strides = self.choose.pick([(1, 150), ("pitch", 1)] if self.axis == 0 else [(70, 1)])
        rows, columns = (f"{line} * {s}" for line, s in zip(self.lines, self.strides, strict=True))
        self.pointers = self.name(f"{self.words} + ({rows})[:, None] + ({columns})[None, :]")

    def load_words(self):
        first = f"first // {self.steps[0]}"
        masks = [f"({first} + {self.lines[0]} < {self.end} // {self.steps[0]})[:, None]"]
        masks += [f"({self.lines[1]} < stride // {self.steps[1]})[None, :]"]
        mask = self.choose.pick(["", "", *(f", {m}, 0" for m in [*masks, " & ".join(masks)])])
        if self.choose.chance(0.5):
            return self.name(f"tl.load({self.pointers} + {first} * {self.strides[0]}{mask})")
        words = self.name(f"tl.load({self.pointers}{mask})")
        self.emit(f"{self.pointers} += {self.depth // self.steps[0]} * {self.strides[0]}")
        return words

    def cut(self, words, number):
        return f"({words} >> ({number}) * {self.width} & {2**self.width - 1})"

    def take_field(self, words, number):
        is_top = self.word.startswith("u") and (number + 1) * self.width == WORD_BITS[self.word]
        return f"({words} >> {number * self.width})" if is_top else self.cut(words, number)

    def along_last_axis(self, words, unpack):
        """`unpack` lengthens the last axis, so that of the words is brought there and back."""
        turn, shape = ".T" * (self.axis == 0), [self.depth, self.shape[1]][:: 2 * self.axis - 1]
        return f"{unpack(self.name(words + turn))}.reshape({shape}){turn}"

    def divide(self, words):
        side = self.shape[1] if self.axis else self.depth
        number = self.choose.pick(["{0} % {1}", "{0} & {1} - 1", "({0} % {1}) ^ 1"])
        number = number.format(f"tl.arange(0, {side})", self.fields)
        return self.cut(words, f"({number})" + ("[None, :]" if self.axis else "[:, None]"))

    def repeat(self, words):
        def unpack(tile):
            for _ in range(self.fields.bit_length() - 1):
                tile = self.name(f"tl.interleave({tile}, {tile})")
            halves = f"tl.arange(0, {self.fields // 2})[:, None]"
            order = f"({halves} + tl.arange(0, 2) * {self.fields // 2}).reshape(1, {self.fields})"
            count = self.depth * self.shape[1] // self.fields
            return self.cut(
                tile, f"{order}.broadcast_to({count}, {self.fields}).reshape({tile}.shape)"
            )

        return self.along_last_axis(words, unpack)

    def join(self, words):
        def unpack(tile):
            parts = [self.take_field(tile, number) for number in range(self.fields)]
            while len(parts) > 1:
                parts = [f"tl.join({a}, {b})" for a, b in zip(parts[::2], parts[1::2], strict=True)]
            return parts[0]

        return self.along_last_axis(words, unpack)

    def add_axis(self, words):
        numbers = f"tl.arange(0, {self.fields})"
        return self.along_last_axis(words, lambda tile: self.cut(f"{tile}[:, :, None]", numbers))

    def choose_decoding(self, k):
        """A function from fields to weights. Without `k`, all rows are of one group."""
        group = self.choose.pick(GROUPS).format(f"{k}[:, None]") if k else GROUPS[0]
        if k and self.choose.chance(0.2):
            group = f"({self.table(self.choose.pick([k, f'{k} // 80']))} % 8)[:, None]"
        group, n = self.name(group), f"{self.n}[None, :]"
        zero = self.choose.pick(["8", "0", None])
        if zero is None:
            zeros = f"{self.array('x_bits_int32', 'int32', INPUT_SIZE)} + {group} * 40 + {n} // 8"
            zero = self.name(f"tl.load({zeros}) >> {n} % 8 * 4 & 15")
        at = self.choose.pick([f"{group} * pitch + {n}", f"{group} + {n} * 30"])
        scale = self.name(f"tl.load({self.input(self.dtype)} + {at})")
        forms = [f"({{}}.to(tl.int32) - {zero})", f"({{}}.to(tl.{self.dtype}) - {zero})"]
        forms += [f"tl.load({self.input(self.dtype)} + {self.choose.pick([0, 7, 1020])} + {{}})"]
        form, factor = self.choose.pick(forms), self.choose.pick([f" * {scale}"] * 2 + [""])
        return lambda fields: f"({form.format(fields)}{factor}).to(tl.{self.dtype})"
