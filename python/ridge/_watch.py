"""Looks at a kernel's variables while it runs."""

import ast
import collections
import operator
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any

from ridge import _core
from ridge._scope import ScopedFunction
from ridge.errors import KernelWarning

# NumPy has no such types, and float32 holds them exactly.
_WIDENED = ("bf16", "fp8e4nv", "fp8e5")


def _to_array(type_name: str, shape: list[int], data: bytes) -> Any:
    import numpy as np

    if type_name in _WIDENED:
        return np.array(_core.decode_floats(type_name, data), np.float32).reshape(shape)
    dtype = "?" if type_name == "i1" else f"{type_name[0]}{int(type_name.lstrip('iufp')) // 8}"
    return np.frombuffer(data, dtype).reshape(shape).copy()


def _to_constant(text: str) -> Any:
    """What Python cannot read back, such as a type or a function, stays text."""
    try:
        return float(text) if text in ("inf", "-inf", "nan") else ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return text


def _gather_tuples(values: dict[str, Any]) -> dict[str, Any]:
    """Turns `{"a.0": x, "a.1": y}` into `{"a": (x, y)}`, and fields into a named tuple."""
    groups: dict[str, dict[str, Any]] = {}
    for path, value in values.items():
        name, _, rest = path.partition(".")
        groups.setdefault(name, {})[rest] = value
    return {
        name: items[""] if "" in items else _make_tuple(_gather_tuples(items))
        for name, items in groups.items()
    }


def _make_tuple(items: dict[str, Any]) -> tuple[Any, ...]:
    if any(map(str.isdigit, items)):
        return tuple(items.values())
    return collections.namedtuple("Record", list(items), rename=True)(*items.values())


def _find_statement(kernel: ScopedFunction, line: int | str) -> tuple[int, int]:
    """The first and last line of the statement at `line`, without any block that it has."""
    function, lines, start = kernel.fn, kernel._source.splitlines(keepends=True), kernel._line
    if isinstance(line, str):
        found = [start + i for i, text in enumerate(lines) if line in text]
        if len(found) != 1:
            raise ValueError(
                f"{len(found)} lines of '{function.__name__}' contain {line!r}; exactly one must"
            )
        line = found[0]
    line = operator.index(line)
    # The header lets any indentation parse.
    tree = ast.parse("if 1:\n" + textwrap.indent("".join(lines), " "))
    ast.increment_lineno(tree, start - 2)
    for node in ast.walk(tree.body[0]):
        if (
            isinstance(node, ast.stmt)
            and not isinstance(node, ast.FunctionDef)
            and node.lineno >= start
        ):
            body = getattr(node, "body", None)
            last = max(body[0].lineno - 1, node.lineno) if body else node.end_lineno or node.lineno
            if node.lineno <= line <= last:
                return node.lineno, last
    raise ValueError(
        f"'{function.__name__}' has no statement on line {line}; it takes lines {start} to "
        f"{start + len(lines) - 1} of {function.__code__.co_filename}"
    )


class Watch(list[dict[str, Any]]):
    """The variables at a line of a kernel, once for each time that one program has passed it."""

    def __init__(
        self, kernel: ScopedFunction, line: int | str, program: Sequence[int], stop: bool
    ) -> None:
        super().__init__()
        self.file = kernel.fn.__code__.co_filename
        self._lines = _find_statement(kernel, line)
        self.line = self._lines[0]
        self.program = (*program, 0, 0)[:3]
        self._function, self._stop = kernel.fn, stop

    def __enter__(self) -> "Watch":
        _core.watches.append(self)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        _core.watches[:] = [watch for watch in _core.watches if watch is not self]
        if kind is None and not self:
            message = f"program {self.program} never reached {self.file}:{self.line}"
            warnings.warn(message, KernelWarning, stacklevel=2)

    def _receive(self, values: list[tuple[str, str, list[int], bytes]]) -> None:
        variables = _gather_tuples(
            {
                name: _to_array(type_name, shape, data)
                if type_name
                else _to_constant(data.decode())
                for name, type_name, shape, data in values
            }
        )
        self.append(variables)
        if self._stop:
            # A frame that has the kernel's file, line and variables, for the debugger to show.
            code = compile("\n" * (self.line - 1) + "breakpoint()", self.file, "exec")
            scope = self._function.__globals__ | variables
            exec(code.replace(co_name=self._function.__name__), scope, dict(variables))


def watch(
    kernel: Any, line: int | str, program: int | Sequence[int] = 0, *, stop: bool = False
) -> Watch:
    """Within a `with` block, captures the variables of a @jit function at one of its lines.

    `line` is its number in the file, or text that only that line contains. Each time that `program`
    has run the line, the result gets a dict of NumPy arrays by name, and with `stop` the debugger
    is entered. Launches that contain the line run in the reference interpreter.
    """
    while not isinstance(kernel, ScopedFunction) and hasattr(kernel, "fn"):
        kernel = kernel.fn
    if not isinstance(kernel, ScopedFunction):
        raise TypeError(f"watch takes a @jit function, not {kernel!r}")
    ids = [operator.index(i) for i in (program if isinstance(program, Sequence) else [program])]
    if not 1 <= len(ids) <= 3 or not all(0 <= i < 2**31 for i in ids):
        raise ValueError(f"program is {program}; it must be one to three ids from 0 to 2**31 - 1")
    return Watch(kernel, line, ids, stop)
