"""Random products with packed weights, in the many ways that kernels unpack and decode them."""

from blocked_kernels import BlockedKernels
from memory_accesses import INPUT_SIZE

WORD_BITS = {"int32": 32, "uint32": 32, "uint8": 8, "int8": 8, "int16": 16, "int64": 64}
GROUPS = ["first // 64", "{} // 16", "{} // 32", "{} // 64", "{} // stride", "{} // (2 * stride)"]


class PackedKernels(BlockedKernels):
    """The weights' words have random bits, and what they stand for is a small whole number."""

    kind = "packed"
    heights = [16, 16, 16, 32, 1]

    def __init__(self, choices):
        super().__init__(choices)
        self.shape = self.shape[0], choices.pick([32, 64, 128])

    def compute(self):
        self.dtype = self.choose.pick(["float32", "bfloat16", "float16"])
        self.word = self.choose.pick(["int32", "uint8"] * 3 + list(WORD_BITS))
        bits = WORD_BITS[self.word]
        self.width = self.choose.pick(
            [w for w in (4, 4, 4, 2, 3, 8) if 2 <= bits // w <= 16] or [4]
        )
        self.fields = 1 << (bits // self.width).bit_length() - 1
        self.depth, self.axis = self.choose.pick([128, 64, 32]), self.choose.pick([0, 0, 1])
        self.end = self.name(f"iterations * {self.depth} - {self.choose.pick([0, 16])}")
        spelling = self.choose.pick([self.divide, self.repeat, self.join, self.add_axis, None])
        self.axis *= spelling is not None
        self.place_words(is_repeated=spelling == self.divide)
        total = self.name(f"tl.zeros({list(self.shape)}, tl.float32)")
        with self.block(f"for first in range(0, {self.end}, {self.depth}):"):
            words = self.load_words()
            k = self.name(f"first + tl.arange(0, {self.depth})")
            decode = self.choose_decoding(k if spelling else None)
            if spelling:
                self.emit(f"{total} += tl.dot({self.load_rows(k)}, {decode(spelling(words))})")
            for number in range(0 if spelling else self.fields):
                steps = f"tl.arange(0, {self.depth // self.fields}) * {self.fields}"
                k = f"(first + {steps} + {number})"
                weights = decode(self.take_field(words, number))
                self.emit(f"{total} += tl.dot({self.load_rows(k)}, {weights})")
        return total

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
        self.strides = self.choose.pick([(1, 200), ("pitch", 1)] if self.axis == 0 else [(70, 1)])
        rows, columns = (f"{line} * {s}" for line, s in zip(self.lines, self.strides, strict=True))
        words = self.array(f"x_bits_{self.word}", self.word, INPUT_SIZE)
        self.pointers = self.name(f"{words} + ({rows})[:, None] + ({columns})[None, :]")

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
        form, factor = self.choose.pick(forms), self.choose.pick([f" * {scale}"] * 3 + [""])
        return lambda fields: f"({form.format(fields)}{factor}).to(tl.{self.dtype})"
