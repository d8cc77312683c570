"""Mixed precision gives each twin the types that it gives the built-in."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import amp, mint, nn, ops

import ms_ops
from ms_ops import _twins as twins
from tests.cases import examples
from tests.harness.arrays import Array, assert_close, normal
from tests.harness.framework import DIFFERENTIATE, Holder, Net, array, tensor, tensors
from tests.harness.ways import needs_cell_recompute_by_hooks
from tests.reference import dense as reference

pytestmark = pytest.mark.usefixtures("mode", "rewriter")

# float16 lacks 2049, so a layer that narrows its input gives 2048.
X = [[2049, 0]]


def _dense(package, bias=0, **options):
    start = None if bias is None else tensor([bias])
    return package.nn.Dense(2, 1, tensor([[1, 1]]), start, bias is not None, **options)


def _linear(package):
    return package.mint.nn.Linear(2, 1, True, tensor([[1, 1]]), tensor([0]))


def _typed(result):
    return str(result.dtype).lower(), result.asnumpy().item()


def _auto(net):
    return amp.auto_mixed_precision(net, "auto")


# MindSpore's own run beside ours, which pins the expected results to theirs. The virtual GPU lacks
# the half types of cuDNN, which they call.
both = pytest.mark.parametrize(
    "package", [pytest.param(ms, marks=pytest.mark.cpu_only), ms_ops], ids=["theirs", "ours"]
)


@both
@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (_dense, ("float32", 2048)),
        (lambda package: _dense(package, None), ("float16", 2048)),
        (lambda package: _dense(package, 100_001, activation="relu"), ("float32", 102_049)),
        (_linear, ("float16", 2048)),
    ],
    ids=["Dense", "no bias", "a bias beyond float16", "Linear"],
)
def test_level_auto_narrows_a_layer(package, make, expected):
    assert _typed(_auto(Holder(make(package)))(tensor(X))) == expected
    assert _typed(_auto(make(package))(tensor(X))) == expected
    assert _typed(Holder(_dense(package))(tensor(X))) == ("float32", 2049)


@both
def test_level_auto_reaches_into_a_compiled_function(package):
    layer = _dense(package, None)

    @ms.jit
    def compiled(x):
        return layer(x)

    assert _typed(_auto(Net(compiled))(tensor(X))) == ("float16", 2048)


class Three(nn.Cell):
    def __init__(self, *layers):
        super().__init__()
        self.first, self.second, self.third = layers

    def construct(self, x):
        return self.first(x), self.second(x), self.third(x)


@both
@pytest.mark.parametrize("way", ["a part under auto", "a part with its own type"])
def test_level_auto_decides_for_each_layer(package, way):
    first, second, third = (_dense(package) for _ in range(3))
    if way == "a part under auto":
        net = Three(first, _auto(second), third)
    else:
        net = _auto(Three(first.to_float(ms.float32), second, third.to_float(ms.float32)))
    assert [each.item() for each in net(tensor(X))] == [2049, 2048, 2049]


# For each function and primitive that takes mixed types, its operands' shapes and a result's type.
_IMAGE, _VOLUME = [(1, 1, 2, 2), (1, 1, 1, 2)], [(1, 1, 2, 2, 2), (1, 1, 1, 1, 3)]
_MIXED = {
    "ops.dense": ([(1, 2), (3, 2), (3,)], ms.float16),
    "mint.nn.functional.linear": ([(1, 2), (3, 2), (3,)], ms.float16),
    "ops.bias_add": ([(1, 2), (2,)], ms.float32),
    "ops.BiasAdd": ([(1, 2), (2,)], ms.float32),
    "ops.grid_sample": (_IMAGE, ms.float32),
    "mint.nn.functional.grid_sample": (_IMAGE, ms.float32),
    "ops.GridSampler2D": (_IMAGE, ms.float32),
    "ops.GridSampler3D": (_VOLUME, ms.float32),
}
TWINS = {twin.path: twin for twin in twins.of_kind(twins.Twin)}


@pytest.mark.parametrize("path", _MIXED)
def test_level_auto_on_functions_and_primitives(path):
    (shapes, expected), twin = _MIXED[path], TWINS[path]
    ours = twin.find_ours()() if isinstance(twin, twins.Primitive) else twin.find_ours()
    first, *rest = (np.ones(shape) for shape in shapes)
    first = tensor(first, "float16" if expected == ms.float32 else "float32")

    def call(*operands):
        return ours(*operands)

    assert _auto(Net(call))(first, *map(tensor, rest)).dtype == expected


_LOSSES = ["ops.cross_entropy", "mint.nn.functional.cross_entropy"]
_LOSSES += ["nn.CrossEntropyLoss", "mint.nn.CrossEntropyLoss"]
# Each twin that level "auto" widens, and its arguments but the input.
_WIDENED = {
    **dict.fromkeys(_LOSSES, ()),
    **dict.fromkeys(["ops.softmax", "mint.softmax", "mint.nn.functional.softmax"], (1,)),
    **dict.fromkeys(["ops.log_softmax", "mint.nn.functional.log_softmax"], (1,)),
    **dict.fromkeys(["nn.Softmax", "mint.nn.Softmax", "nn.LogSoftmax", "mint.nn.LogSoftmax"], (1,)),
    **dict.fromkeys(["ops.layer_norm", "mint.nn.functional.layer_norm"], ((4,),)),
    **dict.fromkeys(["nn.LayerNorm", "mint.nn.LayerNorm"], ((4,),)),
    **dict.fromkeys(["ops.group_norm", "mint.nn.functional.group_norm"], (2,)),
    **dict.fromkeys(["nn.GroupNorm", "mint.nn.GroupNorm"], (2, 4)),
}


@pytest.mark.parametrize("path", _WIDENED)
def test_level_auto_widens_norms_and_softmax(path):
    ours, arguments = TWINS[path].find_ours(), _WIDENED[path]
    if isinstance(TWINS[path], twins.Layer):
        ours, arguments = ours(*arguments), ()
    if path in _LOSSES:
        arguments = (tensor([0, 3], "int32"),)

    def call(x):
        return ours(x, *arguments)

    assert _auto(Net(call))(tensor(np.eye(2, 4), "float16")).dtype == ms.float32


def test_no_other_twin_stands_for_a_primitive_that_level_auto_casts():
    """One that does must call `autocast`, and join the tests above."""
    from mindspore._c_expression.amp import AutoPromoteList

    lists = ms.train.amp.AMP_AUTO_WHITE_LIST + ms.train.amp.AMP_AUTO_BLACK_LIST
    cast = {each.__name__ for each in lists} | {name for name, _ in AutoPromoteList}
    found = {path for path, twin in TWINS.items() if cast & set(twin.amp_as)}
    # test_convolution.py compares some of these with their built-ins.
    forms = ("ops.conv%d", "nn.Conv%d", "mint.nn.functional.conv%d", "mint.nn.Conv%d")
    convolutions = {form % n + "d" for form in forms for n in (1, 2, 3)}
    convolutions |= {f"nn.Conv{n}dTranspose" for n in (1, 2, 3)}
    convolutions |= {"mint.nn.functional.conv_transpose2d", "mint.nn.ConvTranspose2d"}
    # MindSpore's lists lack their primitives.
    convolutions -= {"mint.nn.Conv1d", "mint.nn.functional.conv1d", "nn.Conv1dTranspose"}
    assert found == {*_MIXED, *_WIDENED, "nn.Dense", "mint.nn.Linear", *convolutions}


@pytest.mark.parametrize("layer_type", [ms_ops.nn.Dense, ms_ops.mint.nn.Linear])
def test_gradients_under_level_auto(layer_type):
    rng = np.random.default_rng(0)
    shapes = (2, 6, 40), (30, 40), (30,), (2, 6, 30)
    x, weight, bias, dout = (normal(rng, shape, "float16").values for shape in shapes)
    layer = layer_type(40, 30, weight_init=tensor(weight), bias_init=tensor(bias))
    net = _auto(Holder(layer))

    def loss(x, dout):
        return (net(x).float() * dout).sum()

    dx, dparameters = ms.grad(loss, 0, net.trainable_params())(tensor(x), tensor(dout))
    for got, want in zip([dx, *dparameters], reference.backward(x, weight, bias, dout, None, None)):
        assert got.dtype == ms.float32
        assert_close(Array.of(array(got).values, "float16"), want)


@both
@pytest.mark.parametrize("container", [Holder, nn.SequentialCell])
@pytest.mark.parametrize(
    ("make", "listed", "expected"),
    [
        (_dense, None, 2048),
        (_dense, [ops.MatMul], 2048),
        (_dense, [nn.Conv2d], 2049),
        (_linear, None, 2049),
        (_linear, [mint.nn.Linear], 2048),
        (_linear, [ops.Dense], 2048),
        (lambda package: Holder(_linear(package)), [Holder], 2048),
        (lambda package: _linear(package).to_float(ms.float32), [mint.nn.Linear], 2049),
        (lambda package: _dense(package).to_float(ms.float32), None, 2049),
        (lambda package: _dense(package, None), None, 2048),
        (lambda package: _dense(package, None).to_float(ms.float32), None, 2049),
    ],
    ids=[
        "Dense",
        "MatMul",
        "another",
        "O1",
        "Linear",
        "ops.Dense",
        "parent",
        "own type",
        "at O1",
        "no bias",
        "no bias, own type",
    ],
)
def test_level_o1_and_white_lists(package, container, make, listed, expected):
    net = container(make(package))
    if listed is None:
        net = amp.auto_mixed_precision(net, "O1")
    else:
        net = amp.custom_mixed_precision(net, white_list=listed)
    assert _typed(net(tensor(X))) == ("float32", expected)


@both
def test_level_o1_on_a_layer_alone(package):
    net = amp.auto_mixed_precision(_dense(package), "O1")
    assert _typed(net(tensor(X))) == ("float32", 2048)


class Subclass(ms_ops.nn.Dense):
    pass


def test_level_o1_on_a_users_subclass():
    net = amp.auto_mixed_precision(Holder(Subclass(2, 1, tensor([[1, 1]]), tensor([0]))), "O1")
    assert _typed(net(tensor(X))) == ("float32", 2048)


@both
def test_a_black_list(package):
    for listed, expected in (([], 2048), ([mint.nn.Linear], 2050)):
        layer = package.mint.nn.Linear(1, 1, True, tensor([[2049]]), tensor([0.75]))
        net = amp.custom_mixed_precision(Holder(layer), black_list=amp.get_black_list() + listed)
        assert _typed(net(tensor([[1]]))) == ("float32", expected)


@pytest.mark.parametrize("layer", [ms_ops.nn.GELU, ms_ops.mint.nn.GELU])
def test_a_white_list_may_name_any_layer_by_its_built_in(layer):
    net = amp.custom_mixed_precision(nn.SequentialCell(layer()), white_list=[layer.__base__])
    assert _typed(net(tensor([2049]))) == ("float32", 2048)


class Calls(nn.Cell):
    def __init__(self):
        super().__init__()
        self.add = ops.BiasAdd()
        self.weight, self.bias = tensor([[1, 1]]), tensor([0, 0])

    def construct(self, x):
        weight, bias = self.weight, self.bias
        product = ops.dense(x, weight)
        total = self.add(x, bias)
        return product, total


@both
@pytest.mark.parametrize(
    ("listed", "expected"),
    [([ops.Dense], [2048, 2049]), ([ops.BiasAdd], [2049, 2048]), ([Calls], [2048, 2048])],
    ids=["function", "primitive", "parent"],
)
def test_white_lists_on_functions_and_primitives(package, listed, expected, monkeypatch):
    net = Holder(Calls())
    if package is ms_ops:
        monkeypatch.setattr(ops, "dense", ms_ops.dense)
        ms_ops.convert(net)
    results = amp.custom_mixed_precision(net, white_list=listed)(tensor(X))
    assert [_typed(each[0, 0]) for each in results] == [("float32", each) for each in expected]


class Block(nn.Cell):
    def __init__(self, first, second):
        super().__init__()
        self.first, self.second = first, second

    def construct(self, x):
        return self.second(ms_ops.gelu(self.first(x)))


@needs_cell_recompute_by_hooks
@pytest.mark.parametrize("recomputed", ["layers", "block"])
@pytest.mark.parametrize("activation", [None, "silu"])
def test_to_float_with_recompute_by_hooks(recomputed, activation):
    def gradients(recomputes):
        ms.set_seed(1)
        net = Block(ms_ops.nn.Dense(8, 6, activation=activation), ms_ops.mint.nn.Linear(6, 4))
        net.to_float(ms.float16)
        for cell in ([net] if recomputed == "block" else net.cells()) if recomputes else ():
            cell.recompute(use_reentrant=False)
        x = tensor(normal(np.random.default_rng(0), (2, 3, 8), "float32"))
        dx, dparameters = ms.grad(Holder(net), 0, net.trainable_params())(x)
        return [array(each) for each in (dx, *dparameters)]

    for got, want in zip(gradients(True), gradients(False)):
        assert got.dtype == "float32"
        np.testing.assert_array_equal(got.values, want.values)
    # Stopping the recomputation early must not leave `to_float` in force.
    assert (ops.ones(1) * ops.ones(1)).dtype == ms.float32


@needs_cell_recompute_by_hooks
@pytest.mark.parametrize(("operator", "case"), examples(on_every_target=True))
def test_every_operator_with_to_float_and_recompute_by_hooks(operator, case):
    rng = case.rng()
    operands = operator.inputs(case, rng, "float16")
    # Values that every type holds, so that it does not matter where they are narrowed.
    operands = [Array.of(Array.of(each.values, "float16").values, "float32") for each in operands]
    dout = normal(rng, operator.forward(case, operands).shape, "float16")
    function = operator.function(ms_ops, case.options)

    # The built-in gives float16 at first, and float32 when it is recomputed.
    def after_a_built_in(first, *rest):
        return function(ops.neg(ops.neg(first)), *rest)

    net = Net(after_a_built_in).to_float(ms.float16)
    net.recompute(use_reentrant=False)
    gradients = DIFFERENTIATE(Net(net))(*tensors(operands), tensor(dout))
    for got, want in zip(gradients, operator.backward(case, operands, dout)):
        assert_close(array(got), want, dtype="float16")
