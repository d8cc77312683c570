"""Convolutions. They are twins, and are entered here too so that `patch` reaches every name that a
module has for them, and mint's layers."""

from __future__ import annotations

from ..._ops.convolution.functions import conv1d, conv2d, conv3d, conv_transpose2d
from .table import TABLE, Supplied

for _function in (conv1d, conv2d, conv3d, conv_transpose2d):
    TABLE.append(Supplied(f"mint.nn.functional.{_function.__name__}", _function, partly=False))
for _axes, _function in enumerate((conv1d, conv2d, conv3d), 1):
    TABLE.append(Supplied(f"mint.nn.Conv{_axes}d().conv{_axes}d", _function, partly=False))
