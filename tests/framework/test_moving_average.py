"""moving_average_."""

import contextlib

import mindspore as ms
import numpy as np
import pytest
from mindspore import Parameter, ParameterTuple, nn, ops

import ms_ops
from tests.harness.arrays import assert_close
from tests.harness.framework import TARGET, array, run_python, tensor
from tests.harness.ways import KINDS, graph_mode


class Averager(nn.Cell):
    """Returns nothing, as such a Cell would."""

    def __init__(self, averages, values):
        super().__init__()
        self.averages, self.values = (
            ParameterTuple(
                each if isinstance(each, Parameter) else Parameter(each, f"{name}{index}")
                for index, each in enumerate(members)
            )
            for name, members in (("average", averages), ("value", values))
        )

    def construct(self, decay):
        ms_ops.moving_average_(self.averages, self.values, decay)


@pytest.mark.level0
@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize(
    "make_decay", [float, np.float32, tensor, lambda x: tensor([x], "float16")]
)
def test_a_mix_of_shapes_and_types(make_decay):
    types = [
        ("float32", "float16"),
        ("bfloat16", "float32"),
        ("float64", "float64"),
        ("int32", "int32"),
    ]
    shapes = [(2, 3), (5,), (), (1,)]
    averages = [tensor(np.full(shape, 8), each) for shape, (each, _) in zip(shapes, types)]
    values = [tensor(np.full(shape, 24), each) for shape, (_, each) in zip(shapes, types)]
    net = Averager(averages, values)
    for expected in (12, 15):
        assert net(make_decay(0.75)) is None
        for average, shape, want in zip(net.averages, shapes, [expected] * 3 + [24]):
            assert_close(array(average), np.full(shape, want))


@pytest.mark.usefixtures("mode")
def test_types_that_the_kernel_does_not_read():
    averages = [tensor([8]), tensor([8], "float64"), ms.Tensor([False]), ms.Tensor([1], ms.uint32)]
    values = [tensor([24], "float64"), tensor([24]), ms.Tensor([True]), ms.Tensor([7], ms.uint32)]
    net = Averager(averages, values)
    net(0.75)
    assert [each.asnumpy().item() for each in net.averages] == [12, 12, True, 7]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "parameter" in kind])
@pytest.mark.parametrize("strict", [None, False, True], ids=["eager", "graph", "strict"])
def test_every_kind_of_parameter_takes_the_write(kind, strict):
    average, value = (
        KINDS[kind](array(tensor(x)), name) for name, x in (("a", [[8, 0]]), ("v", [[0, 4]]))
    )
    net = Averager([average], [value])
    with contextlib.nullcontext() if strict is None else graph_mode(strict):
        net(0.75)
    assert average.asnumpy().tolist() == [[6, 1]]


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize("count", [0, 520])
def test_any_number_of_members(count):
    net = Averager(
        [tensor([index]) for index in range(count)], [tensor([index + 4]) for index in range(count)]
    )
    net(0.75)
    assert [each.asnumpy().item() for each in net.averages] == list(range(1, count + 1))


def _halfway(average, value):
    ms_ops.moving_average_([average], [value], 0.5)


def _halfway_by_a_sum(average, value):
    ms_ops.weighted_sum_([average, value], [0.5, 0.5])


@pytest.mark.level0
@pytest.mark.parametrize("write", [_halfway, _halfway_by_a_sum])
def test_a_graph_keeps_the_write_of_a_function_that_returns_nothing(write):
    average = Parameter(tensor([0]), name="average")

    def update(value):
        for _ in range(2):
            write(average, value)

    @ms.jit
    def step(value):
        before = average * 1
        update(value)
        return before, average * 1

    assert [each.item() for each in step(tensor([8]))] == [0, 6]


def _fill_slice(parameter):
    parameter[:] = 5


def _fill_ellipsis(parameter):
    parameter[...] = tensor([[5, 5]])


def _bind_data(parameter):
    if parameter.data is parameter:
        pytest.skip("this MindSpore cannot set a Parameter's data")
    parameter.data = tensor([5, 5]).reshape(1, 2)


def _assign_value(parameter):
    parameter.assign_value(tensor([[5], [5]]).T)


either_write = pytest.mark.parametrize("write", [_halfway, _halfway_by_a_sum])


