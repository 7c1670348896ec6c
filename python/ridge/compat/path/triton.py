"""Gives Ridge for `import triton` in any process that has this folder on its path."""

import ridge

ridge.alias_triton()
