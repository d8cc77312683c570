"""grid_sample and its drop-in classes through MindSpore."""

import json
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
from mindspore import ops

import ms_ops
from ms_ops import operations
from tests.cases.grid_sample import OPERATOR, PADDINGS, make_case
from tests.harness.arrays import HALVES, Array, assert_close, normal
from tests.harness.framework import DIFFERENTIATE, Net, array, run_python, tensor, tensors

VECTORS = json.loads((Path(__file__).parents[1] / "vectors/grid_sampler_grad.json").read_text())
ROW = [[[[10, 20, 30, 40]]]]

in_both_modes = pytest.mark.usefixtures("mode")


def _sampler(mode="bilinear", padding="zeros", align_corners=False, normalized=True, fill=0.0):
    def call(image, grid):
        return ms_ops.grid_sample(image, grid, mode, padding, align_corners, normalized, fill)

    return Net(call)


def _along_row(xs, dtype="float32"):
    return tensor([[[(x, 0) for x in xs]]], dtype)


def _flat(result):
    return array(result).values.ravel()


@in_both_modes
@pytest.mark.parametrize(
    ("options", "xs", "expected"),
    [
        ({}, [np.nan, np.inf, -np.inf], [np.nan, 0, 0]),
        ({"padding": "border"}, [np.nan, np.inf, -np.inf], [np.nan, 40, 10]),
        ({"padding": "reflection"}, [np.nan, np.inf], [np.nan, np.nan]),
        ({"padding": "circular"}, [np.nan, np.inf, 1], [np.nan, np.nan, 25]),
        ({"padding": "constant", "fill": 255}, [np.nan, np.inf, 1], [np.nan, 255, 147.5]),
        ({"mode": "cubic", "padding": "border", "align_corners": None}, [-1], [9.0625]),
    ],
    ids=[*PADDINGS, "cubic"],
)
def test_known_values_on_one_row(options, xs, expected):
    np.testing.assert_array_equal(_flat(_sampler(**options)(tensor(ROW), _along_row(xs))), expected)


@in_both_modes
@pytest.mark.level0
def test_nearest_breaks_ties_to_even():
    net, inputs = _sampler("nearest"), (tensor(ROW), _along_row([-0.5, 0, 0.5]))
    np.testing.assert_array_equal(_flat(net(*inputs)), [10, 30, 30])
    dx, dgrid = DIFFERENTIATE(net)(*inputs, tensor(np.ones((1, 1, 1, 3))))
    np.testing.assert_array_equal(_flat(dx), [1, 0, 2, 0])
    np.testing.assert_array_equal(_flat(dgrid), np.zeros(6))


@in_both_modes
def test_float64_keeps_its_digits():
    grid = tensor(np.random.default_rng(0).uniform(-1.5, 1.5, (1, 50, 2)), "float64")
    out = _sampler(padding="constant", fill=0.1)(
        tensor(np.full((1, 1, 5, 6), 0.1), "float64"), grid
    )
    np.testing.assert_allclose(_flat(out), 0.1, rtol=0, atol=1e-15)


@in_both_modes
def test_an_infinite_fill_is_read_only_outside():
    net = _sampler(padding="constant", normalized=False, fill=-np.inf)
    out = net(tensor([[[10, 20, 30, 40]]]), tensor([[[0], [3], [9], [np.inf]]]))
    np.testing.assert_array_equal(_flat(out), [10, 40, -np.inf, -np.inf])


@in_both_modes
def test_two_fills_that_are_one_in_float32():
    def call(image, grid):
        first = ms_ops.grid_sample(image, grid, padding_mode="constant", fill_value=0.1)
        second = ms_ops.grid_sample(image, grid, padding_mode="constant", fill_value=0.100000001)
        return first, second

    results = Net(call)(tensor(ROW, "float64"), _along_row([9], "float64"))
    assert [each.item() for each in results] == [0.1, 0.100000001]


@in_both_modes
def test_a_whole_batch_on_one_pixel_of_a_shared_image():
    image, grid = tensor(np.zeros((1, 1, 256, 256))), tensor(np.full((1024, 32, 32, 2), 7))
    differentiate = ops.GradOperation(sens_param=True)(_sampler(normalized=False))
    dx = differentiate(image, grid, tensor(np.full((1024, 1, 32, 32), 0.1))).asnumpy()
    assert dx[0, 0, 7, 7] == dx.sum() == np.float32(104857.6)


