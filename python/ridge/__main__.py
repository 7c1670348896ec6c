"""Runs a program written for Triton on Ridge, unchanged."""

import argparse
import os
import runpy
import sys

from ridge._alias import alias_in_subprocesses, alias_triton


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ridge", description=__doc__)
    parser.add_argument("-m", action="store_true", help="take PROGRAM as the name of a module")
    parser.add_argument("program", metavar="PROGRAM", help="a Python script")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, default=[], help="its arguments")
    options = parser.parse_args()
    if not options.m and not os.path.exists(options.program):
        parser.exit(1, f"{parser.prog}: error: cannot open '{options.program}': no such file\n")

    alias_triton()
    alias_in_subprocesses()
    sys.argv = sys.argv[2 if options.m else 1 :]
    if options.m:
        runpy.run_module(options.program, run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = os.path.dirname(os.path.realpath(options.program))
        runpy.run_path(options.program, run_name="__main__")


if __name__ == "__main__":
    main()
