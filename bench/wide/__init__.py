"""The cases of bench/cpu_wide.py."""

from . import elementwise, held_out, products
from .case import CASES, Case, Problem

__all__ = ["CASES", "Case", "Problem", "elementwise", "held_out", "products"]
