"""Branches, loops, early returns and calls, against the same source run as plain Python."""

import random
import runpy
import textwrap

import numpy as np
import pytest

import ridge
import ridge.language as tl

NAMES = ["a", "b", "c"]


class RandomFunction:
    """Writes a function of three integers, whose values stay small enough for int32."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.loops = 0

    def expression(self):
        x, y, z = self.random.choices(NAMES, k=3)
        forms = [f"{x} + {y}", f"{x} * 3 - {y}", f"{x} if {y} > {z} else {z} + 1", "7", x]
        return f"({self.random.choice(forms)}) & 63"

    def condition(self):
        x, y, z = self.random.sample(NAMES, 3)
        return self.random.choice([f"{x} < {y}", f"{x} & 1", f"not {x} & 2 and {y} != {z}"])

    def block(self, depth, in_loop):
        lines = [self.statement(depth, in_loop) for _ in range(self.random.randint(1, 3))]
        if not in_loop and self.random.random() < 0.3:
            lines.append(f"return {self.expression()}, {self.expression()}")
        return textwrap.indent("\n".join(lines), "    ")

    def statement(self, depth, in_loop):
        x, y = self.random.sample(NAMES, 2)
        kind = self.random.choice(
            ["=", "swap", "if", "if", "else", "for", "while"][: depth * 9 + 2]
        )
        self.loops += 1
        k = f"k{self.loops}"
        if kind == "=":
            return f"{x} = {self.expression()}"
        if kind == "swap":
            return f"{x}, {y} = {y}, {x}"
        if kind == "for":
            bounds = [f"{x} & 3", f"{x} & 7, 1, -2", f"{x} & 7, {y} & 7, ({x} & 2) * 2 - 1"]
            head = f"for {k} in range({self.random.choice(bounds)}):\n    {x} = ({x} + {k}) & 63"
            return f"{head}\n{self.block(depth - 1, True)}"
        if kind == "while":
            head = f"{k} = {x} & 3\nwhile {k} > 0:\n    {k} -= 1"
            return f"{head}\n{self.block(depth - 1, True)}"
        text = f"if {self.condition()}:\n{self.block(depth - 1, in_loop)}"
        return f"{text}\nelse:\n{self.block(depth - 1, in_loop)}" if kind == "else" else text

    def source(self):
        return f"def function(a, b, c):\n{self.block(3, False)}\n    return a + 64 * b, c\n"


@ridge.jit
def apply(inputs, outputs, FUNCTION: tl.constexpr):
    row = inputs + 3 * tl.program_id(0)
    first, second = FUNCTION(tl.load(row), tl.load(row + 1), tl.load(row + 2))
    tl.store(outputs + 2 * tl.program_id(0) + tl.arange(0, 2), tl.join(first, second))


@pytest.mark.parametrize("seed", range(12))
def test_random_functions(launch, tmp_path, seed):
    path = tmp_path / "function.py"
    path.write_text(RandomFunction(seed).source())
    function = runpy.run_path(str(path))["function"]
    inputs = np.random.default_rng(seed).integers(0, 64, (24, 3), np.int32)
    outputs = np.zeros((24, 2), np.int32)
    launch(apply, (24,), inputs, outputs, ridge.jit(function), num_warps=1)
    assert outputs.tolist() == [list(function(*row)) for row in inputs.tolist()], path.read_text()


@ridge.jit
def count_down(out, n, step):
    total = 0
    for k in range(n, -4, step):
        total = total * 2 + k
    rounds = 0
    while n > 0:
        n -= 1
        rounds += 1
    tl.store(out, total)
    tl.store(out + 1, rounds)


@pytest.mark.parametrize("n, step", [(1, -1), (5, -3), (-9, 1), (-9, 2), (3, 2)])
def test_steps_and_counters_that_may_be_specialised(launch, n, step):
    out = np.zeros(2, np.int32)
    launch(count_down, (1,), out, n, step)
    values = list(range(n, -4, step))
    assert out.tolist() == [sum(v << i for i, v in enumerate(reversed(values))), max(n, 0)]


@ridge.jit
def choose_buffer(first, second, kinds):
    i = tl.arange(0, 8)
    kind = tl.load(kinds + tl.program_id(0))
    if kind > 0:
        if kind == 3:
            return
        target, value = first + 8 * kind, i * 2
    else:
        target, value = second, -i
    tl.store(target + i, value)


def test_pointers_and_tiles_pass_an_early_return(launch):
    first, second = np.zeros((4, 8), np.int32), np.zeros(8, np.int32)
    launch(choose_buffer, (3,), first, second, np.array([3, 0, 2], np.int32))
    np.testing.assert_array_equal(first, np.outer([0, 0, 2, 0], np.arange(8)))
    np.testing.assert_array_equal(second, -np.arange(8))


@ridge.jit
def power(x, exponent: tl.constexpr = 3):
    return x if exponent == 1 else x * power(x, exponent - 1)


@ridge.jit
def moments(x, out, n):
    i = tl.arange(0, 4)
    sums = [tl.zeros([4], tl.int32) for _ in range(3)]
    for start in range(0, n, 4):
        v = tl.load(x + start + i)
        sums = (sums[0] + v, sums[1] + power(v, exponent=2), sums[2] + power(v))
    for index, total in enumerate(sums):
        tl.store(out + index, total.sum())


def test_tuples_are_carried_and_recursion_unfolds(launch):
    x, out = np.arange(-3, 9, dtype=np.int32), np.zeros(3, np.int32)
    launch(moments, (1,), x, out, x.size)
    assert out.tolist() == [x.sum(), (x**2).sum(), (x**3).sum()]
