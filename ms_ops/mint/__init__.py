"""Functions and layers with the signatures and results of their namesakes in `mindspore.mint`."""

from . import nn as nn
from ._functions import median as median
