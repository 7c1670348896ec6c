"""One problem of a sweep, with all that a process needs in order to tune it."""

import contextlib
import dataclasses
import json
import socket
import tempfile
from collections.abc import Iterator
from typing import Any

from ridge import _core
from ridge._sweep.devices import reserve
from ridge.errors import Error

Report = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Result:
    problem: str
    report: Report
    # What the store lacks, as JSON.
    records: str = "[]"


@dataclasses.dataclass(frozen=True)
class Task:
    files: _core.ProblemFiles
    # As the store names them.
    kernel: str
    problem: str
    sizes: dict[str, Any]
    # None is the default of the machine that runs it.
    device: str | None
    budget: int | None
    seconds: float | None
    exhaustive: bool
    cache: bool
    # These stand in for the sender's files: its stored records, and the file that `device` names.
    known: str | None = None
    device_file: bytes | None = None

    def run(self) -> Result:
        """Raises only if this machine lacks the device."""
        with self._locate_device() as device, reserve(device):
            try:
                text, failure, records = self._tune(device)
            except (Error, MemoryError) as error:
                return self.fail(str(error))
        report = json.loads(text) | {"host": socket.gethostname(), "error": failure or None}
        return Result(self.problem, report, records)

    def fail(self, cause: str) -> Result:
        heading = {"format": 1, "kernel": self.kernel, "device": self.device, "problem": self.sizes}
        nothing: Report = {"measured": False, "warnings": [], "best": None, "configs": []}
        return Result(self.problem, heading | nothing | {"error": cause})

    def _tune(self, device: str) -> tuple[str, str, str]:
        return self.files.tune(
            self.problem, device, self.budget, self.seconds, self.exhaustive, self.cache, self.known
        )

    @contextlib.contextmanager
    def _locate_device(self) -> Iterator[str]:
        if self.device_file is None:
            yield self.device or _core.get_default_device()
            return
        with tempfile.NamedTemporaryFile(suffix=".toml") as copy:
            copy.write(self.device_file)
            copy.flush()
            yield copy.name
