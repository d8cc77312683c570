"""Drop-in classes with the constructors and calls of their namesakes in `mindspore.ops`."""

from .bias_add import BiasAdd, BiasAddGrad
from .gelu import GeLU
from .grid_sample import GridSampler2D, GridSampler2DGrad, GridSampler3D, GridSampler3DGrad
from .median import Median, MedianGrad
from .weighted_sum import WeightedSum

__all__ = [
    "BiasAdd",
    "BiasAddGrad",
    "GeLU",
    "GridSampler2D",
    "GridSampler2DGrad",
    "GridSampler3D",
    "GridSampler3DGrad",
    "Median",
    "MedianGrad",
    "WeightedSum",
]
