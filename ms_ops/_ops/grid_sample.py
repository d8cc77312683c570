"""grid_sample."""

from __future__ import annotations

from mindspore import Tensor

from .. import _self_check as self_check
from .. import _twins as twins
from .._mindspore.state import takes_exact_floats
from .._runtime.arguments import as_parameter_or_half, is_deterministic, require_tensor
from .._runtime.call import Operator
from .._runtime.launch import launcher
from .._runtime.mixed_precision import autocast
from .._runtime.scalars import float_operand
from ..bprop.grid_sample import rules

# Those that the built-ins have.
_INTERPOLATIONS = ("bilinear", "nearest", "bicubic")
_PADDINGS = ("zeros", "border", "reflection")

OPERATOR = Operator(rules, in_any_case={"mode": _INTERPOLATIONS, "padding_mode": _PADDINGS})
launch = launcher(OPERATOR)


@takes_exact_floats
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = False,
    normalized: bool = True,
    fill_value: float = 0.0,
) -> Tensor:
    """Samples a signal, image or volume at the points of a grid.

    Args:
        input (Tensor): Shape :math:`(N, C, *size)` with D = 1, 2 or 3 spatial axes; a float type.
        grid (Tensor): Shape :math:`(N, *points, D)` with one or more point axes, of any float type.
            The first coordinate, x, runs along the last axis of `input`. A batch of 1 in either
            argument serves the other's whole batch.
        mode (str): ``"bilinear"`` (also ``"linear"``, ``"trilinear"``), ``"nearest"`` or
            ``"bicubic"`` (also ``"cubic"``), each for any D.
        padding_mode (str): What lies outside `input`: ``"zeros"``, ``"border"``, ``"reflection"``,
            ``"circular"`` or ``"constant"``.
        align_corners (bool, optional): Whether -1 and 1, and reflection's mirrors, are the centres
            of the end pixels rather than their outer edges. ``None`` means ``False``.
        normalized (bool): If ``False``, the grid is in pixels, whole numbers being their centres.
        fill_value (float): The value of ``"constant"`` padding.

    Returns:
        Tensor of shape :math:`(N, C, *points)` with the type of `input`.

    Raises:
        TypeError: If an argument has another type than the above.
        ValueError: If the shapes do not fit, a spatial axis is empty, or an option has an unknown
            value.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> signal = Tensor([[[10.0, 20.0, 30.0, 40.0]]])
        >>> positions = Tensor([[[0.5], [2.0], [3.5]]])
        >>> print(ms_ops.grid_sample(signal, positions, padding_mode="circular", normalized=False))
        [[[15. 30. 25.]]]
    """
    require_tensor("grid_sample", "input", input)
    require_tensor("grid_sample", "grid", grid)
    input, grid = autocast("ops.grid_sample", input, grid)
    options = {
        "mode": mode,
        "padding_mode": padding_mode,
        "align_corners": align_corners,
        "normalized": normalized,
        "deterministic": is_deterministic(),
    }
    fill = (
        float_operand("grid_sample", "fill_value", fill_value)
        if padding_mode == "constant"
        else None
    )
    return launch(
        "GridSample", "grid_sample", options, input, as_parameter_or_half(grid, input), fill
    )


_MODES = {"interpolation_mode": _INTERPOLATIONS, "padding_mode": _PADDINGS}
_ARGUMENTS = (*_MODES, "align_corners")
_SAMPLERS = ("GridSampler2D", "GridSampler3D")
self_check.declare(
    "grid_sample", grid_sample, [[[[10, 20]]], [[[0.25]]]], [[[17.5]]], [[[0.25, 0.75]]]
)
twins.declare(
    twins.Function("ops.grid_sample", amp_as=_SAMPLERS),
    twins.Function("mint.nn.functional.grid_sample", amp_as=_SAMPLERS),
    twins.Primitive("ops.GridSampler2D", _ARGUMENTS, _MODES),
    twins.Primitive("ops.GridSampler3D", _ARGUMENTS, _MODES),
    twins.Primitive("ops.GridSampler2DGrad", (*_ARGUMENTS, "output_mask"), _MODES),
    twins.Primitive("ops.GridSampler3DGrad", (*_ARGUMENTS, "output_mask"), _MODES),
    changes="Nearest mode rounds ties to even and float64 is exact, as in PyTorch.",
)
