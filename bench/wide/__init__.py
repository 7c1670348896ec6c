"""The cases of bench/cpu_wide.py."""

from . import assorted, counting, elementwise, held_out, moving, packed, products, reducing
from .case import CASES, Case, Problem

__all__ = [
    "CASES",
    "Case",
    "Problem",
    "assorted",
    "counting",
    "elementwise",
    "held_out",
    "moving",
    "packed",
    "products",
    "reducing",
]
