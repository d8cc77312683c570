"""Drop-in classes with the constructors and calls of their namesakes in `mindspore.ops`."""

from ._ops.bias_add import BiasAdd as BiasAdd
from ._ops.bias_add import BiasAddGrad as BiasAddGrad
from ._ops.weighted_sum import WeightedSum as WeightedSum
