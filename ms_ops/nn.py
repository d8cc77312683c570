"""Layers."""

from ._ops.adamw import AdamWeightDecay as AdamWeightDecay
from ._ops.convolution.layers import Conv1d as Conv1d
from ._ops.convolution.layers import Conv1dTranspose as Conv1dTranspose
from ._ops.convolution.layers import Conv2d as Conv2d
from ._ops.convolution.layers import Conv2dTranspose as Conv2dTranspose
from ._ops.convolution.layers import Conv3d as Conv3d
from ._ops.convolution.layers import Conv3dTranspose as Conv3dTranspose
from ._ops.cross_entropy import CrossEntropyLoss as CrossEntropyLoss
from ._ops.dense import Dense as Dense
from ._ops.gelu import GELU as GELU
from ._ops.integrated_conv import IntegratedConv1d as IntegratedConv1d
from ._ops.integrated_conv import IntegratedConv2d as IntegratedConv2d
from ._ops.median_filter import MedianFilter as MedianFilter
from ._ops.norm_layers import GroupNorm as GroupNorm
from ._ops.norm_layers import LayerNorm as LayerNorm
from ._ops.softmax import LogSoftmax as LogSoftmax
from ._ops.softmax import Softmax as Softmax
from ._ops.weighted_sum_layer import WeightedSum as WeightedSum
