"""Functions and layers with the signatures and results of their namesakes in `mindspore.mint`."""

from . import nn as nn
from . import optim as optim
from ._functions import median as median
from ._functions import softmax_along as softmax  # noqa: F401 (exported)
