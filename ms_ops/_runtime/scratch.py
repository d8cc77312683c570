"""The one place in Python that knows of scratch.

A CUDA kernel has a last uint8 output for its working memory, so that MindSpore's pool allocates it.
Everything else deals in a kernel's results, which are one tensor or a tuple of several, and these
functions translate to and from what MindSpore sees.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._abi.library import Kernel, Spec


def results_before_scratch(kernel: Kernel, output_types: Any) -> int | None:
    """How many outputs come before the scratch, or None if there is none."""
    return len(output_types) - 1 if kernel.library.has_scratch_output else None


def returns_tuple(kernel: Kernel) -> bool:
    """Whether the primitive does, whatever its results are."""
    return kernel.outputs > 1 or kernel.library.has_scratch_output


def results_of(outputs: Any, count: int | None) -> Any:
    """A primitive's results. `count` comes from `results_before_scratch`."""
    if count is None:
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


def update_exported_size(kernel: Kernel, inputs: Sequence[Spec], output_shapes: Any) -> None:
    """Writes the size that this release needs into a MindIR node's list of output shapes."""
    output_shapes[-1].tensors[0].dims[:] = kernel.infer(inputs)[-1].shape
