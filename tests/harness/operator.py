"""What an operator supplies to the tests that all operators share."""

import zlib
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np

from .arrays import FLOATS, compute_type, normal


@dataclass(frozen=True)
class Case:
    """A row of the case table."""

    name: str
    shapes: tuple
    options: dict = field(default_factory=dict)
    dtypes: tuple = FLOATS
    # In level0, and in the slow environments: sanitizers, emulators.
    quick: bool = False
    # Also through MindSpore, which takes a hundred times as long as a kernel test.
    framework: bool = False

    def rng(self):
        return np.random.default_rng(zlib.crc32(self.name.encode()))


class KernelCall(NamedTuple):
    kernel: str
    options: dict
    inputs: list
    # The reference's value of each output; None for one that has no meaning.
    expected: list
    # False where a GPU adds floats atomically, so that the last bits depend on the order.
    same_bits_on_gpu: bool = True
    # True where the result has a meaning only for inputs that belong together.
    is_coupled: bool = False


class Operator:
    name: str
    # A module of tests/reference.
    reference: object
    # The first has `framework` set, a few hundred elements at most, and inputs whose first axes
    # `batched` names. It serves the tests that take one example of each operator.
    cases: list
    # The inputs that have the compute type rather than the data's.
    parameters: tuple = ()
    # The inputs whose first axis is the batch.
    batched: tuple = (0,)
    # False where the GPU target calls a built-in. The shared tests then keep to the CPU.
    has_cuda_kernels: bool = True
    # The widest type that the GPU target takes.
    widest_on_gpu: str = "float64"
    # Patterns of mangled CUDA kernel names, and the accesses that must be 128 bits wide in each.
    wide_accesses: ClassVar[dict] = {}
    # The largest values to draw at random, for options that a kernel's time grows with.
    costly_options: ClassVar[dict] = {}

    def inputs(self, case, rng, dtype):
        """Random Arrays, in the types that the kernels take."""
        return [
            normal(rng, shape, compute_type(dtype) if index in self.parameters else dtype)
            for index, shape in enumerate(case.shapes)
        ]

    def function(self, ms_ops, options):
        """The public call as a function from tensors to one tensor, which a graph can compile."""
        raise NotImplementedError

    def kernel_calls(self, case, inputs, rng):
        """Yields a KernelCall for each of the operator's kernels that applies to the case."""
        raise NotImplementedError

    def runs_on(self, backend):
        return self.has_cuda_kernels or backend.is_cpu

    def widest_type(self, target):
        return self.widest_on_gpu if target == "GPU" else "float64"

    def case_with_batch_first(self):
        """An example whose results have the batch as their first axis."""
        return self.cases[0]

    def with_batch(self, case, batch):
        shapes = [
            (batch, *shape[1:]) if index in self.batched else shape
            for index, shape in enumerate(case.shapes)
        ]
        return replace(case, shapes=tuple(shapes))

    def forward(self, case, inputs):
        return self._evaluate(self.reference.forward, case, inputs, _values(inputs))

    def backward(self, case, inputs, dout):
        return self._evaluate(self.reference.backward, case, inputs, _values([*inputs, dout]))

    def forward_derivative(self, case, inputs, directions):
        """The derivative of `forward` along `directions`."""
        stepped = _complex_step(inputs, directions)
        return np.imag(self._evaluate(self.reference.forward, case, inputs, stepped)) / _STEP

    def backward_derivative(self, case, inputs, dout, directions):
        """The derivatives of `backward` along `directions`. Second derivatives being symmetric,
        these are also the gradients of sum(backward * directions) by the inputs."""
        stepped = [*_complex_step(inputs, directions), dout.values + 0j]
        gradients = self._evaluate(self.reference.backward, case, inputs, stepped)
        return [np.imag(gradient) / _STEP for gradient in gradients]

    def _evaluate(self, function, case, inputs, values):
        return function(*values, compute=np.dtype(compute_type(inputs[0].dtype)), **case.options)


_STEP = 2.0**-100


def _values(arrays):
    return [array.values for array in arrays]


def _complex_step(inputs, directions):
    return [x.values + 1j * _STEP * step.values for x, step in zip(inputs, directions)]
