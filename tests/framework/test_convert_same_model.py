"""A converted model computes what it did before, however it was customised."""

import copy
import functools
import pickle

import pytest
from mindspore import mint, nn, ops

import ms_ops
from tests.harness.framework import tensor

pytestmark = pytest.mark.level0


class RoundedProduct(nn.Cell):
    def construct(self, x, weight):
        return ops.matmul(x, ops.floor(weight + 0.5).T)


class RoundedDense(nn.Cell):
    def construct(self, x, weight, bias):
        return ops.dense(x, ops.floor(weight + 0.5), bias)


def _dense(activation=None):
    return nn.Dense(1, 1, tensor([[0.75]]), tensor([0.25]), activation=activation)


def _linear():
    return mint.nn.Linear(1, 1, True, tensor([[0.75]]), tensor([0.25]))


def _wrap(cell):
    inner = cell.construct
    cell.construct = lambda x: inner(x) + 0.25


def _relu():
    return _dense("relu")


#: A layer that gives 1 for 1, what is done to it, and what it gives then.
CUSTOMISED = {
    "matmul": (_dense, lambda x: setattr(x, "matmul", RoundedProduct()), 1.25),
    "bias_add": (_dense, lambda x: setattr(x, "bias_add", ops.Sub()), 0.5),
    "mints-dense": (_linear, lambda x: setattr(x, "dense", RoundedDense()), 1.25),
    "activations-relu": (_relu, lambda x: setattr(x.activation, "relu", ops.Neg()), -1),
    "construct": (_dense, _wrap, 1.25),
    "activations-construct": (_relu, lambda x: _wrap(x.activation), 1.25),
}


@pytest.mark.cpu_only
@pytest.mark.parametrize("converted_first", [False, True])
@pytest.mark.parametrize(("make", "customise", "expected"), CUSTOMISED.values(), ids=CUSTOMISED)
def test_a_customised_layer_keeps_its_result(make, customise, expected, converted_first):
    layer = ms_ops.convert(make()) if converted_first else make()
    customise(layer)
    for switch in (lambda x: x, ms_ops.convert, ms_ops.revert):
        assert switch(layer)(tensor([[1]])).item() == expected


@pytest.mark.parametrize(
    "customise",
    [
        lambda x: x.matmul.shard(((1, 1), (1, 1))),
        lambda x: x.bias_add.set_device("CPU"),
        lambda x: x.matmul.recompute(),
        lambda x: setattr(x, "matmul", ops.MatMul()),
        lambda x: setattr(x.activation, "relu", ops.Neg()),
        lambda x: x.activation.relu.shard(((1, 1),)),
    ],
)
def test_a_layer_whose_primitive_has_settings_is_left_alone(customise):
    layer = _relu()
    customise(layer)
    assert type(ms_ops.convert(layer)) is nn.Dense


def test_a_wrapper_round_the_classes_construct_is_respected(monkeypatch):
    construct = nn.Dense.construct
    monkeypatch.setattr(nn.Dense, "construct", lambda self, x: construct(self, x) + 0.25)
    assert ms_ops.convert(_dense())(tensor([[1]])).item() == 1.25


class Chain(nn.Cell):
    def __init__(self):
        super().__init__()
        self.gelu, self.first = ops.GeLU(), nn.Identity()

    def construct(self, x):
        for cell in self.cells():
            x = cell(x)
        return self.gelu(x)


@pytest.mark.usefixtures("mode")
def test_a_primitives_twin_is_no_child():
    net = ms_ops.convert(Chain())
    for each in (net, copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        assert type(each.gelu) is ms_ops.operations.GeLU
        assert each(tensor([1])).item() == pytest.approx(0.841192)


def test_revert_gives_back_the_function_that_was_stored():
    net = nn.Cell()
    net.round, net.einsum = mint.round, mint.einsum
    ms_ops.revert(ms_ops.convert(net))
    assert (net.round, net.einsum) == (mint.round, mint.einsum)


def test_a_twin_that_was_a_child_stays_one():
    net = Chain()
    net.first = ms_ops.operations.GeLU()
    assert ms_ops.revert(net)(tensor([1])).item() == pytest.approx(0.6728, abs=1e-4)


class Stores(nn.Cell):
    def __init__(self):
        super().__init__()
        self.gelu = mint.nn.functional.gelu
        self.tanh_gelu = functools.partial(ops.gelu, approximate="tanh")
        self.leaky = mint.nn.functional.leaky_relu

    def construct(self, x):
        return self.gelu(x), self.leaky(-x)


@pytest.mark.usefixtures("mode")
def test_stored_functions_are_switched_whenever_the_net_was_made():
    before = Stores()
    with ms_ops.patch():
        during = Stores()
    for net in (before, during):
        results = [each.item() for each in ms_ops.convert(net)(tensor([1]))]
        assert results == pytest.approx([0.8413447, -0.01])
        assert net.tanh_gelu.func is ms_ops.gelu
        ms_ops.revert(net)
        assert (net.gelu, net.tanh_gelu.func) == (mint.nn.functional.gelu, ops.gelu)
        assert net.leaky is mint.nn.functional.leaky_relu
        assert net.tanh_gelu.keywords == {"approximate": "tanh"}


@pytest.mark.parametrize(
    ("stack", "layer"),
    [
        (nn.TransformerEncoder, nn.TransformerEncoderLayer),
        (nn.TransformerDecoder, nn.TransformerDecoderLayer),
    ],
)
def test_mindspores_transformer_layers_take_either_gelu(stack, layer):
    built_in = ops.gelu
    first = layer(4, 2, 4, activation=built_in)
    with ms_ops.patch():
        assert layer(4, 2, 4, 0.1, built_in).activation is ms_ops.gelu
        assert stack(first, 1).layers[0].activation is ms_ops.gelu
    assert stack(ms_ops.convert(first), 1).layers[0].activation is built_in


class Tower(nn.Cell):
    def __init__(self):
        super().__init__()
        self.body = nn.SequentialCell(_dense(), nn.GELU(), Chain())
        self.head = _dense()


@pytest.mark.parametrize(
    ("skip", "converted"),
    [
        ((), "dense gelu primitive head"),
        ("head", "dense gelu primitive"),
        (["body"], "head"),
        (iter(["body.1", "body.2.gelu"]), "dense head"),
        ([nn.Dense], "gelu primitive"),
        ([Chain, "head"], "dense gelu"),
        (ops.GeLU, "dense gelu head"),
        ([""], ""),
    ],
)
def test_skip(skip, converted):
    net = ms_ops.convert(Tower(), skip=skip)
    body = net.body
    parts = {"dense": body[0], "gelu": body[1], "primitive": body[2].gelu, "head": net.head}
    ours = [name for name, x in parts.items() if type(x).__module__.startswith("ms_ops")]
    assert ours == converted.split()


def test_a_wrong_entry_in_skip_is_refused_before_anything_changes():
    net = Tower()
    with pytest.raises(ValueError, match=r"skip holds 'body\.7'"):
        ms_ops.convert(net, skip=["body.7"])
    with pytest.raises(TypeError, match="skip must hold names of cells, or classes"):
        ms_ops.convert(net, skip=[net.head])
    assert type(net.head) is nn.Dense
