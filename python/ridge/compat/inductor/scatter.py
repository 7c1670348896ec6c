"""Scatters that add whole rows, as the gradient of an embedding does.

A CPU does atomics an element at a time. A program that takes all rows of its columns needs none.
"""

from collections.abc import Iterable
from typing import Any

import sympy
from torch._inductor.virtualized import V

_LOOP = """
@triton.jit
def add_alone(pointer, value, mask, sem):
    tl.store(pointer, tl.load(pointer, mask) + value.to(pointer.dtype.element_ty), mask)

@triton.jit
def {name}({parameters}):
    for row in range(ynumel):
        take_row(row, {arguments})
"""


def keeps_columns_apart(kernel: Any, index: sympy.Expr) -> bool:
    """Whether `index` is the column plus a multiple of the row's length, plus a constant."""
    if [tree.prefix for tree in kernel.active_range_trees()] != ["y", "x"]:
        return False
    length, entries = kernel.numels["x"], kernel.range_tree_nodes
    terms = index.as_coefficients_dict(*index.free_symbols - length.free_symbols)
    columns = [term for term in terms if term in entries and entries[term].prefix == "x"]
    if len(columns) != 1 or entries[columns[0]].length != length or terms.pop(columns[0]) != 1:
        return False
    is_multiple = V.graph.sizevars.statically_known_multiple_of
    return all(t == 1 or (t.is_Symbol and is_multiple(n, length)) for t, n in terms.items())


def walk_rows(source: str, name: str, names: Iterable[str]) -> str:
    """The kernel inside a loop over its rows, with plain additions for its atomic ones."""
    source = source.replace(f"def {name}(", "def take_row(row, ").replace("tl.program_id(1)", "row")
    parameters = ", ".join(each + ": tl.constexpr" * each.endswith("BLOCK") for each in names)
    loop = _LOOP.format(name=name, parameters=parameters, arguments=", ".join(names))
    return source.replace("tl.atomic_add(", "add_alone(") + loop
