"""Small graphs that between them hold every entry point, for tests/fixtures.

The stored files carry their inputs and results, so what is here matters only to the release that
writes them. A new operator gets a graph of its first case, to the second derivative. For a kernel
that this does not reach, add a function, since a stored file is never written again.
"""

import mindspore as ms
import numpy as np
from mindspore import nn, ops

import ms_ops
from ms_ops._ops import grid_sample as sampling
from ms_ops._runtime.launch import cast
from tests.cases import OPERATORS

from .framework import Net


def _two_derivatives(function):
    """Its result, its gradients, and those of a penalty on them."""

    def loss(*inputs):
        out = function(*inputs)
        return (out * out).sum()

    gradients = ops.GradOperation(get_all=True)(loss)

    def penalty(*inputs):
        total = 0
        for gradient in gradients(*inputs):
            total = total + (gradient * gradient).sum()
        return total

    second = ops.GradOperation(get_all=True)(penalty)

    def call(*inputs):
        return (function(*inputs),) + gradients(*inputs) + second(*inputs)

    return Net(call)


def _bias_add(x, bias):
    return ms_ops.bias_add(ms_ops.bias_add(x, bias, "NHWC", "gelu_erf"), bias)


def _casts(x):
    types = (ms.bfloat16, ms.float64, ms.float16, ms.float32)
    return (cast(cast(cast(cast(x, types[0]), types[1]), types[2]), types[3]),)


def _levels_in_a_row(value, locations, weights):
    return (ms_ops.deformable_attention(value, [(3, 4), (2, 2)], locations, weights),)


def _both_sampling_gradients(image, grid, dout):
    """Only eager calls launch this kernel by themselves."""
    options = {"padding_mode": "circular", "normalized": False}
    return sampling.launch("GridSampleGrad", "grid_sample", options, image, grid, dout)


def _median(x):
    by_index = ms_ops.median(x, 0, True, "higher")[0] * ms_ops.kthvalue(x, 2, 0, True)[0]
    return by_index * ms_ops.nanmedian(x, (-2,), True, "midpoint")[0]


def _quantile_methods(x):
    methods = ("lower", "higher", "midpoint", "linear", "nearest")
    return tuple([ms_ops.nanquantile(x, (0.3, 0.55), 1, False, each) for each in methods])


class _InPlace(nn.Cell):
    def __init__(self):
        super().__init__()
        self.average = ms.Parameter(ms.Tensor(np.arange(5), ms.float32), name="average")
        self.total = ms.Parameter(ms.Tensor(np.arange(5), ms.float32), name="total")

    def construct(self, x):
        ms_ops.moving_average_([self.average], [x], 0.75)
        ms_ops.weighted_sum_([self.total, x], [2.0, 3.0])
        return self.average * 1, self.total * 1


def calls():
    """By name, a Cell that returns a tuple, and its inputs."""
    attention = [(1, 16, 2, 3), (1, 3, 2, 2, 2, 2), (1, 3, 2, 2, 2)]
    table = {
        "bias_add": (_two_derivatives(_bias_add), [(2, 3, 3), (3,)]),
        "casts": (Net(_casts), [(7,)]),
        "levels_in_a_row": (Net(_levels_in_a_row), attention),
        "sampling_gradients": (Net(_both_sampling_gradients), [(1, 2, 3, 4), (1, 5, 2), (1, 2, 5)]),
        "in_place": (_InPlace(), [(5,)]),
        "median": (_two_derivatives(_median), [(6, 3)]),
        "quantile_methods": (Net(_quantile_methods), [(3, 8)]),
    }
    rng = np.random.default_rng(0)
    found = {
        name: (net, [rng.uniform(-0.3 * (len(x) > 1), 1, x).astype(np.float32) for x in shapes])
        for name, (net, shapes) in table.items()
    }
    for operator in OPERATORS:
        case = operator.cases[0]
        net = _two_derivatives(operator.function(ms_ops, case.options))
        found.setdefault(
            operator.name, (net, [x.storage() for x in operator.inputs(case, rng, "float32")])
        )
    return found


def layers():
    """By name, the layers that `layers.pickle` lacks, and one of ours inside a user's."""
    holder = nn.SequentialCell(ms_ops.operations.GeLU())
    holder.function = ms_ops.gelu
    return {
        "GELU": ms_ops.nn.GELU(False),
        "MedianFilter": ms_ops.nn.MedianFilter((3, 5), "symmetric"),
        "GeLU": ms_ops.operations.GeLU(),
        "mint.GELU": ms_ops.mint.nn.GELU(),
        "holder": holder,
    }
