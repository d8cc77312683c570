"""As in `mindspore.mint.optim`."""

from .._ops.adamw import AdamW as AdamW
