"""The pytest plugin behind --every-cuda-kernel."""

import subprocess

import pytest

from tests.virtual_gpu import card
from tools.libraries import open_library


class LaunchCoverage:
    def __init__(self):
        open_library("virtual")
        self._unlaunched = set(card.unlaunched_kernels())
        self._compiled = len(self._unlaunched)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node):
        """Each xdist worker has a card of its own. One that crashed has no output."""
        if hasattr(node, "workeroutput"):
            self._unlaunched.intersection_update(node.workeroutput["unlaunched_kernels"])

    def pytest_sessionfinish(self, session):
        self._unlaunched.intersection_update(card.unlaunched_kernels())
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["unlaunched_kernels"] = list(self._unlaunched)
        elif self._unlaunched:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        launched = self._compiled - len(self._unlaunched)
        terminalreporter.line(f"{launched} of {self._compiled} CUDA kernels ran on the virtual GPU")
        names = "".join(f"FAILED to launch: {name}\n" for name in sorted(self._unlaunched))
        terminalreporter.write(subprocess.check_output(["c++filt", "-p"], input=names, text=True))
