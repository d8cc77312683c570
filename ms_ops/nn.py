"""Layers that own their parameters."""

from ._ops.integrated_conv import IntegratedConv1d as IntegratedConv1d
from ._ops.integrated_conv import IntegratedConv2d as IntegratedConv2d