@in_both_modes
def test_coordinates_are_never_held_in_float16():
    image = tensor(np.arange(1000).reshape(1, 1, 1, -1) % 2, "float16")
    assert _flat(_sampler(align_corners=True)(image, _along_row([0.75], "float16"))) == 0.125


@in_both_modes
@pytest.mark.parametrize("dtype", HALVES)
def test_gradients_are_never_summed_in_a_half_type(dtype):
    inputs = (np.zeros((1, 1, 1, 1)), np.zeros((1, 64, 64, 2)), np.ones((1, 1, 64, 64)))
    dx, dgrid = DIFFERENTIATE(_sampler())(*(tensor(each, dtype) for each in inputs))
    assert _flat(dx) == 4096
    assert array(dx).dtype == array(dgrid).dtype == dtype


@in_both_modes
def test_one_pixel_reflects_onto_itself():
    net = _sampler(padding="reflection", align_corners=True)
    assert _flat(net(tensor([[[[7]]]]), tensor([[[[2.5, 5]]]]))) == 7


@in_both_modes
def test_the_slope_has_a_gradient():
    first = Net(DIFFERENTIATE(_sampler(align_corners=True)))
    inputs = (tensor([[[[1, 2], [3, 7]]]]), tensor([[[[0, 0]]]]), tensor([[[[1]]]]))
    along_x = (tensor(np.zeros((1, 1, 2, 2))), tensor([[[[1, 0]]]]))
    by_input, by_grid, _ = DIFFERENTIATE(first)(*inputs, along_x)
    np.testing.assert_array_equal(_flat(by_grid), [0, 0.75])
    np.testing.assert_array_equal(_flat(by_input), [-0.25, 0.25, -0.25, 0.25])


@in_both_modes
@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
def test_whole_pixels_return_the_input(interpolation):
    image = normal(np.random.default_rng(0), (2, 3, 5, 19), "float32")
    grid = tensor(np.stack(np.meshgrid(np.arange(19), np.arange(5)), -1)[None])
    out = _sampler(interpolation, normalized=False)(tensor(image), grid)
    assert array(out).storage().tobytes() == image.storage().tobytes()


@in_both_modes
@pytest.mark.parametrize(("dtype", "grid_type"), [("float32", "float64"), ("float64", "float16")])
def test_a_grid_of_another_type_gets_a_gradient_of_that_type(dtype, grid_type):
    case = OPERATOR.cases[0]
    rng = case.rng()
    image, grid = OPERATOR.inputs(case, rng, dtype)
    inputs, dout = [image, Array.of(grid.values, grid_type)], normal(rng, (2, 2, 3, 2), dtype)
    dgrid = array(DIFFERENTIATE(_sampler())(*tensors(inputs), tensor(dout))[1])
    assert dgrid.dtype == grid_type
    narrower = min(dtype, grid_type)
    assert_close(dgrid, OPERATOR.backward(case, inputs, dout)[1], dtype=narrower)


@in_both_modes
def test_hessian_by_forward_over_reverse():
    case = make_case((1, 1, 4, 5), (1, 2), "bicubic", "constant")
    inputs = OPERATOR.inputs(case, case.rng(), "float32")
    net, image = Net(OPERATOR.function(ms_ops, case.options)), tensor(inputs[0])

    def total(grid):
        return net(image, grid).sum()

    hessian = ms.jacfwd(Net(ms.jacrev(Net(total))))(tensor(inputs[1]))
    ones, still = (
        Array.of(np.ones((1, 1, 2)), "float32"),
        Array.of(np.zeros((1, 1, 4, 5)), "float32"),
    )
    rows = [
        OPERATOR.backward_derivative(case, inputs, ones, [still, Array(unit, "float32")])[1]
        for unit in np.eye(4).reshape(4, 1, 2, 2)
    ]
    assert_close(array(hessian.reshape(4, 4)), np.reshape(rows, (4, 4)))


@in_both_modes
@pytest.mark.parametrize("vector", VECTORS["cases"], ids=lambda vector: vector["name"])
def test_grad_classes_give_mindspores_published_values(vector):
    dtype, is_volume = vector["dtype"], "3d" in vector["name"]
    kind = operations.GridSampler3DGrad if is_volume else operations.GridSampler2DGrad
    net = kind(**VECTORS["attributes"])
    inputs = [tensor(vector[name], dtype) for name in ("grad", "input", "grid")]
    gradients = (ms.vmap(net, (0, 0, 0)) if vector["vmap"] else net)(*inputs)
    for got, name in zip(gradients, ("d_input", "d_grid")):
        np.testing.assert_allclose(array(got).values, vector[name], **VECTORS["tolerance"][dtype])


