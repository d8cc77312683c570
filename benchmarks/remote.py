"""An object in a process of its own, which runs only while it is asked something."""

from __future__ import annotations

import multiprocessing
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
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
