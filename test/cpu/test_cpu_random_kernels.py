"""Random kernels give on the CPU what they give in the reference interpreter.

The kernels mix what the CPU back end plans around: bounds and padding, transposes, dots, carried
tiles that trade places, and stores to memory that is being read. All values are small integers, so
the order of sums does not matter.
"""

import os
import random

import harness
import numpy as np
import pytest

SIDES = [1, 2, 4, 16, 32, 128]
PITCH = 131
SWITCHES = ["fuse", "zones", "skip-padding", "orient", "lhs-in-place", "views", "carry-offsets"]
HEADER = """
import triton
import triton.language as tl

@triton.jit
def kernel(x, y, out, m, n, trips, pitch):
    k = 0
"""


class KernelWriter:
    """Writes statements that each define a tile of two axes, from the tiles before it."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.sides = self.random.choices(SIDES, k=2)
        self.lines, self.tiles, self.depth, self.outputs = [], {}, 1, 0

    def say(self, line):
        self.lines.append("    " * self.depth + line)

    def define(self, shape, text):
        name = f"t{len(self.lines)}"
        self.say(f"{name} = {text}")
        self.tiles[name] = shape
        return name

    def shape(self):
        return tuple(self.random.choices(self.sides, k=2))

    def tile(self, shape):
        known = [name for name, other in self.tiles.items() if other == shape]
        if known and self.random.random() < 0.8:
            return self.random.choice(known[-4:])
        return self.define(shape, self.load(shape))

    def access(self, shape, may_wrap):
        i, j = f"tl.arange(0, {shape[0]})[:, None]", f"tl.arange(0, {shape[1]})[None, :]"
        offsets = [f"{i} * pitch + {j}"] * 3 + [f"{i} + {j} * pitch", f"{i} * pitch + (127 - {j})"]
        if may_wrap:
            offsets += [
                f"{i} % m * pitch + {j}",
                f"{i} * pitch + ({j} + 3) % n",
                f"{i} * pitch + 2 * {j}",
            ]
        tests = [f"({i} < m)", f"({j} < n)", f"({j} < m)", f"({j} >= 3)", f"(({i} + {j}) % 3 != 0)"]
        chosen = [
            test
            for test, odds in zip(tests, [5, 6, 1, 1, 1], strict=True)
            if self.random.randrange(10) < odds
        ]
        return self.random.choice(offsets), " & ".join(chosen)

    def load(self, shape):
        offsets, mask = self.access(shape, may_wrap=True)
        mask = mask and f", mask={mask}, other={self.random.choice([0, 0, 2])}"
        return f"tl.load({self.random.choice('xy')} + k + {offsets}{mask}).to(tl.float32)"

    def store(self, shape, target):
        offsets, mask = self.access(shape, may_wrap=False)
        self.say(f"tl.store({target} + {offsets}, {self.tile(shape)}{mask and ', mask=' + mask})")

    def expression(self, shape):
        rows, columns = shape
        a, b = self.tile(shape), self.tile(shape)
        axis, depth = self.random.randrange(2), self.random.choice(self.sides)

        shuffled = f"tl.join({a}, {b}).reshape({rows}, 2, {columns}).permute(0, 2, 1)"

        def factor(shape):
            if self.random.random() < 0.25:
                return f"tl.trans({self.tile(shape[::-1])})"
            return self.load(shape) if self.random.random() < 0.6 else self.tile(shape)

        def small(text):
            return f"(({text}).to(tl.int32) % 7).to(tl.float32)"

        return self.random.choice(
            [
                lambda: f"tl.maximum({a}, {b})",
                lambda: f"tl.where({a} > {b}, -{a}, {self.load(shape)})",
                lambda: small(f"{a} * {b} + 1"),
                lambda: small(f"{a} + tl.sum({b}, {axis}, keep_dims=True)"),
                lambda: f"tl.minimum({a}, tl.max({b}, {axis}, keep_dims=True))",
                lambda: small(f"{a} + tl.argmax({b}, {axis}, keep_dims=True)"),
                lambda: small(f"tl.cumsum({a}, {axis}, reverse={self.random.random() < 0.5})"),
                lambda: f"tl.trans({self.tile(shape[::-1])})",
                lambda: f"tl.reshape({self.tile(shape[::-1])}, {shape})",
                lambda: f"tl.split({shuffled})[{axis}]",
                lambda: f"tl.gather({a}, {b}.to(tl.int32) & {shape[axis] - 1}, {axis})",
                lambda: small(f"tl.dot({factor((rows, depth))}, {factor((depth, columns))})"),
                lambda: small(f"tl.dot({factor((rows, depth))}, {factor((depth, columns))}, {a})"),
            ]
        )()

    def region(self):
        shape = self.shape()
        carried = [self.define(shape, self.tile(shape)) for _ in range(self.random.randint(1, 3))]
        outer, counter = dict(self.tiles), f"c{len(self.lines)}"
        kind = self.random.choice(["for", "for", "if", "while"])
        self.say(f"{counter} = trips * 0")
        self.say(
            {
                "for": "for _ in range(trips):",
                "if": "if m < n:",
                "while": f"while {counter} < trips:",
            }[kind]
        )
        self.depth += 1
        self.statements(self.random.randint(1, 3), shape)
        self.say(f"{', '.join(carried)} = {', '.join([self.tile(shape) for _ in carried])}")
        self.say(f"{counter} += 1")
        self.say("k += 1")
        self.depth -= 1
        self.tiles = outer
        return shape

    def statements(self, count, shape):
        for _ in range(count):
            luck = self.random.random()
            if luck < 0.15 and self.depth < 3:
                shape = self.region()
            elif luck < 0.25:
                self.store(shape, "y")
            else:
                shape = self.shape() if luck < 0.4 else shape
                self.define(shape, self.expression(shape))
        return shape

    def write(self):
        for output in range(2):
            self.store(self.statements(4, self.shape()), f"out + {output * PITCH * PITCH}")
        return HEADER + "\n".join(self.lines) + "\n"


@pytest.mark.parametrize("seed", range(int(os.environ.get("RIDGE_RANDOM_KERNELS", "24"))))
def test_random_kernel(seed, tmp_path, monkeypatch):
    writer = KernelWriter(seed)
    (tmp_path / "kernel.py").write_text(writer.write())
    kernel = harness.load_kernel(tmp_path / "kernel.py")
    choose = writer.random
    dtype = choose.choice([np.float32, np.float32, np.float16, np.int8, np.float64])
    disabled = choose.sample(SWITCHES, choose.choice([0, 0, 1]))
    if seed % 5 == 0:
        disabled.append("wide-vectors")
    data = np.random.default_rng(seed).integers(-3, 4, (4, PITCH, PITCH)).astype(dtype)

    def run(device, sizes, aliases):
        monkeypatch.setenv("RIDGE_DEVICE", device)
        x, y, out = data[:2].copy(), data[2:].copy(), np.zeros((2, PITCH, PITCH), dtype)
        arrays = x, x if aliases else y, out
        harness.launch_guarded(
            device, kernel, (1,), *arrays, *sizes, PITCH, disabled_optimisations=disabled
        )
        return arrays

    device = ["cpu:avx512", "cpu:avx2"][seed % 2]
    for sizes, aliases in ((13, 21, 3), False), ((131, 130, 2), True), ((70, 3, 2), False):
        for got, want in zip(
            run(device, sizes, aliases), run("reference", sizes, aliases), strict=True
        ):
            np.testing.assert_array_equal(got, want)
