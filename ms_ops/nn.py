"""Layers."""

from ._ops.dense import Dense as Dense
from ._ops.gelu import GELU as GELU
from ._ops.integrated_conv import IntegratedConv1d as IntegratedConv1d
from ._ops.integrated_conv import IntegratedConv2d as IntegratedConv2d
from ._ops.median_filter import MedianFilter as MedianFilter
from ._ops.weighted_sum_layer import WeightedSum as WeightedSum
