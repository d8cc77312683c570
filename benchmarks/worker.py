"""One library in a process of its own, which runs only while it is asked something."""

from __future__ import annotations

import multiprocessing
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from tools.libraries import open_library, watch_paths

from . import libraries, limits, measure
from .operators import WORKLOADS
from .workload import Row


class Worker:
    """What the process can be asked. Only plain Python values pass, since NumPy versions differ."""

    def __init__(self, library: str, threads: int) -> None:
        self._library, self._threads = library, threads
        self._row: Row | None = None
        self._drawn: tuple[Any, Any] = ([], None)
        self._prepared: libraries.Prepared | None = None

    def configure(self) -> dict[str, str]:
        return libraries.configure(self._library, self._threads)

    def operations_per_ms(self, seconds: float) -> float:
        return limits.operations_per_ms(seconds)

    def answer(self, row: Row, name: str) -> list[list[float]]:
        return measure.expected_answer(WORKLOADS[row.operator], row, *self._operands(row, name))

    def prepare(self, row: Row, name: str, answer: Any) -> dict[str, Any] | None:
        """Sets up the call that `sample` times, and checks it. None if the library has none."""
        self._prepared = None
        operands, before = self._operands(row, name), _peak_megabytes()
        try:
            self._prepared = libraries.prepare(
                self._library, WORKLOADS[row.operator], row, *operands, self._threads
            )
            if self._prepared is None:
                return None
            with watch_paths(open_library("cpu")) as log:
                outcome: dict[str, Any] = {
                    "agrees": measure.is_right(self._prepared, answer, row.dtype)
                }
        except Exception as error:
            # Rivals lack kernels for some types, and each says so in its own way.
            if self._library in libraries.OURS:
                raise
            return measure.failure(error)
        if row.group == "large":
            outcome["peak_mb"] = _peak_megabytes() - before
        return {**outcome, "paths": log.taken}

    def sample(self, seconds: float) -> list[float]:
        assert self._prepared is not None
        return measure.sample_calls(self._prepared.call, seconds)

    def _operands(self, row: Row, name: str) -> tuple[Any, Any]:
        if row != self._row:
            self._row, self._drawn = row, measure.draw(WORKLOADS[row.operator], row)
        inputs, dout = self._drawn
        return inputs, dout if name == "both" else None


def _peak_megabytes() -> float:
    """Not from getrusage, which starts at the parent's peak."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


class Remote:
    """Calls a Worker's methods. Between calls it is stopped, or its idle threads would spin."""

    def __init__(self, process: subprocess.Popen[bytes], connection: Connection) -> None:
        self._process, self._connection = process, connection

    def ask(self, method: str, *arguments: Any) -> Any:
        self._process.send_signal(signal.SIGCONT)
        self._connection.send((method, arguments))
        answer = self._connection.recv()
        self._process.send_signal(signal.SIGSTOP)
        return answer


@contextmanager
def start(python: str, library: str, threads: int) -> Iterator[Remote]:
    near, far = multiprocessing.Pipe()
    command = [python, "-m", __name__, library, str(threads), str(far.fileno())]
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads), "GLOG_v": "4"}
    with subprocess.Popen(command, env=environment, pass_fds=[far.fileno()]) as process:
        far.close()
        try:
            yield Remote(process, near)
        finally:
            process.kill()


def _serve(library: str, threads: str, descriptor: str) -> None:
    worker, connection = Worker(library, int(threads)), Connection(int(descriptor))
    with suppress(EOFError):
        while True:
            method, arguments = connection.recv()
            connection.send(getattr(worker, method)(*arguments))


if __name__ == "__main__":
    _serve(*sys.argv[1:])
