import numpy as np

from tests.harness.arrays import Array, compute_type, normal
from tests.harness.operator import Case, KernelCall, Operator
from tests.reference import grid_sample as reference

MODES = ("bilinear", "nearest", "bicubic")
PADDINGS = ("zeros", "border", "reflection", "circular", "constant")


def make_case(image, points, mode="bilinear", padding_mode="zeros", *, align_corners=False,
              normalized=True, **marks):  # fmt: skip
    """`points` starts with the grid's batch size."""
    shapes = "-".join("x".join(map(str, shape)) for shape in (image, points))
    options = {
        "mode": mode,
        "padding_mode": padding_mode,
        "align_corners": align_corners,
        "normalized": normalized,
        "fill_value": 0.7,
    }
    name = f"{shapes}-{mode}-{padding_mode}"
    return Case(name, (image, (*points, len(image) - 2)), options, **marks)


def fill_operands(options):
    """What the kernels take before any directions."""
    is_constant = options["padding_mode"] == "constant"
    return [Array.of(options["fill_value"], "float64")] if is_constant else []


def _grid(case, rng, dtype):
    """Points that sweep the image, as a warp's do, or for one point axis lie anywhere."""
    image, shape = case.shapes
    grid = rng.uniform(-1.3, 1.3, shape)
    if len(shape) == len(image) > 3:
        ramps = np.meshgrid(*(np.linspace(-1, 1, size) for size in shape[1:-1]), indexing="ij")
        grid = 0.9 * np.stack(ramps[::-1], -1) + grid * 2 / np.array(image[:1:-1])
    if not case.options["normalized"]:
        grid = (grid + 1) * np.array(image[:1:-1]) / 2
    return Array.of(grid, dtype)


class GridSample(Operator):
    name = "grid_sample"
    reference = reference
    parameters = (1,)
    batched = (0, 1)
    cases = (
        make_case((2, 2, 4, 5), (2, 3, 2), quick=True, framework=True),
        make_case((1, 2, 3, 4, 3), (2, 7), "bicubic", "constant", quick=True, framework=True),
        make_case((3, 2, 9), (1, 2, 3), "nearest", "reflection", quick=True, framework=True),
        make_case((1, 7, 5, 6), (1, 37), "bicubic", "circular", normalized=False, quick=True),
        make_case((2, 1, 11), (2, 19), "bicubic", "border", align_corners=True, quick=True),
        make_case((9, 2, 3, 4), (9, 2), "bilinear", "constant", quick=True),
        make_case((700, 3, 4, 4), (700, 3), "bicubic", "zeros"),
        make_case((1, 3, 3, 4, 5), (1, 2, 3, 4), "bilinear", "reflection", quick=True),
        make_case((1, 1, 3), (2, 300), "bilinear", "border", quick=True),
        make_case((1, 2, 3, 4), (1, 5), "nearest", "circular", quick=True),
        make_case((1, 1, 2, 3, 4), (1, 5), "nearest", "constant", quick=True),
        make_case((0, 3, 4, 4), (0, 2, 2), quick=True),
        make_case((1, 3, 4, 4), (0, 2, 2), quick=True),
        make_case((0, 3, 4, 4), (1, 2, 2), quick=True),
        make_case((2, 0, 4, 4), (2, 2, 2), quick=True),
        make_case((2, 3, 4, 4), (2, 0, 2), quick=True),
        make_case((2, 37, 7, 7), (2, 7, 7), "bilinear", "constant"),
        make_case((3, 90, 30, 20), (1, 5)),
        # Dense grids of several tiles, and channels that leave each width of a last channel tile.
        make_case((2, 7, 11, 40), (2, 10, 35), padding_mode="circular"),
        make_case((1, 3, 6, 7, 20), (1, 5, 6, 18)),
        make_case((2, 37, 12, 9), (2, 5, 9), padding_mode="border", quick=True),
        make_case((1, 5, 60, 70), (1, 9, 33)),
        make_case((1, 9, 3, 4), (3, 11)),
        # Enough points that a GPU's thread takes all of a point's channels.
        make_case((33, 38, 16, 16), (33, 64, 63), dtypes=("float32",)),
        # Enough small images for groups of 64 and of 32 channels, with a short last group.
        make_case((33, 70, 3, 5), (33, 3, 5), "bilinear", "constant"),
        make_case((22, 65, 6), (22, 70), "bicubic"),
        make_case((1, 18, 9, 8), (5, 40), "nearest", "constant"),
        make_case((1, 3, 40, 70), (1, 33, 65), "bicubic", "reflection"),
        make_case((1, 1, 150, 190), (1, 130, 170), "bilinear", "circular"),
        make_case((1, 1, 90, 70), (1, 20000)),
        make_case((1, 9, 100, 110), (1, 70, 90), align_corners=True),
        make_case((1, 4, 18, 17, 40), (1, 12, 13, 37), "bilinear", "border"),
    )

    def inputs(self, case, rng, dtype):
        return [normal(rng, case.shapes[0], dtype), _grid(case, rng, compute_type(dtype))]

    def function(self, ms_ops, options):
        mode, padding_mode, align_corners, normalized, fill = options.values()

        def call(image, grid):
            return ms_ops.grid_sample(
                image, grid, mode, padding_mode, align_corners, normalized, fill
            )

        return call

    def kernel_calls(self, case, inputs, rng):
        out = self.forward(case, inputs)
        dout = normal(rng, out.shape, inputs[0].dtype)
        yield from _calls(case, inputs, dout, [], [out, *self.backward(case, inputs, dout)])

    def derivative_calls(self, case, inputs, rng):
        """The same kernels, differentiated along a direction of the grid."""
        image, grid = inputs
        steps = [Array.of(np.zeros(image.shape), image.dtype), normal(rng, grid.shape, grid.dtype)]
        out = self.forward_derivative(case, inputs, steps)
        dout = normal(rng, out.shape, image.dtype)
        expected = [out, *self.backward_derivative(case, inputs, dout, steps)]
        yield from _calls(case, inputs, dout, steps[1:], expected)


def _calls(case, inputs, dout, directions, expected):
    options, extras = case.options, fill_operands(case.options) + directions
    yield KernelCall("GridSample", options, [*inputs, *extras], expected[:1])
    yield KernelCall("GridSampleGridGrad", options, [*inputs, dout, *extras], expected[2:])
    operands = [*inputs, dout, *extras]
    yield KernelCall(
        "GridSampleInputGrad", options, operands, expected[1:2], same_bits_on_gpu=False
    )
    if not directions:
        yield KernelCall("GridSampleGrad", options, operands, expected[1:], same_bits_on_gpu=False)
    if case.quick and not directions:
        for mask in [(True, False), (False, True)]:
            results = [x if is_wanted else np.empty(0) for x, is_wanted in zip(expected[1:], mask)]
            masked = {**options, "wanted_results": mask}
            yield KernelCall("GridSampleGrad", masked, operands, results, same_bits_on_gpu=False)
    # Fixed-point sums take long on the virtual GPU.
    if dout.values.size <= 5000:
        ordered = {**options, "deterministic": True}
        yield KernelCall("GridSampleInputGrad", ordered, operands, expected[1:2])


OPERATOR = GridSample()
