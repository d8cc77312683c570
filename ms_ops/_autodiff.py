"""Turns a rule of bprop/ into the function that MindSpore calls.

A rule sees operands and real outputs only. What surrounds it is done here, once: the header, the
scratch output, gradients that are None, types, and operands that vmap's items share.
"""

from __future__ import annotations

import functools
import linecache
import sys
import types
from collections.abc import Callable
from typing import Any

from mindspore import Tensor, ops

from ._batching import sum_shared_axes
from ._library import Kernel
from ._tensors import cast, fail
from .bprop import Rule


def make_bprop(
    kernel: Kernel, function: str, rule: Rule | None, operands: int, mapped_axes: int
) -> Callable[..., Any]:
    has_scratch, has_rule = kernel.library.has_scratch_output, rule is not None
    refusal = (
        f"{function}: an in-place operator has no gradient"
        if kernel.written_input >= 0
        else f"{function}: derivatives of this order are not implemented"
    )

    def gradients(header: Tensor, inputs: tuple[Tensor, ...], out: Any, dout: Any) -> Any:
        if not has_rule:
            return fail("RuntimeError", refusal)
        if has_scratch and len(out) == 2:
            out, dout = out[0], dout[0]
        elif has_scratch:
            # Not through one helper: a graph would share its result between the two tuples, find
            # `out` unused, and put zeros in place of `dout`.
            out, dout = out[:-1], dout[:-1]
        found = rule(*(inputs + (out, dout)))  # type: ignore[misc]
        results: tuple[Tensor, ...] = (header,)
        for index in range(operands):
            results += (_fit(found[index], inputs[index], mapped_axes),)
        return results

    return _with_named_arguments(operands)(gradients)


def _fit(gradient: Tensor | None, operand: Tensor, mapped_axes: int) -> Tensor:
    if gradient is None:
        return ops.zeros_like(operand)
    return cast(sum_shared_axes(gradient, operand, mapped_axes), operand.dtype)


@functools.cache
def _with_named_arguments(operands: int) -> Callable[..., Callable[..., Any]]:
    """A graph refuses `def bprop(*args)`, and compiles only functions whose source it can read."""
    names = "".join(f"input{index}, " for index in range(operands))
    source = (
        "def wrap(gradients):\n"
        f"    def bprop(header, {names}out, dout):\n"
        f"        return gradients(header, ({names}), out, dout)\n"
        "    return bprop\n"
    )
    module = types.ModuleType(f"{__name__}_{operands}")
    module.__file__ = filename = f"<{module.__name__}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    sys.modules[module.__name__] = module
    exec(compile(source, filename, "exec"), vars(module))
    return module.wrap
