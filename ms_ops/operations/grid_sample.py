"""grid_sample's drop-in classes."""

from __future__ import annotations

from mindspore import Tensor, nn

from .._ops.grid_sample import OPERATOR, launch
from .._runtime.arguments import as_parameter_or_half, is_deterministic, require_tensor
from .._runtime.launch import cast, zeros_like
from .._runtime.mixed_precision import autocast


class _Sampler(nn.Cell):
    """What the four drop-in classes share."""

    spatial_rank: int

    def __init__(
        self,
        interpolation_mode: str = "bilinear",
        padding_mode: str = "zeros",
        align_corners: bool = False,
    ) -> None:
        super().__init__()
        self.function_name = type(self).__name__
        self.interpolation_mode = OPERATOR.usual_spelling("mode", interpolation_mode)
        self.padding_mode = OPERATOR.usual_spelling("padding_mode", padding_mode)
        self.align_corners = align_corners

    def extend_repr(self) -> str:
        return (
            f"interpolation_mode={self.interpolation_mode!r}, padding_mode={self.padding_mode!r}, "
            f"align_corners={self.align_corners}"
        )

    def _run(self, kernel: str, input_x: Tensor, grid: Tensor, *rest: Tensor) -> Tensor:
        require_tensor(self.function_name, "input_x", input_x)
        require_tensor(self.function_name, "grid", grid)
        options = {
            "mode": self.interpolation_mode,
            # These classes have no fill value but its default, 0.
            "padding_mode": "zeros" if self.padding_mode == "constant" else self.padding_mode,
            "align_corners": self.align_corners,
            "normalized": True,
            "fixed_rank": self.spatial_rank,
            "deterministic": is_deterministic(),
        }
        coordinates = as_parameter_or_half(grid, input_x)
        return launch(kernel, self.function_name, options, input_x, coordinates, *rest)


class _SamplerForward(_Sampler):
    built_in_path: str

    def construct(self, input_x: Tensor, grid: Tensor) -> Tensor:
        input_x, grid = autocast(self.built_in_path, input_x, grid)
        return self._run("GridSample", input_x, grid)


class _SamplerGrad(_Sampler):
    def __init__(
        self,
        interpolation_mode: str = "bilinear",
        padding_mode: str = "zeros",
        align_corners: bool = False,
        output_mask: tuple[int, int] = (1, 1),
    ) -> None:
        super().__init__(interpolation_mode, padding_mode, align_corners)
        is_sequence = isinstance(output_mask, (tuple, list))
        if not is_sequence or len(output_mask) != 2 or any(m not in (0, 1) for m in output_mask):
            raise (ValueError if is_sequence else TypeError)(
                f"{self.function_name}: output_mask must be a pair of 0 or 1, got {output_mask!r}"
            )
        self.output_mask = tuple(map(bool, output_mask))

    def extend_repr(self) -> str:
        return f"{super().extend_repr()}, output_mask={self.output_mask}"

    def construct(self, grad: Tensor, input_x: Tensor, grid: Tensor) -> tuple[Tensor, Tensor]:
        require_tensor(self.function_name, "grad", grad)
        if self.output_mask[0]:
            dx = self._run("GridSampleInputGrad", input_x, grid, grad)
        else:
            dx = zeros_like(input_x)
        if self.output_mask[1]:
            return dx, cast(self._run("GridSampleGridGrad", input_x, grid, grad), grid.dtype)
        return dx, zeros_like(grid)


class GridSampler2D(_SamplerForward):
    """`mindspore.ops.GridSampler2D` on :func:`ms_ops.grid_sample`, for images.
    `interpolation_mode` is the function's `mode`.
    """

    built_in_path = "ops.GridSampler2D"
    spatial_rank = 2


class GridSampler3D(_SamplerForward):
    """`mindspore.ops.GridSampler3D` on :func:`ms_ops.grid_sample`, for volumes.
    `interpolation_mode` is the function's `mode`.
    """

    built_in_path = "ops.GridSampler3D"
    spatial_rank = 3


class GridSampler2DGrad(_SamplerGrad):
    """The gradients of :func:`ms_ops.grid_sample` on images, with :class:`GridSampler2D`'s options.

    From `grad`, `input_x` and `grid` it gives `dx` and `dgrid`, with the shapes and types of the
    last two. A 0 in `output_mask` skips the work for that result, and gives zeros.

    Examples:
        >>> from mindspore import Tensor
        >>> from ms_ops.operations import GridSampler2DGrad
        >>> image, centre = Tensor([[[[1.0, 2.0], [3.0, 6.0]]]]), Tensor([[[[0.0, 0.0]]]])
        >>> dx, dgrid = GridSampler2DGrad(align_corners=True)(Tensor([[[[4.0]]]]), image, centre)
        >>> print(dx.reshape(-1), dgrid.reshape(-1))
        [1. 1. 1. 1.] [4. 6.]
    """

    spatial_rank = 2


class GridSampler3DGrad(_SamplerGrad):
    """As :class:`GridSampler2DGrad`, for :func:`ms_ops.grid_sample` on volumes."""

    spatial_rank = 3
