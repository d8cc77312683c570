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
    """:func:`ms_ops.grid_sample` on images, in place of `mindspore.ops.GridSampler2D`.

    Args:
        interpolation_mode (str): The function's `mode`.
        padding_mode (str): As in the function.
        align_corners (bool): As in the function.

    Inputs:
        - **input_x** (Tensor) - Shape :math:`(N, C, H, W)`.
        - **grid** (Tensor) - Shape :math:`(N, H_{out}, W_{out}, 2)`.

    Returns:
        Tensor of shape :math:`(N, C, H_{out}, W_{out})` with the type of `input_x`.

    Raises:
        TypeError: If an input is not a float Tensor.
        ValueError: If the shapes do not fit, or an option has an unknown value.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> from mindspore import Tensor
        >>> from ms_ops.operations import GridSampler2D
        >>> image = Tensor([[[[1.0, 2.0], [3.0, 6.0]]]])
        >>> print(GridSampler2D(align_corners=True)(image, Tensor([[[[0.0, 0.0], [1.0, -1.0]]]])))
        [[[[3. 2.]]]]
    """

    built_in_path = "ops.GridSampler2D"
    spatial_rank = 2


class GridSampler3D(_SamplerForward):
    """:func:`ms_ops.grid_sample` on volumes, in place of `mindspore.ops.GridSampler3D`.

    Args:
        interpolation_mode (str): The function's `mode`.
        padding_mode (str): As in the function.
        align_corners (bool): As in the function.

    Inputs:
        - **input_x** (Tensor) - Shape :math:`(N, C, D, H, W)`.
        - **grid** (Tensor) - Shape :math:`(N, D_{out}, H_{out}, W_{out}, 3)`.

    Returns:
        Tensor of shape :math:`(N, C, D_{out}, H_{out}, W_{out})` with the type of `input_x`.

    Raises:
        TypeError: If an input is not a float Tensor.
        ValueError: If the shapes do not fit, or an option has an unknown value.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> from mindspore import Tensor, ops
        >>> from ms_ops.operations import GridSampler3D
        >>> volume = ops.arange(8.0).reshape(1, 1, 2, 2, 2)
        >>> print(GridSampler3D()(volume, Tensor([[[[[0.0, 0.0, 0.0]]]]])))
        [[[[[3.5]]]]]
    """

    built_in_path = "ops.GridSampler3D"
    spatial_rank = 3


class GridSampler2DGrad(_SamplerGrad):
    """The gradients of :class:`GridSampler2D`.

    Args:
        interpolation_mode (str): As in :class:`GridSampler2D`.
        padding_mode (str): As in :class:`GridSampler2D`.
        align_corners (bool): As in :class:`GridSampler2D`.
        output_mask (tuple[int, int]): A 0 skips the work for `dx` or `dgrid` and returns zeros.

    Inputs:
        - **grad** (Tensor) - The gradient of the output, with the type of `input_x`.
        - **input_x** (Tensor) - Shape :math:`(N, C, H, W)`.
        - **grid** (Tensor) - Shape :math:`(N, H_{out}, W_{out}, 2)`.

    Returns:
        `dx` and `dgrid`, with the shapes and types of `input_x` and `grid`.

    Raises:
        TypeError: If an input has another type than the above.
        ValueError: If the shapes do not fit, or an option has an unknown value.

    Supported Platforms:
        ``GPU`` ``CPU``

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
    """The gradients of :class:`GridSampler3D`.

    Args:
        interpolation_mode (str): As in :class:`GridSampler3D`.
        padding_mode (str): As in :class:`GridSampler3D`.
        align_corners (bool): As in :class:`GridSampler3D`.
        output_mask (tuple[int, int]): A 0 skips the work for `dx` or `dgrid` and returns zeros.

    Inputs:
        - **grad** (Tensor) - The gradient of the output, with the type of `input_x`.
        - **input_x** (Tensor) - Shape :math:`(N, C, D, H, W)`.
        - **grid** (Tensor) - Shape :math:`(N, D_{out}, H_{out}, W_{out}, 3)`.

    Returns:
        `dx` and `dgrid`, with the shapes and types of `input_x` and `grid`.

    Raises:
        TypeError: If an input has another type than the above.
        ValueError: If the shapes do not fit, or an option has an unknown value.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> from mindspore import Tensor, ops
        >>> from ms_ops.operations import GridSampler3DGrad
        >>> volume, centre = ops.arange(8.0).reshape(1, 1, 2, 2, 2), Tensor([[[[[0.0] * 3]]]])
        >>> _, dgrid = GridSampler3DGrad(output_mask=(0, 1))(Tensor([[[[[1.0]]]]]), volume, centre)
        >>> print(dgrid.reshape(-1))
        [1. 2. 4.]
    """

    spatial_rank = 3
