"""An operator's reference against PyTorch's autograd on another formulation, in float64."""

import numpy as np
import pytest

from tests.harness.arrays import Array, assert_close, normal

torch = pytest.importorskip("torch", reason="PyTorch is the oracle, and is not installed")


def assert_agrees(operator, case, oracle, inputs=None, derivatives=2):
    rng = case.rng()
    inputs = inputs or operator.inputs(case, rng, "float64")
    directions = [normal(rng, each.shape, "float64") for each in inputs]
    out = operator.forward(case, inputs)
    dout = normal(rng, out.shape, "float64")
    leaves = [torch.tensor(each.values, requires_grad=True) for each in (*inputs, dout)]

    def gradients(total):
        return torch.autograd.grad(total, leaves, create_graph=True, materialize_grads=True)

    theirs = [oracle(*leaves[:-1])]
    theirs += gradients((theirs[0] * leaves[-1]).sum())[:-1]
    ours = [out, *operator.backward(case, inputs, dout)]
    if derivatives == 2:
        along = zip(theirs[1:], directions)
        theirs += gradients(sum((x * torch.tensor(step.values)).sum() for x, step in along))
        ours += operator.backward_derivative(case, inputs, dout, directions)
        ours.append(operator.forward_derivative(case, inputs, directions))
    assert len(ours) == len(theirs)
    for got, want in zip(ours, theirs):
        assert_close(Array(np.asarray(got), "float64"), want.detach().numpy())
