"""The little of Triton's IR bindings that Dynamo needs to find a kernel's written arguments.

The compiler has traced the writes to their parameters already. So the module that Dynamo walks has
one load of each pointer, and one store to each that may be written.
"""

import dataclasses
from collections.abc import Callable, Sequence


class context:
    """Each of Ridge's compilations has a context of its own."""


def load_dialects(context: context) -> None:
    pass


@dataclasses.dataclass
class _Value:
    number: int

    def id(self) -> int:
        return self.number


@dataclasses.dataclass
class _Body(_Value):
    """The function's region, and its only block."""

    arguments: list[_Value]

    def get_num_arguments(self) -> int:
        return len(self.arguments)

    def get_argument(self, index: int) -> _Value:
        return self.arguments[index]

    def get_parent(self) -> "_Body":
        return self


@dataclasses.dataclass
class _Operation:
    name: str
    block: _Body | None = None
    operands: Sequence[_Value] = ()
    regions: Sequence[_Body] = ()
    symbol: str = ""

    def get_name(self) -> str:
        return self.name

    def get_block(self) -> _Body | None:
        return self.block

    def get_num_operands(self) -> int:
        return len(self.operands)

    def get_operand(self, index: int) -> _Value:
        return self.operands[index]

    def get_num_results(self) -> int:
        return 0

    def get_num_regions(self) -> int:
        return len(self.regions)

    def get_region(self, index: int) -> _Body:
        return self.regions[index]

    def get_str_attr(self, name: str) -> str:
        return self.symbol


@dataclasses.dataclass
class Accesses:
    name: str
    is_written: Sequence[bool | None]
    """For each argument; None for a scalar."""

    def verify(self) -> bool:
        """The front end has verified the kernel."""
        return True

    def walk(self, visit: Callable[[_Operation], None]) -> None:
        body = _Body(0, [_Value(i) for i in range(len(self.is_written))])
        for argument, is_written in zip(body.arguments, self.is_written, strict=True):
            if is_written is not None:
                visit(_Operation("tt.load", body, [argument]))
            if is_written:
                visit(_Operation("tt.store", body, [argument]))
        visit(_Operation("tt.return", body))
        visit(_Operation("tt.func", regions=[body], symbol=self.name))