@either_write
@pytest.mark.parametrize("fill", [_fill_slice, _fill_ellipsis, _bind_data, _assign_value])
def test_a_parameter_that_became_a_view_between_two_writes(write, fill):
    average, ones = Parameter(tensor([[0, 0]]), name="average"), tensor([[1, 1]])
    for _ in range(2):
        write(average, ones)
        fill(average)
        for expected in (3, 2):
            write(average, ones)
            assert average.tolist() == [[expected] * 2]


@either_write
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("loaded", [False, True])
def test_a_compiled_function_sees_eager_writes(write, dtype, loaded):
    average, one = Parameter(tensor([0], dtype), name="average"), tensor([1])
    if loaded:
        average.set_data(tensor([0], dtype))

    @ms.jit
    def evaluate(x):
        return ms_ops.weighted_sum([x, average], [0, 1])

    for expected in (0, 0.5, 0.75):
        assert evaluate(one).item() == expected
        write(average, one)


@either_write
def test_a_compiled_function_still_sees_them_after_a_slice_was_filled(write):
    average, one = Parameter(tensor([0]), name="average"), tensor([1])

    @ms.jit
    def evaluate(x):
        return x * average

    assert evaluate(one).item() == 0
    average[:] = 5
    write(average, one)
    assert (average.item(), evaluate(one).item()) == (3, 3)


@either_write
def test_an_average_that_was_set_from_its_weight_parts_from_it(write):
    """`set_data` copies nothing."""
    average, weight = (Parameter(tensor([8]), name=name) for name in ("average", "weight"))
    average.set_data(weight)
    write(average, weight)
    ops.assign(weight, tensor([0]))
    write(average, weight)
    assert (average.item(), weight.item()) == (4, 0)


def test_averages_that_were_set_from_one_tensor_part():
    start = tensor([8])
    averages = [Parameter(tensor([0]), name=name).set_data(start) for name in "ab"]
    ms_ops.moving_average_(averages, [tensor([0]), tensor([4])], 0.5)
    assert [each.item() for each in averages] == [4, 6]


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize(
    ("start", "value", "decay", "expected"),
    [(np.nan, 7, 0, 7), (7, np.nan, 1, 7), (np.inf, 7, 0.9, np.inf), (7, -np.inf, 0.1, -np.inf)],
)
def test_ends_that_are_not_finite(start, value, decay, expected):
    net = Averager([tensor([start])], [tensor([value])])
    net(decay)
    assert net.averages[0].item() == expected


BAD_DECAYS = pytest.mark.parametrize(
    ("dtype", "decay", "message"),
    [
        *(("float32", each, "decay must be from 0 to 1") for each in (99.0, -0.5, np.nan)),
        ("float16", 0.999, "a float16 average cannot move.*keep the averages in float32"),
        ("bfloat16", 0.99, "a bfloat16 average cannot move.*keep the averages in float32"),
    ],
)


@BAD_DECAYS
@pytest.mark.parametrize("kind", [float, tensor])
@pytest.mark.parametrize("jit", [False, True])
def test_a_bad_decay_is_refused_before_anything_is_written(dtype, decay, message, kind, jit):
    wide, narrow = Parameter(tensor([1]), name="wide"), Parameter(tensor([1], dtype), name="narrow")
    decay = kind(decay)

    def update(x):
        ms_ops.moving_average_([wide, narrow], [x, x], decay)

    with pytest.raises(ValueError, match=f"moving_average_: {message}"):
        (ms.jit(update) if jit else update)(tensor([2]))
    assert array(wide).values == array(narrow).values == 1


@BAD_DECAYS
def test_a_bad_decay_that_only_the_running_graph_knows(dtype, decay, message):
    # The narrow average comes after more members than an eager launch takes.
    averages = [tensor([1], each) for each in ["float32"] * 60 + [dtype]]
    net = Averager(averages, [tensor([2]) for _ in averages])
    with graph_mode():
        if TARGET == "GPU":
            net(tensor(decay))
            assert np.isnan(array(net.averages[-1]).values)
        else:
            with pytest.raises(RuntimeError, match=f"moving_average_: {message}"):
                net(tensor(decay))
                net.averages[0].asnumpy()
            assert net.averages[0].item() == 1


def test_an_iterator_with_no_members_left_is_refused():
    averages, weights = (nn.Dense(1, 1).get_parameters() for _ in range(2))
    ms_ops.moving_average_(averages, weights, 0.5)
    with pytest.raises(ValueError, match="moving_average_: averages is an iterator with no member"):
        ms_ops.moving_average_(averages, weights, 0.5)


