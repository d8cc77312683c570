"""Bad arguments to the public functions get a clear error, and the process goes on."""

import collections

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor, ops

import ms_ops
from ms_ops._ops.bias_add import launch
from tests.cases import OPERATORS, examples
from tests.harness import fuzzing
from tests.harness.arrays import assert_close
from tests.harness.framework import TARGET, Net, array, tensor, tensors
from tests.harness.fuzzing import pick

_ODD_OPTIONS = (None, "", "nonsense", -1, 7, 2**70, 0.5, True, (), (0, 0), [1], {}, b"relu")
_NOT_TENSORS = (None, 1.0, [1.0], "x", np.ones(3))


def _damaged_call(rng, operator):
    case = pick(rng, [each for each in operator.cases if each.quick])
    options = dict(case.options)
    if options and rng.random() < 0.2:
        options[pick(rng, list(options))] = pick(rng, _ODD_OPTIONS)
    inputs, arguments = operator.inputs(case, rng, pick(rng, case.dtypes)), []
    for each, shape in zip(inputs, fuzzing.resized(rng, [each.shape for each in inputs])):
        harm = rng.random() * len(inputs)
        shape = fuzzing.damaged_shape(rng, shape) if harm < 0.15 else shape
        dtype = pick(rng, fuzzing.TYPES) if 0.15 <= harm < 0.3 else each.dtype
        argument = tensor(fuzzing.refilled(rng, each, shape, dtype))
        if 0.3 <= harm < 0.4:
            odd = [ms.Tensor(np.ones(shape, kind)) for kind in (bool, np.complex64, np.uint32)]
            argument = pick(rng, (*_NOT_TENSORS, *odd))
        arguments.append(argument)
    return options, arguments


@pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: operator.name)
def test_damaged_calls(operator, record_property):
    rng, outcomes = np.random.default_rng(0), collections.Counter()
    for _ in range(fuzzing.case_count(300 if TARGET == "CPU" else 100)):
        options, arguments = _damaged_call(rng, operator)
        function = operator.function(ms_ops, options)
        try:
            result = array(function(*arguments))
        except (TypeError, ValueError) as error:
            assert operator.name in str(error).split(":")[0], f"{options}: {error}"
            outcomes["refused"] += 1
            continue
        assert result.dtype == array(arguments[0]).dtype
        outcomes["ran"] += 1
    record_property("outcomes", dict(outcomes))
    assert outcomes["ran"] and outcomes["refused"]


@pytest.mark.level0
@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize(("operator", "case"), examples())
def test_wrong_types_are_type_errors_in_both_modes(operator, case):
    inputs = operator.inputs(case, case.rng(), "float32")
    function, (first, *rest) = operator.function(ms_ops, case.options), tensors(inputs)
    # Those that a GPU leaves to a built-in check in Python, where MindSpore spells the type.
    type_name = "bool" if operator.has_cuda_kernels else "Bool"
    with pytest.raises(TypeError, match=f"{operator.name}: .*{type_name}"):
        Net(function)(first > 0, *rest)
    assert_close(array(Net(function)(first, *rest)), operator.forward(case, inputs))


@pytest.mark.level0
@pytest.mark.usefixtures("mode")
def test_shapes_are_checked_early_where_known_and_again_where_not():
    x, bias, message = (
        ops.ones((2, 3)),
        ops.ones(4),
        r"bias_add: bias must have shape \(3,\), got \(4,\)",
    )
    with pytest.raises(ValueError, match=message):
        Net(ms_ops.bias_add)(x, bias)
    dynamic = Net(ms_ops.bias_add)
    dynamic.set_inputs(ms.Tensor(shape=[None, None], dtype=ms.float32), bias)
    with pytest.raises((RuntimeError, ValueError), match=message):
        dynamic(x, bias).asnumpy()
    assert ms_ops.bias_add(x, bias[:3]).asnumpy().sum() == 12


@pytest.mark.level0
def test_an_option_that_is_a_variable_is_refused():
    @ms.jit
    def median(x, axis):
        return ms_ops.median(x, axis)

    with pytest.raises(TypeError, match=r"median: .*known when the graph compiles"):
        median(ops.ones((2, 3)), ms.mutable(1))


@pytest.mark.level0
@pytest.mark.usefixtures("mode")
def test_numpy_scalars_count_as_python_values():
    axis, keepdims, align_corners, fill = np.int32(1), np.True_, np.True_, np.float32(0.5)

    def call(x):
        values, _ = ms_ops.median(x, axis, keepdims)
        return values, ms_ops.grid_sample(x, x, "linear", "constant", align_corners, True, fill)

    values, sampled = Net(call)(tensor([[[1], [9], [4]]]))
    assert (values.tolist(), sampled.tolist()) == ([[[4]]], [[[1] * 3, [9] * 3, [4] * 3]])


@pytest.mark.level0
def test_an_int_is_no_flag_even_after_the_flag_it_equals():
    ms_ops.median(ops.ones((2, 3)), 0, True)
    with pytest.raises(TypeError, match=r"median: keepdims must be .*got 1"):
        ms_ops.median(ops.ones((2, 3)), 0, 1)


@pytest.mark.level0
def test_a_type_without_kernels_is_named():
    with pytest.raises(TypeError, match=r"median: no kernel takes tensors of type uint32"):
        ms_ops.median(ms.Tensor(np.ones(3, np.uint32)))


@pytest.mark.level0
def test_a_misspelt_option_is_an_error():
    with pytest.raises(KeyError, match="declare no option activaton"):
        launch("BiasAdd", "bias_add", {"activaton": "relu"}, ops.ones((1, 2)), ops.ones(2))


def test_vmap_nested_too_deeply_is_refused():
    mapped = Net(ms_ops.bias_add)
    for _ in range(5):
        mapped = ms.vmap(mapped, (0, None))
    with pytest.raises(ValueError, match="vmap may be nested at most 4 deep"):
        mapped(ops.ones((2,) * 7), ops.ones(2))


def test_an_operand_whose_type_only_python_knows_is_refused():
    @ms.jit
    def untyped(x):
        return ms_ops.bias_add(Tensor(x.asnumpy()), x[0])

    @ms.jit
    def typed(x):
        return ms_ops.bias_add(Tensor(x.asnumpy(), dtype=ms.float32).reshape(x.shape), x[0])

    x = Tensor([[1.0, 2.0]])
    with pytest.raises(TypeError, match="bias_add: the graph does not know the type of input_x"):
        untyped(x)
    assert typed(x).tolist() == [[2, 4]]
