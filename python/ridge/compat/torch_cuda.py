"""Lets `torch.cuda` describe the emulated card on a machine that has no CUDA.

A library that sees Triton's target "cuda" goes on to ask PyTorch which card that is. CUDA stays
unavailable, so tensors are made on the host.
"""

import functools
import os
import sys
import types
from collections.abc import Callable
from typing import Any

from ridge.compat import card

_DEFAULT_SHARED_BYTES = 48 << 10


def _describe(device: Any = None) -> types.SimpleNamespace:
    limits, typical = card.get_properties(), card.describe_typical_card()
    major, minor = divmod(int(card.get_target().arch), 10)
    return types.SimpleNamespace(
        name=typical["name"],
        major=major,
        minor=minor,
        multi_processor_count=limits["multiprocessor_count"],
        max_threads_per_multi_processor=limits["max_threads_per_sm"],
        max_threads_per_block=1024,
        regs_per_multiprocessor=limits["max_num_regs"],
        warp_size=limits["warpSize"],
        shared_memory_per_block=_DEFAULT_SHARED_BYTES,
        shared_memory_per_block_optin=limits["max_shared_mem"],
        shared_memory_per_multiprocessor=limits["shared_mem_per_sm"],
        L2_cache_size=int(typical["l2_bytes"]),
        total_memory=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
    )


_ANSWERS: dict[str, Callable[..., Any]] = {
    "current_device": lambda: 0,
    "device_count": lambda: 1,
    "get_device_capability": lambda device=None: divmod(int(card.get_target().arch), 10),
    "get_device_name": lambda device=None: _describe().name,
    "get_device_properties": _describe,
    "synchronize": lambda device=None: None,
}


def _select_nothing(self: Any, device: Any) -> None:
    """With the index -1, `with torch.cuda.device(...)` does nothing."""
    self.idx = self.prev_idx = -1


def _answer_first(original: Callable[..., Any], answer: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def query(*args: Any, **kwargs: Any) -> Any:
        # PyTorch itself would go on to use the card, as for the state of its random numbers.
        caller = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0]
        return (answer if caller != "torch" and card.is_emulated() else original)(*args, **kwargs)

    return query


@functools.cache
def _install(cuda: types.ModuleType) -> None:
    if not cuda.is_available():
        for name, answer in _ANSWERS.items():
            setattr(cuda, name, _answer_first(getattr(cuda, name), answer))
        cuda.device.__init__ = _answer_first(cuda.device.__init__, _select_nothing)


def present_emulated_card(torch: types.ModuleType | None) -> None:
    if torch and card.is_emulated():
        _install(torch.cuda)
