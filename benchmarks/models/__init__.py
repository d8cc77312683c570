"""Whole models that others wrote: in PyTorch, on MindSpore's built-ins and switched to ms_ops.

Each name is a module here, with its JOBS.
"""

MODELS = ("mindone", "vit", "mask2former")
#: Timed in the same way, but only a part of a training step.
UPDATES = ("long_attention", "adamw", "moving_average")
