"""What all kinds of random kernel share: loops, arguments and launch options."""

import contextlib

from kernel_writer import MAX_TRIPS
from memory_accesses import MAX_PITCH
from tiled_operands import TiledOperands

MAX_N = 160
HINTS = ["flatten", "warp_specialize"]


class KernelKind(TiledOperands):
    """A subclass names its `kind`, and its `write_output` writes a part of the kernel."""

    integers = ("n", "stride", "pitch", "iterations")
    is_resident = False
    grid = None

    @contextlib.contextmanager
    def loop(self):
        count = self.choose.pick(["iterations"] * 4 + ["iterations - pid", "2", None])
        count = count or f"{self.table('pid')} % {MAX_TRIPS + 1}"
        k = self.name("0")
        forms = [f"for {k}_ in range({count}):"] * 3 + [
            f"for {k}_ in range(({count}) - 1, -1, -1):"
        ]
        forms += [f"for {k}_ in tl.range({count}, num_stages={stages}):" for stages in (2, 3)]
        forms += [f"for {k}_ in tl.range({count}, {hint}=True):" for hint in HINTS]
        forms += [f"for {k}_ in range(pid, {count}, 2):", f"for {k}_ in tl.static_range(2):"]
        header = self.choose.pick([*forms, f"while {k} < {count}:"])
        is_while = header.startswith("while")
        with self.block(header, k if is_while else f"{k}_"):
            yield
            if is_while:
                self.emit(f"{k} += 1")

    def choose_arguments(self):
        """Two sets, which share their compiled code."""
        n = self.choose.pick(
            [(7, 29), (13, 131), (70, 3), (16, 48), (MAX_N, 32), (128, 64), (1, 1)]
        )
        iterations = self.choose.pick([(2, 3), (3, 0), (MAX_TRIPS, 2), (4, 0), (1, 1)])
        stride, pitch = (
            self.choose.pick([64, 16, 37, 131, 1]),
            self.choose.pick([64, 16, MAX_PITCH]),
        )
        return [(size, stride, pitch, count) for size, count in zip(n, iterations, strict=True)]

    def choose_options(self, optimisations):
        per_thread = self.choose.pick([16, 16, 16, 32, 32, 64])
        fewest = min(max(self.largest_tile // (32 * per_thread), 1), 8)
        odds = self.choose.pick([0, 0, 0.1, 0.1, 0.5])
        return {
            "num_warps": max(fewest, self.choose.pick([1, 2, 4, 4, 4, 8, 16])),
            "num_stages": self.choose.pick([1, 2, 3, 3, 4, 5]),
            "disabled_optimisations": self.choose.subset(optimisations, odds),
            "specialise_warps": self.choose.chance(0.4),
            "num_ctas": self.choose.pick([1, 1, 1, 2, 2, 4]),
        }
