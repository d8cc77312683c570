"""Layers."""

from ._ops.dense import Dense
from ._ops.gelu import GELU
from ._ops.integrated_conv import IntegratedConv1d, IntegratedConv2d
from ._ops.median_filter import MedianFilter
from ._ops.weighted_sum_layer import WeightedSum

__all__ = ["GELU", "Dense", "IntegratedConv1d", "IntegratedConv2d", "MedianFilter", "WeightedSum"]
