"""Runs a program written for Triton on Ridge, unchanged."""

import argparse
import contextlib
import os
import runpy
import sys
from pathlib import Path

from ridge import _core, _roofline
from ridge._alias import alias_in_subprocesses, alias_triton
from ridge.errors import Error


def _read_output(text: str) -> Path:
    """A mistake in it must show before the program has run."""
    path = Path(text).absolute()
    if path.suffix not in _roofline.FORMS:
        raise argparse.ArgumentTypeError(f"'{text}' must end in {', '.join(_roofline.FORMS)}")
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write '{text}'")
    return path


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ridge", description=__doc__)
    parser.add_argument(
        "--roofline",
        type=_read_output,
        metavar="OUT",
        help="place every launch on the roofline, and write that as .html, .json or .svg",
    )
    parser.add_argument(
        "--device", metavar="D", help="set RIDGE_DEVICE, as to a card to predict for"
    )
    parser.add_argument("-m", action="store_true", help="take PROGRAM as the name of a module")
    parser.add_argument("program", metavar="PROGRAM", help="a Python script")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, default=[], help="its arguments")
    options = parser.parse_args()
    if not options.m and not os.path.exists(options.program):
        parser.exit(1, f"{parser.prog}: error: cannot open '{options.program}': no such file\n")
    if options.device:
        os.environ["RIDGE_DEVICE"] = options.device
        try:
            _core.get_compute_capability(options.device)
        except Error as error:
            parser.exit(1, f"{parser.prog}: {error}\n")

    alias_triton()
    alias_in_subprocesses()
    # The parser drops a `--` after the program's name, which is the program's to see.
    own = len(sys.argv) - len(options.arguments) - 1
    sys.argv = sys.argv[own - (sys.argv[own] == "--") :]
    recording = options.roofline and _roofline.record_program(options.roofline)
    with recording or contextlib.nullcontext():
        if options.m:
            runpy.run_module(options.program, run_name="__main__", alter_sys=True)
        else:
            sys.path[0] = os.path.dirname(os.path.realpath(options.program))
            runpy.run_path(options.program, run_name="__main__")


if __name__ == "__main__":
    main()
