"""Runs the formatters, linters and type checker. Needs a build made with Clang in build/.

clang-tidy skips a file that has passed with the same contents, headers and settings.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ridge-lint"
CLANG_FORMAT = "clang-format-22"
CLANG_TIDY = "clang-tidy-22"
INCLUDE = re.compile(r'^#?include "([^"]+)"', re.MULTILINE)


def run(*command: str | Path) -> bool:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode:
        print(done.stdout + done.stderr, end="", flush=True)
    return done.returncode == 0


def find_sources(folders: list[str], *suffixes: str) -> list[Path]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "--", *folders]
    names = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return [ROOT / name for name in names if name.endswith(suffixes) and (ROOT / name).is_file()]


@functools.cache
def digest(path: Path) -> str:
    """Covers the file and every header of ours that it includes, generated ones too."""
    text = path.read_text()
    headers = [
        root / name for name in INCLUDE.findall(text) for root in (ROOT, BUILD / "generated")
    ]
    parts = [text, *(digest(header) for header in headers if header.is_file())]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


@functools.cache
def tidy_settings() -> str:
    version = subprocess.check_output([CLANG_TIDY, "--version"], text=True).splitlines()[0]
    return version + digest(ROOT / ".clang-tidy")


def stamp(source: Path) -> Path:
    return PASSED / hashlib.sha256((tidy_settings() + digest(source)).encode()).hexdigest()


def tidy_together(sources: list[Path]) -> bool:
    """Checks the sources as one unit, since nearly all of the time goes to MLIR's headers."""
    first, *others = sources
    includes = [f"--extra-arg=-include{source}" for source in others]
    command = [CLANG_TIDY, "--quiet", f"-p={BUILD}", str(first), *includes]
    stamps = [stamp(source) for source in sources]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        for path in stamps:
            path.touch()
    elif others and "[clang-diagnostic-" in done.stdout:  # their private names clash
        half = len(sources) // 2
        return all([tidy_together(sources[:half]), tidy_together(sources[half:])])
    else:
        print(done.stdout + done.stderr, end="", flush=True)
    return done.returncode == 0


def tidy(sources: list[Path]) -> bool:
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    flags = {Path(entry["file"]): entry["command"].split(" -o ")[0] for entry in commands}
    batches: dict[tuple[Path, str], list[Path]] = {}
    for source in sources:
        if source in flags and not stamp(source).exists():
            batches.setdefault((source.parent, flags[source]), []).append(source)

    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(tidy_together, batches.values())))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", help="look only at these files and folders")
    parser.add_argument("--format", action="store_true", help="format in place and check nothing")
    args = parser.parse_args()
    cpp = find_sources(args.folders, ".c", ".cpp", ".h", ".cu")
    python = find_sources(args.folders, ".py", ".pyi")
    ruff = [sys.executable, "-m", "ruff"]

    results = []
    if cpp:
        mode = ["-i"] if args.format else ["--dry-run", "--Werror"]
        results.append(run(CLANG_FORMAT, *mode, *cpp))
    if python:
        mode = [] if args.format else ["--diff"]
        results.append(run(*ruff, "format", "--force-exclude", *mode, *python))
    if python and not args.format:
        results.append(run(*ruff, "check", "--force-exclude", *python))
        results.append(run(sys.executable, "-m", "mypy"))
    if cpp and not args.format:
        results.append(tidy(cpp))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
