"""The targets of bench/cpu.py, and the table that says whether they hold."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import geometric_mean

from cpu_timing import Case, Result

LARGE_GEMM = Case("gemm", "4096x4096x4096 NN")
# The share of a core's speed that each core adds, unless the peer itself gains less.
SCALING = 0.9


@dataclass(frozen=True)
class Target:
    label: str
    kind: str
    summarise: Callable[[list[float]], float]
    limit: float
    """A ceiling where the summary is `max`, and otherwise a floor."""

    def judge(self, results: list[Result]) -> str:
        values = [result.value for result in results if result.case.kind == self.kind]
        if not values:
            return ""
        figure = self.summarise(values)
        return show(figure, figure <= self.limit if self.summarise is max else figure >= self.limit)


TARGETS = [
    Target("GEMM over the faster BLAS, geometric mean", "gemm", geometric_mean, 1.03),
    Target("GEMM over the faster BLAS, worst shape", "gemm", min, 0.95),
    Target("GEMM in a GPU's tile, 128 x 128 x 32, worst shape", "gemm 128x128x32", min, 0.8),
    *(
        Target(f"Decoding in {kind} over its ceiling, {which}", f"decoding {kind}", summarise, 0.8)
        for kind in ("fp32", "bf16", "int8", "int4")
        for which, summarise in (("geometric mean", geometric_mean), ("worst case", min))
    ),
    Target("GEMM with bias and GELU over PyTorch's separate ops", "gemm + bias + gelu", min, 1),
    *(
        Target(f"{kind.capitalize()} out of cache over a copy, worst shape", kind, min, 0.8)
        for kind in ("softmax", "layer norm", "axpy", "row sum", "stencil")
    ),
    Target("Softmax in cache over PyTorch, worst shape", "softmax in cache", min, 1.5),
    Target("Causal attention over PyTorch's fused attention", "causal attention", min, 1),
    Target("Liger's forward ops over eager PyTorch, geometric mean", "liger", geometric_mean, 1),
    Target("Scratch memory of a thread, in tiles, most", "scratch", max, 4),
    Target("Compile time in ms, longest", "compile", max, 300),
]


def show(figure: float, holds: bool) -> str:
    return f"{figure:.{0 if figure >= 10 else 2}f} {'holds' if holds else 'MISSED'}"


def judge_scaling(results: dict[int, list[Result]], threads: int) -> str:
    large = {count: r for count, some in results.items() for r in some if r.case == LARGE_GEMM}
    if threads == 1 or not large.keys() >= {1, threads}:
        return ""
    gain = large[1].seconds / large[threads].seconds
    peer_gain = gain * large[1].value / large[threads].value
    return show(gain, gain >= min(SCALING * threads, peer_gain)) + f" (peer {peer_gain:.2f})"


def print_verdicts(results: dict[int, list[Result]]) -> None:
    """Prints the targets that `results`, by number of threads, bear on, as a Markdown table."""
    rows = [
        [target.label, f"{target.limit:g}", *map(target.judge, results.values())]
        for target in TARGETS
    ]
    scaling = [judge_scaling(results, threads) for threads in results]
    rows.append(["Largest GEMM over one thread", f"{SCALING} a thread, or the peer's", *scaling])
    header = ["Figure", "Target", *(f"{n} thread{'s' * (n > 1)}" for n in results)]
    print()
    for row in [header, ["---"] * len(header), *(row for row in rows if any(row[2:]))]:
        print(f"| {' | '.join(row)} |")
