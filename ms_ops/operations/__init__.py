"""Drop-in classes with the constructors and calls of their namesakes in `mindspore.ops`."""

from .bias_add import BiasAdd as BiasAdd
from .bias_add import BiasAddGrad as BiasAddGrad
from .gelu import GeLU as GeLU
from .grid_sample import GridSampler2D as GridSampler2D
from .grid_sample import GridSampler2DGrad as GridSampler2DGrad
from .grid_sample import GridSampler3D as GridSampler3D
from .grid_sample import GridSampler3DGrad as GridSampler3DGrad
from .median import Median as Median
from .median import MedianGrad as MedianGrad
from .weighted_sum import WeightedSum as WeightedSum
