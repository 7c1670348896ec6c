"""The cases that are set aside. Do not work on the compiler with their times in view:
they show whether a gain carries over to kernels that nobody has looked at.
"""

from . import indexing, products, updating

__all__ = ["indexing", "products", "updating"]
