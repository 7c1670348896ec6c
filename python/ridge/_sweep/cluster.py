"""Hands a sweep's tasks to the workers of a Dask cluster, one at a time to each device."""

import collections
import contextlib
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import distributed

from ridge._sweep.devices import identify
from ridge._sweep.task import Result, Task
from ridge.errors import Error

# How often to look for workers that have come or gone.
_POLL_SECONDS = 0.25
# For a task that raises or is stranded. Dask itself moves one whose worker is lost, a few times.
_MAX_ATTEMPTS = 3
_ALL_DIED = "every worker that took it died"


class _Submission(NamedTuple):
    task: Task
    future: distributed.Future
    # Of the worker that it was meant for, if any.
    address: str | None


class Dispatcher:
    """Iterating over it gives each task's result, in the order that they end."""

    def __init__(self, client: distributed.Client, tasks: list[Task]) -> None:
        self._client = client
        self._device = tasks[0].device
        self._waiting = collections.deque(tasks)
        self._attempts: collections.Counter[str] = collections.Counter()
        # By address: the identity of each worker's device, or why it is of no use.
        self._workers: dict[str, str | BaseException] = {}
        self._running: dict[str, _Submission] = {}

    def __iter__(self) -> Iterator[Result]:
        while self._waiting or self._running:
            self._meet_workers()
            yield from self._recall_stranded()
            self._start_tasks()
            self._wait()
            yield from self._collect_results()

    def close(self) -> None:
        """Withdraws what has not ended. A worker still finishes the problem that it is on."""
        self._client.cancel([each.future for each in self._running.values()])

    def _meet_workers(self) -> None:
        present = self._client.nthreads()
        self._workers = {a: found for a, found in self._workers.items() if a in present}
        if new := [address for address in present if address not in self._workers]:
            answers = self._client.run(identify, self._device, workers=new, on_error="return")
            for address, answer in answers.items():
                # One that cannot be reached is asked again, unless it has left by then.
                if not isinstance(answer, OSError):
                    self._workers[address] = answer or address
                if isinstance(answer, BaseException):
                    warnings.warn(f"leaving out {address}: {answer}", RuntimeWarning, stacklevel=5)
        causes = [found for found in self._workers.values() if isinstance(found, BaseException)]
        if present and len(causes) == len(present):
            raise Error(f"no worker can run the sweep: {causes[0]}") from causes[0]

    def _recall_stranded(self) -> Iterator[Result]:
        """Dask moves a lost worker's task only if another is there at that moment. Otherwise the
        task waits for the old address, whatever workers join later."""
        for device, (task, future, address) in list(self._running.items()):
            if address is None or address in self._workers:
                continue
            is_moved = any(future.key in keys for keys in self._client.processing().values())
            if not is_moved and not future.done():
                future.cancel()
                del self._running[device]
                yield from self._retry(task, _ALL_DIED)

    def _retry(self, task: Task, cause: str) -> Iterator[Result]:
        """Queues the task again, or after too many attempts gives its failure."""
        self._attempts[task.problem] += 1
        if self._attempts[task.problem] < _MAX_ATTEMPTS:
            self._waiting.append(task)
        else:
            yield task.fail(cause)

    def _start_tasks(self) -> None:
        devices: dict[str, str | None] = {
            found: address for address, found in self._workers.items() if isinstance(found, str)
        }
        # With no worker yet, a task that may run anywhere makes an adaptive cluster start one.
        for device, address in (devices or {"": None}).items():
            if self._waiting and device not in self._running:
                task = self._waiting.popleft()
                future = self._client.submit(
                    task.run, pure=False, workers=address, allow_other_workers=bool(address)
                )
                self._running[device] = _Submission(task, future, address)

    def _wait(self) -> None:
        futures = [each.future for each in self._running.values()]
        with contextlib.suppress(distributed.TimeoutError, distributed.CancelledError):
            distributed.wait(futures, timeout=_POLL_SECONDS, return_when="FIRST_COMPLETED")

    def _collect_results(self) -> Iterator[Result]:
        for device, (task, future, _) in list(self._running.items()):
            if not future.done():
                continue
            del self._running[device]
            try:
                result = future.result()
            except distributed.KilledWorker:
                result = task.fail(_ALL_DIED)
            except Exception as error:
                yield from self._retry(task, f"{type(error).__name__}: {error}")
                continue
            yield result
