"""Stand-ins for the calls of `mindspore.mint` that have a kernel only on Ascend.

Each is a few lines on built-ins that do have a kernel, with mint's signature and PyTorch's result.
Gradients come from those built-ins. Graphs compile the same code, so it keeps to the Python that
MindSpore's compiler knows; what needs NumPy is a `constexpr`, and depends on shapes alone.
"""

from . import (  # noqa: F401 (importing them fills the table)
    activations,
    attention,
    creation,
    einsum,
    elementwise,
    faster,
    in_place,
    indexing,
    losses,
    methods,
    normalization,
    ordering,
    own,
    pooling,
    products,
    random,
    reductions,
    resampling,
    sgd,
    shapes,
    slicing,
)
from .table import TABLE

__all__ = ["TABLE"]
