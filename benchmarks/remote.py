"""Work in a process of its own."""

from __future__ import annotations

import multiprocessing
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

#: For rivals. glibc would give each large result back to the system, and the next call would spend
#: most of its time on page faults, which MindSpore's pool spares us. Our results also lie on huge
#: pages, so theirs do too.
KEEP_MEMORY = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(16 * 10**9),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


class Remote:
    """Calls the object's methods. Between calls it is stopped, or its idle threads would spin."""

    def __init__(self, process: subprocess.Popen[bytes], connection: Connection) -> None:
        self._process, self._connection = process, connection

    def ask(self, method: str, *arguments: Any) -> Any:
        return self.exchange((method, arguments))

    def exchange(self, message: Any) -> Any:
        self._process.send_signal(signal.SIGCONT)
        self._connection.send(message)
        answer = self._connection.recv()
        self._process.send_signal(signal.SIGSTOP)
        return answer


@contextmanager
def start(
    kind: type, *arguments: Any, variables: Mapping[str, str], python: str = sys.executable
) -> Iterator[Remote]:
    """Makes `kind(*arguments)` in a new interpreter, with more environment variables."""
    near, far = multiprocessing.Pipe()
    command = [python, "-m", __name__, str(far.fileno())]
    environment = {**os.environ, "GLOG_v": "4", **variables}
    with subprocess.Popen(command, env=environment, pass_fds=[far.fileno()]) as process:
        far.close()
        try:
            remote = Remote(process, near)
            remote.exchange((kind, arguments))
            yield remote
        finally:
            process.kill()


class Restarting(AbstractContextManager["Restarting"]):
    """Calls functions in another process, and in a new one after any of them has failed."""

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return self._pool.submit(function, *arguments).result()
        except Exception:
            self._pool.shutdown()
            self._start()
            raise

    def __exit__(self, *error: object) -> None:
        self._pool.shutdown()


def _serve(connection: Connection) -> None:
    kind, arguments = connection.recv()
    served = kind(*arguments)
    connection.send(None)
    with suppress(EOFError):
        while True:
            method, arguments = connection.recv()
            connection.send(getattr(served, method)(*arguments))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
