"""The cases of bench/cpu_wide.py."""

from . import counting, elementwise, held_out, moving, packed, products, reducing
from .case import CASES, Case, Problem

__all__ = [
    "CASES",
    "Case",
    "Problem",
    "counting",
    "elementwise",
    "held_out",
    "moving",
    "packed",
    "products",
    "reducing",
]
