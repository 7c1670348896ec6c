"""Checks `ridge roofline --ncu` against a folder of real exports and their known values.

The folder holds the exports and `expected.csv`, whose columns are file, launches, id, time_s,
dram_bytes, fp64_flops, fp32_flops, fp16_flops and tensor_flops. An empty cell means unknown.

    python bench/ncu_exports.py FOLDER
"""

import argparse
import csv
import json
import math
import subprocess
from pathlib import Path

RIDGE = Path(__file__).resolve().parent.parent / "build/bin/ridge"


def find_differences(folder: Path, row: dict[str, str]) -> list[str]:
    command = [str(RIDGE), "roofline", "--json", "--ncu", str(folder / row["file"])]
    points = json.loads(subprocess.check_output(command))["points"]
    point = next(point for point in points if point["id"] == int(row["id"]))
    found = {
        "launches": len(points),
        "time_s": point["time_s"],
        "dram_bytes": point["bytes"]["dram"],
        **{f"{kind}_flops": flops for kind, flops in point["flops_by_type"].items()},
    }

    def agrees(value: float | None, cell: str) -> bool:
        if value is None or not cell:
            return value is None and not cell
        return math.isclose(value, float(cell), rel_tol=1e-6)

    wrong = (key for key, value in found.items() if not agrees(value, row[key]))
    return [f"{key} is {found[key]}, not {row[key] or None}" for key in wrong]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    failures = 0
    for row in csv.DictReader((folder / "expected.csv").read_text().splitlines()):
        differences = find_differences(folder, row)
        print(f"{row['file']}, launch {row['id']}: {'; '.join(differences) or 'right'}")
        failures += bool(differences)
    return 1 if failures else 0


if __name__ == "__main__":
    raise SystemExit(main())
