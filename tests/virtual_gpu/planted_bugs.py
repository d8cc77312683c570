"""Runs the operator of planted_bugs.cu."""

import numpy as np

from tests.harness.arrays import Array

_INPUT = Array.of(np.arange(256), "float32")
EXPECTED = _INPUT.values.reshape(4, 64)[:, ::-1].ravel()


def run(backend, bug):
    return backend.run("Reverse", {"bug": bug}, [_INPUT])[0].values
