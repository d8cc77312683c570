"""The one place in Python that knows of scratch.

A CUDA kernel has a last uint8 output for its working memory, so that MindSpore's pool allocates it.
Everything else deals in a kernel's results, which are one tensor or a tuple of several, and these
functions translate to and from what MindSpore sees.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._abi.library import Kernel


def result_count(kernel: Kernel, outputs: int) -> int:
    return outputs - 1 if kernel.library.has_scratch_output else outputs


def returns_tuple(kernel: Kernel) -> bool:
    """Whether the primitive does, whatever its results are."""
    return kernel.outputs > 1 or kernel.library.has_scratch_output


def results_of(outputs: Any, count: int) -> Any:
    """The first `count` of a primitive's outputs, a lone one without a tuple."""
    if not isinstance(outputs, tuple):
        return outputs
    return outputs[0] if count == 1 else outputs[:count]


def hide_from_gradients(kernel: Kernel, gradients: Callable[..., Any]) -> Callable[..., Any]:
    """Makes `gradients(operands, out, dout)` of the results into one of the primitive's outputs."""

    def of_outputs(operands: Any, out: Any, dout: Any) -> Any:
        # Not through results_of: a graph would share its result between the two tuples, find `out`
        # unused, and put zeros in place of `dout`.
        if len(out) == 2:
            return gradients(operands, out[0], dout[0])
        return gradients(operands, out[:-1], dout[:-1])

    return of_outputs if kernel.library.has_scratch_output else gradients


def add_to_vmap_rule(kernel: Kernel, rule: Callable[..., Any]) -> Callable[..., Any]:
    """`rule(*operands)` gives a pair (tensor, axis) for each result. MindSpore also hands over the
    header's pair, and wants one for each output."""
    has_scratch, is_tuple = kernel.library.has_scratch_output, returns_tuple(kernel)

    def of_inputs(header: Any, *operands: Any) -> Any:
        pairs = rule(*operands)
        # Nothing reads the scratch, so any uint8 tensor may stand in its place.
        if has_scratch:
            return pairs + (header,)
        return pairs if is_tuple else pairs[0]

    return of_inputs


def set_exported_size(output_shapes: Any, sizes: Any) -> None:
    """Writes the scratch's present size into a MindIR node's list of output shapes."""
    output_shapes[-1].tensors[0].dims[:] = sizes[-1].shape