@pytest.mark.usefixtures("mode")
def test_it_follows_the_optimizer_in_a_training_step():
    class Step(nn.Cell):
        def __init__(self):
            super().__init__()
            self.optimizer = nn.Momentum([Parameter(tensor([10]), name="weight")], 1.0, 0.0)
            self.weights = self.optimizer.parameters
            self.averages = self.weights.clone("average", init="zeros")

        def construct(self, gradient):
            self.optimizer((gradient,))
            ms_ops.moving_average_(self.averages, self.weights, 0.5)
            return gradient

    step = Step()
    for expected in (4, 5):
        step(tensor([2]))
        assert step.averages[0].asnumpy().item() == expected


def test_a_models_own_parameter_generators_and_a_long_run():
    average, model = nn.Dense(40, 25), nn.Dense(40, 25)
    for each in (average, model):
        each.weight.set_data(tensor(np.linspace(1, 2, 1000).reshape(25, 40)))
    for _ in range(3000):
        ms_ops.moving_average_(average.get_parameters(), model.get_parameters(), 0.9999)
    np.testing.assert_array_equal(average.weight.asnumpy(), model.weight.asnumpy())


_BARE_CALLS = """
import sys, mindspore as ms, ms_ops
ms.set_device(sys.argv[1])
average = ms.Parameter(ms.Tensor([0.0]), name="average")

@ms.jit
def update(value):
    ms_ops.moving_average_([average], [value], 0.5)
    ms_ops.weighted_sum_([average, value], [1.0, 1.0])

update(ms.Tensor([2.0]))
assert average.asnumpy().item() == 3
"""


def test_a_graph_keeps_bare_in_place_calls_without_a_warning(tmp_path):
    """In a new process, since what the compiler logs depends on what it has compiled before."""
    program = tmp_path / "program.py"
    program.write_text(_BARE_CALLS)
    finished = run_python(program, TARGET, GLOG_v="2")
    assert finished.returncode == 0 and "side effect" not in finished.stderr, finished.stderr


def test_a_complex_member_is_refused_before_anything_is_written():
    values = [ms.Tensor([True]), ms.Tensor([1j], ms.complex64)]
    flag, wave = Parameter(ms.Tensor([False]), name="flag"), Parameter(values[1], name="wave")
    with pytest.raises(TypeError, match=r"averages\[1\] must have a float, integer or bool type"):
        ms_ops.moving_average_([flag, wave], values, 0.5)
    assert not flag.asnumpy().item()


def test_grad_and_vmap_are_refused():
    average = Parameter(tensor([1]), name="average")

    def update(value):
        ms_ops.moving_average_([average], [value], 0.5)
        return value * average

    with pytest.raises(RuntimeError, match="moving_average_: an in-place operator has no gradient"):
        ms.grad(update)(tensor([3]))
    with pytest.raises(
        RuntimeError, match="moving_average_: an in-place operator cannot run under"
    ):
        ms.vmap(update)(tensor([[3], [5]]))
    assert average.asnumpy().item() == 1


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize(
    ("averages", "values", "decay", "error", "message"),
    [
        ("p", "xx", "n", ValueError, "values must have one entry for each of the 1"),
        ("px", "xx", "n", TypeError, r"averages\[1\] must be a Parameter"),
        ("p", "n", "n", TypeError, r"values\[0\] must be a Tensor"),
        ("pp", "xs", "n", ValueError, r"values\[1\] .* \(2,\), got \(1,\)"),
        ("p", "b", "n", TypeError, r"values\[0\] must have a type that fits"),
        ("p", "x", "x", ValueError, "decay must have one element"),
        ("p", "x", "t", TypeError, "decay must be a Tensor or a number"),
        (None, "x", "n", TypeError, "averages must be a list or tuple"),
    ],
)
def test_bad_arguments_change_nothing(averages, values, decay, error, message, jit):
    average = Parameter(tensor([1, 2]), name="average")
    averages, values = averages and list(averages), list(values)

    def update(x):
        named = {"p": average, "x": x, "s": x[:1], "b": x > 0, "n": 0.5, "t": "text"}
        targets = average if averages is None else [named[each] for each in averages]
        ms_ops.moving_average_(targets, [named[each] for each in values], named[decay])

    with pytest.raises(error, match=f"moving_average_: {message}"):
        (ms.jit(update) if jit else update)(ops.zeros(2))
    assert average.asnumpy().tolist() == [1, 2]
