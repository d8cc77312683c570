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
from ms_ops._ops.batch_norm import over_batch, with_statistics
from ms_ops._ops.decoding import attention_half, mlp_half
from ms_ops._ops.hardtanh import clamp
from ms_ops._ops.move_channels import channels_first, channels_last
from ms_ops._ops.rotary import rotary_embedding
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


class _Optimizers(nn.Cell):
    def __init__(self):
        super().__init__(auto_prefix=False)
        self.first, self.second = (
            ms.Parameter(ms.Tensor(np.arange(5), ms.float32), name=name) for name in "ab"
        )
        groups = [{"params": [self.first]}, {"params": [self.second], "amsgrad": True}]
        self.optimizer = ms_ops.mint.optim.AdamW(groups, 0.25)
        # MindSpore exports only the Parameters that a Cell holds itself.
        own = self.optimizer.param_groups
        self.state = ms.ParameterTuple([own[0]["lr"], own[1]["lr"], *own[1]["max_exp_avg_sq"]])

    def construct(self, gradient):
        self.optimizer((gradient, -gradient))
        return self.first * 1, self.second * 1


def _channels(x):
    return channels_first(channels_last(x) * x[0, :, 0])


def _decoding(x, tables, cache, mask, scales, weight):
    operands = (tables, tables, cache, cache, mask, scales, weight, weight, weight, weight)
    x, keys, values = attention_half(x, 0.25, 0.5, *operands)
    return mlp_half(x, 0.25, scales, weight, weight, weight), keys, values


def _masked_attention(query, key, value, mask):
    # The values are centred, so that the gradient of the scores is no small difference.
    return ms_ops.scaled_dot_product_attention(query, key, value - 0.35, mask, is_causal=True)


def _batch_norm(x, weight, bias):
    out = over_batch(x, weight, bias, 0.25)[0] * x
    return with_statistics(out, ms.Tensor([0.5, -1.0]), ms.Tensor([2.0, 0.25]), weight, bias, 0.25)


def _hardtanh(x):
    return clamp(x, 0.0, 0.5) * x


def _classes(x):
    return ms_ops.cross_entropy(x, ms.Tensor([2, -100, 0]), label_smoothing=0.25)


#: Their kernels are the CPU's alone, and nothing else takes their place.
CPU_ONLY = ("decoding", "hardtanh")
#: The kernels that only eager mode launches.
NEVER_IN_A_GRAPH = {"StridedCopy", "Arithmetic", "SumToShape"}


def calls():
    """By name, a Cell that returns a tuple, and its inputs."""
    attention = [(1, 16, 2, 3), (1, 3, 2, 2, 2, 2), (1, 3, 2, 2, 2)]
    masked = [(2, 3, 4), (2, 5, 4), (2, 5, 3), (3, 5)]
    decoding = [(2, 1, 8), (1, 1, 4), (2, 2, 3, 4), (1, 1, 1, 4), (8,), (8, 8)]
    table = {
        "bias_add": (_two_derivatives(_bias_add), [(2, 3, 3), (3,)]),
        "casts": (Net(_casts), [(7,)]),
        "levels_in_a_row": (Net(_levels_in_a_row), attention),
        "sampling_gradients": (Net(_both_sampling_gradients), [(1, 2, 3, 4), (1, 5, 2), (1, 2, 5)]),
        "in_place": (_InPlace(), [(5,)]),
        "optimizers": (_Optimizers(), [(5,)]),
        "rotary": (_two_derivatives(rotary_embedding), [(2, 3, 8), (1, 3, 4), (1, 3, 4)]),
        "channels": (_two_derivatives(_channels), [(2, 3, 4)]),
        "hardtanh": (_two_derivatives(_hardtanh), [(4, 5)]),
        "decoding": (Net(_decoding), decoding),
        "masked_attention": (_two_derivatives(_masked_attention), masked),
        "classes": (_two_derivatives(_classes), [(3, 4)]),
        "batch_norm": (_two_derivatives(_batch_norm), [(3, 2, 5), (2,), (2,)]),
        "median": (_two_derivatives(_median), [(6, 3)]),
        "quantile_methods": (Net(_quantile_methods), [(3, 8)]),
        "added_axis": (_two_derivatives(_classes), [(3, 4)]),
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


def transformer_layers():
    """By name, the layers of `transformer_layers.pickle`, for inputs of shape (*, 4, 4). The
    others hold a primitive that MindSpore cannot pickle."""
    return {
        "GroupNorm": ms_ops.nn.GroupNorm(2, 4, 0.25),
        "mint.LayerNorm": ms_ops.mint.nn.LayerNorm(4, 0.25),
        "mint.GroupNorm": ms_ops.mint.nn.GroupNorm(2, 4, 0.25),
        "mint.Softmax": ms_ops.mint.nn.Softmax(1),
    }
