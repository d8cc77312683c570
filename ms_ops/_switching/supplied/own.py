"""The calls that our own operators serve. They are twins, and are entered here too so that `patch`
reaches every name that a module has for them, and mint's layers."""

from __future__ import annotations

from ..._ops.adamw import step_as_mint
from ...mint.nn import functional
from .table import TABLE, Supplied

_CONVOLUTIONS = ("conv1d", "conv2d", "conv3d", "conv_transpose2d")
_BY_PATH = {
    **{
        f"mint.nn.functional.{name}": getattr(functional, name)
        for name in (*_CONVOLUTIONS, "layer_norm", "softmax", "log_softmax", "cross_entropy")
    },
    **{f"mint.nn.Conv{n}d().conv{n}d": getattr(functional, f"conv{n}d") for n in (1, 2, 3)},
    "mint.special.log_softmax": functional.log_softmax,
    "mint.nn.LogSoftmax().log_softmax": functional.log_softmax,
    "mint.optim.AdamW.construct": step_as_mint,
}
TABLE.extend(Supplied(path, ours, partly=False) for path, ours in _BY_PATH.items())
