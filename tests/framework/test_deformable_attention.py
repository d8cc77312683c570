"""deformable_attention's level tables, as users give them."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import ops

import ms_ops
from tests.cases.deformable_attention import OPERATOR, make_case
from tests.harness.arrays import assert_close, normal
from tests.harness.framework import Net, array, tensor, tensors

pytestmark = pytest.mark.usefixtures("mode")


def _example():
    return (
        tensor(np.reshape([1, 2, 3, 7], (1, 4, 1, 1))),
        tensor(np.reshape([0.5, 0.5, 0.25, 0.25, 0, 0.25], (1, 1, 1, 1, 3, 2))),
        tensor(np.reshape([2, 1, 4], (1, 1, 1, 1, 3))),
    )


@pytest.mark.level0
@pytest.mark.parametrize("shapes", [[(2, 2)], ((2, 2),), [[np.int64(2), 2]]], ids=str)
def test_a_worked_example(shapes):
    def call(value, locations, weights):
        return ms_ops.deformable_attention(value, shapes, locations, weights)

    assert Net(call)(*_example()).tolist() == [[[9.5]]]


@pytest.mark.parametrize("dtype", [ms.int32, ms.int64], ids=str)
def test_a_table_may_change_between_calls_of_one_graph(dtype):
    net = Net(ms_ops.deformable_attention)
    gradient = ops.GradOperation(get_all=True, sens_param=True)(net)
    for levels, starts in [(((3, 4), (2, 2)), (0, 12)), (((1, 6), (8, 2)), (7, 0))]:
        case = make_case(2, 3, 2, 4, levels, 2, starts)
        inputs = OPERATOR.inputs(case, case.rng(), "float32")
        value, locations, weights = tensors(inputs)
        given = value, ms.Tensor(levels, dtype), locations, weights, ms.Tensor(starts, dtype)
        assert_close(array(net(*given)), OPERATOR.forward(case, inputs))
        dout = normal(case.rng(), (2, 3, 8), "float32")
        found = gradient(*given, tensor(dout))
        for index, want in zip((0, 2, 3), OPERATOR.backward(case, inputs, dout)):
            assert_close(array(found[index]), want)
    too_large = ms.Tensor([(3, 4), (5, 5)], dtype)
    assert np.isnan(net(value, too_large, *given[2:]).asnumpy()).all()


@pytest.mark.parametrize("hidden", ["levels", "rows"])
def test_rows_left_over_are_nan_where_only_the_kernel_sees_them(mode, hidden):
    def call(value, locations, weights):
        return ms_ops.deformable_attention(value, levels, locations, weights)

    levels, net, inputs = (
        ms.Tensor([(1, 3)]) if hidden == "levels" else [(1, 3)],
        Net(call),
        _example(),
    )
    if hidden == "rows":
        net.set_inputs(ms.Tensor(shape=(1, None, 1, 1), dtype=ms.float32), *inputs[1:])
    if mode == "graph":
        assert np.isnan(net(*inputs).item())
        return
    with pytest.raises(ValueError, match="must cover the 4 rows of value, got 3 pixels"):
        net(*inputs)


def test_levels_from_the_dynamic_shape_of_a_map():
    def call(image, locations, weights):
        levels = [(image.shape[0], image.shape[1])]
        return ms_ops.deformable_attention(image.reshape(1, -1, 1, 1), levels, locations, weights)

    net, (_, locations, weights) = Net(call), _example()
    net.set_inputs(ms.Tensor(shape=(None, None), dtype=ms.float32), locations, weights)
    assert net(tensor([[1, 2], [3, 7]]), locations, weights).item() == 9.5
    assert net(tensor([[1, 2, 3, 7]]), locations, weights).item() == 7.625


@pytest.mark.parametrize(
    ("shapes", "starts", "error", "message"),
    [
        ([(2, 3)], None, ValueError, "level 0 must .* within the 4 rows of value, got 2x3"),
        ([(1, 3)], None, ValueError, "must cover the 4 rows of value, got 3 pixels"),
        ([(0, 2)], None, ValueError, "level 0 must have pixels"),
        ([(2, 2)], [1], ValueError, "got 2x2 from row 1"),
        ([(2, 1), (1, 2)], None, ValueError, r"spatial_shapes must have shape \(1, 2\)"),
        ([(2.0, 2.0)], None, TypeError, "spatial_shapes must be a Tensor or a table of ints"),
    ],
)
def test_bad_levels_are_refused(shapes, starts, error, message):
    def call(value, locations, weights):
        return ms_ops.deformable_attention(value, shapes, locations, weights, starts)

    with pytest.raises(error, match=f"deformable_attention: .*{message}"):
        Net(call)(*_example())


@pytest.mark.skipif(
    not hasattr(ops, "multi_scale_deformable_attn_function"),
    reason="this MindSpore has no such function",
)
def test_patch_gives_mindspores_function_the_kernel():
    def call(value, locations, weights):
        return ops.multi_scale_deformable_attn_function(value, shapes, starts, locations, weights)

    shapes, starts = ms.Tensor([[2, 2]], ms.int32), ms.Tensor([0], ms.int32)
    with ms_ops.patch():
        assert Net(call)(*_example()).item() == 9.5
