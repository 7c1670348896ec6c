"""Random products whose operands are windows of an image, or lie or are stored column by column.

These reach the CPU's separable loads, transposed dots, bounds from quotients and stores by strips.
"""

from blocked_kernels import BlockedKernels


class WindowKernels(BlockedKernels):
    kind = "window"

    heights = [64, 64, 32, 16]
    lengths = [(131, 70), (128, 112), (3, 100), (49, 117)]

    def compute(self):
        dtype = self.choose.pick(["float32"] * 3 + ["bfloat16", "int8", "float16", "float64"])
        result = {"int8": "int32", "float64": "float64"}.get(dtype, "float32")
        depth = self.choose.pick([32, 16, 64])
        total = self.name(f"tl.zeros({list(self.shape)}, tl.{result})")
        end = self.name(f"iterations * {depth} - 5")
        period = self.choose.pick([None, None, "2", "iterations - 1", "1 - iterations"])
        period = period and self.name(period)
        header = "step in range(iterations + 2)" if period else f"first in range(0, {end}, {depth})"
        with self.block(f"for {header}:"):
            if period:
                self.emit(f"first = step % {period} * {depth} + (step // {period} & 3) * 8")
            k = self.name(f"first + tl.arange(0, {depth})")
            left = self.choose.pick([self.window, self.window, self.plain])(
                dtype, f"{self.m}[:, None]", "n", f"{k}[None, :]", end
            )
            right = self.choose.pick([self.window, self.plain, self.plain])(
                dtype, f"{self.n}[None, :]", "stride", f"{k}[:, None]", end
            )
            self.emit(f"{total} += tl.dot({left}, {right}, out_dtype=tl.{result})")
        bias = f"tl.load({self.input('int8')} + {self.n}, {self.n} < stride, 0)[None, :]"
        ends = ["{0}", "{0}", "{0} + {1}", "tl.maximum({0}, 0) - {2}", "{0} * n + {1}"]
        return self.choose.pick(ends).format(total, bias, self.read())

    def plain(self, dtype, index, size, k, end):
        strides = self.choose.pick([(1, 200), (200, 1), (200, 1), (3, 250)])
        at = f"{self.input(dtype)} + ({k} * {strides[0]} + {index} * {strides[1]})"
        return self.name(f"tl.load({at}, ({index} < {size}) & ({k} < {end}), 0)")

    def window(self, dtype, pixel, size, k, end):
        pick = self.choose.pick
        side, step = pick([12, 9, 40, "iterations * 5"]), pick([1, 1, 2, 2, 3, "iterations"])
        side = self.name(f"{side}")
        tap, channel = pick([(f"{k} % 9", f"{k} // 9"), (f"{k} // 24", f"{k} % 24")])
        row = self.name(f"{pixel} // {side} % 5 * {step} + {tap} // 3 - 1")
        column = self.name(f"{pixel} % {side} * {step} + {tap} % 3 - 1")
        image, width = f"{pixel} // {side} // 5", self.name(f"{side} * {step} - {pick([0, 0, 1])}")
        conditions = [f"{row} >= 0", f"{column} > -1", f"{row} <= 5 * {step} - 2"]
        conditions += [pick([f"{column} < {width}", f"{width} > {column}"])]
        conditions += [pick([f"{k} < {end}", f"{k} // 9 < {end} // 9", f"{k} % 7 > 0"])]
        conditions += [pick([f"{pixel} < {size}", f"{image} < 2", f"{pixel} // 7 < {size} // 7"])]
        conditions += [f"({pixel} + {k}) % 5 > 0"] * self.choose.chance(0.2)
        mask = " & ".join(f"({conditions[i]})" for i in self.choose.permutation(len(conditions)))
        place = f"(({image}) * 15 + {row}) * {width}"
        forms = [f"({place} + {column} + {channel} * 700)", f"{place} + {column} + {channel} * 700"]
        forms += [f"(({place} + {column}) * 24 + {channel})"]
        source = self.input(pick([dtype, dtype, dtype, "int8"]))
        tile = f"tl.load({source} + {pick(forms)}, {mask}, {pick([0, 0, 1])})"
        return self.name(f"{tile}.to(tl.{dtype})")

    def store_block(self, value):
        if self.choose.chance(0.15):
            self.inside = f"{self.is_real} & ({self.n} < {self.choose.pick([1, 1, 3])})[None, :]"
            return super().store_block(value)
        if self.choose.chance(0.4):
            return super().store_block(value)
        height = self.counts["rows"] * self.shape[0]
        out = self.array(f"out{self.count}", "float32", 2 * height * 4 * self.shape[1])
        rows = self.choose.pick([self.m, f"({self.m} // 20 * 23 + {self.m} % 20)"])
        has_row = self.choose.pick([self.is_real, f"({self.m} // 10 < n // 10)[:, None]"])
        at = f"{out} + ({rows}[:, None] + {self.n}[None, :] * {2 * height})"
        self.emit(f"tl.store({at}, {value}, {has_row} & ({self.n} < stride)[None, :])")
