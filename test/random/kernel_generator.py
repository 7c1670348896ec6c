"""Writes random well-typed kernels, each as a file that also says how to launch it."""

from cooperating_kernels import CooperatingKernels
from exact_kernels import ExactKernels
from inexact_kernels import InexactKernels
from wrapping_kernels import WrappingKernels

KINDS = [ExactKernels] * 4 + [InexactKernels, WrappingKernels] * 2 + [CooperatingKernels]

# What a kernel may name outside itself. Globals change after their use in a `def`, as Python lets
# them, so that only the function's object tells its defaults and annotations.
GLOBALS = {
    "IN_TRITON": 'IN_TRITON = tl.constexpr(ridge.__name__ == "triton")',
    "Integer": "Integer = tl.int64",
    "LINE": """\
Line = collections.namedtuple("Line", "slope offset")
LINE = tl.constexpr(Line(0.75, 0.125))""",
    "scaled": """\
FACTOR = tl.constexpr(0.75)
@ridge.jit
def scaled(x, factor=FACTOR):
    return x * factor
FACTOR = tl.constexpr(2.0)""",
    "compose": """\
@ridge.jit
def compose(scale, shift, next_scale, next_shift):
    return scale * next_scale, shift * next_scale + next_shift""",
    "larger": """\
@ridge.jit
def larger(a, b):
    is_first = a > b
    if (tl.zeros([1], tl.int1) + a).dtype.is_floating():
        is_first |= a != a
    return tl.where(is_first, a, b)""",
}


def generate(choices, optimisations, kinds=KINDS):
    """The text of a file that `trial.py` can run."""
    generator = choices.pick(kinds)(choices)
    generator.emit("pid = tl.program_id(0)")
    for _ in range(choices.pick([1, 1, 1, 2])):
        with choices.part():
            generator.write_output()
    arguments, options = generator.choose_arguments(), generator.choose_options(optimisations)
    odds = 0 if generator.is_regular else 0.2
    arrays = {name: (*spec, int(choices.chance(odds))) for name, spec in generator.arrays.items()}
    parameters = ", ".join([*arrays, *generator.integers, "ON_GPU: tl.constexpr"])
    kernel = "\n".join([f"def kernel({parameters}):", *generator.scope.lines])
    prelude = "".join(f"{text}\n\n" for name, text in GLOBALS.items() if name in kernel)
    ending = "\nInteger = tl.int32\n" * ("Integer" in kernel)
    imports = "import collections\n\n" * ("collections" in prelude)
    return f"""\
# {generator.kind}
{imports}import ridge
import ridge.language as tl

ARRAYS = {arrays}
ARGUMENTS = {arguments}
GRID = {generator.grid}
OPTIONS = {options}
IS_MODELLED, IS_RESIDENT = {generator.is_modelled}, {generator.is_resident}

{prelude}
@ridge.jit
{kernel}
{ending}"""