@in_both_modes
@pytest.mark.parametrize(("rank", "mask"), [(2, (1, 0)), (3, (0, 1))])
def test_classes_match_the_function_and_mask_with_zeros(rank, mask):
    case = make_case(
        (2, 2, *[3] * rank), (2, *[2] * rank), "bilinear", "border", align_corners=True
    )
    rng, options = case.rng(), ("bilinear", "border", True)
    inputs = OPERATOR.inputs(case, rng, "float32")
    out = array(getattr(operations, f"GridSampler{rank}D")(*options)(*tensors(inputs)))
    assert_close(out, OPERATOR.forward(case, inputs))
    dout = normal(rng, out.shape, "float32")
    gradients = getattr(operations, f"GridSampler{rank}DGrad")(*options, mask)(
        *tensors([dout, *inputs])
    )
    for got, want, wanted in zip(gradients, OPERATOR.backward(case, inputs, dout), mask):
        assert_close(array(got), want * wanted)


@pytest.mark.parametrize(
    ("position", "kept", "pruned"),
    [
        (0, "GridSampleInputGrad", "GridSampleGridGrad"),
        (1, "GridSampleGridGrad", "GridSampleInputGrad"),
    ],
)
def test_a_graph_drops_the_gradient_that_it_does_not_need(position, kept, pruned):
    ms.set_context(mode=ms.GRAPH_MODE)
    try:
        net = Net(ms.grad(_sampler(), position))
        inputs = (tensor(ROW), _along_row([0.1]))
        net.compile(*inputs)
        graph = net.get_func_graph_proto()
    finally:
        ms.set_context(mode=ms.PYNATIVE_MODE)
    assert kept.encode() in graph
    assert pruned.encode() not in graph


DETERMINISTIC_RUN = """
import mindspore as ms
import ms_ops
from ms_ops._abi.library import Kernel

def watched_header(self, options, *rest, header=Kernel.header):
    print(self.name, options["deterministic"])
    return header(self, options, *rest)

Kernel.header = watched_header
ms.set_device("CPU")
ms.set_deterministic(True)
gradient = ms.grad(ms_ops.grid_sample)
print({call}(ms.ops.ones((1, 1, 1, 4)), ms.ops.zeros((1, 1, 1, 2))).tolist())
"""


@pytest.mark.parametrize("call", ["gradient", "ms.jit(gradient)"])
def test_the_deterministic_setting_reaches_the_kernel(call):
    """In a process of its own, since MindSpore lets it be set only once."""
    run = run_python("-c", DETERMINISTIC_RUN.format(call=call))
    assert run.returncode == 0, run.stderr
    assert "GridSampleInputGrad True" in run.stdout
    assert "[[[[0.0, 0.5, 0.5, 0.0]]]]" in run.stdout


@in_both_modes
@pytest.mark.parametrize(
    ("make", "grid", "error", "message"),
    [
        (lambda: _sampler("area"), (1, 2, 2), ValueError, "grid_sample: mode must be one of"),
        (lambda: _sampler(padding=1), (1, 2, 2), TypeError, "padding_mode must be one of"),
        (
            lambda: _sampler(padding="constant", fill="1"),
            (1, 2, 2),
            TypeError,
            "fill_value must be",
        ),
        (_sampler, (1, 2, 3), ValueError, r"grid_sample: grid must have shape \(N, \*points, 2\)"),
        (operations.GridSampler2D, (1, 2, 2), ValueError, "GridSampler2D: grid must have 4 axes"),
        (operations.GridSampler3D, (1, 2, 2), ValueError, "GridSampler3D: input must have 5 axes"),
    ],
    ids=["mode", "padding", "fill", "coordinates", "2D", "3D"],
)
def test_bad_arguments_are_named(make, grid, error, message):
    with pytest.raises(error, match=message):
        make()(tensor(ROW), tensor(np.zeros(grid)))


def test_bad_types_and_masks_are_named():
    with pytest.raises(TypeError, match="grid_sample: grid must"):
        ms_ops.grid_sample(tensor(ROW), tensor([[[0, 0]]], "int32"))
    with pytest.raises(ValueError, match="output_mask must be a pair"):
        operations.GridSampler2DGrad(output_mask=(1, 2))
