"""Drop-in classes with the constructors and calls of their namesakes in `mindspore.ops`."""

from ._ops.bias_add import BiasAdd as BiasAdd
from ._ops.bias_add import BiasAddGrad as BiasAddGrad
from ._ops.grid_sample import GridSampler2D as GridSampler2D
from ._ops.grid_sample import GridSampler2DGrad as GridSampler2DGrad
from ._ops.grid_sample import GridSampler3D as GridSampler3D
from ._ops.grid_sample import GridSampler3DGrad as GridSampler3DGrad
from ._ops.median import Median as Median
from ._ops.median import MedianGrad as MedianGrad
from ._ops.weighted_sum import WeightedSum as WeightedSum
