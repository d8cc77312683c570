"""vmap of every operator, against a loop over the reference."""

import mindspore as ms
import numpy as np
import pytest

import ms_ops
from ms_ops._runtime.launch import BoundCall
from tests.cases import examples
from tests.harness.arrays import Array, assert_close, normal
from tests.harness.framework import DIFFERENTIATE, Net, array, tensor

pytestmark = [
    pytest.mark.usefixtures("mode"),
    pytest.mark.parametrize(("operator", "case"), examples()),
]

ITEMS = 3


def _axes(pattern, count):
    """One axis for the first input and another for the rest. A lone input is always mapped."""
    first, rest = pattern
    return (first, *[rest] * (count - 1)) if count > 1 else (rest if first is None else first,)


def _draw(operator, case, axes, dtype="float32"):
    """The inputs of each item, and the tensors that hold them along `axes`."""
    rng = case.rng()
    drawn = [operator.inputs(case, rng, dtype) for _ in range(ITEMS)]
    items = [[own[i] if axis is not None else drawn[0][i] for i, axis in enumerate(axes)]
             for own in drawn]  # fmt: skip
    columns = zip(zip(*items), axes)
    return items, [
        tensor(each[0] if axis is None else _stack(each, axis)) for each, axis in columns
    ]


def _stack(arrays, axis=0):
    return Array(np.stack([each.values for each in arrays], axis), arrays[0].dtype)


def _gradients_by_item(operator, case, items):
    douts = [
        normal(case.rng(), np.shape(operator.forward(case, each)), "float32") for each in items
    ]
    gradients = [operator.backward(case, each, dout) for each, dout in zip(items, douts)]
    return tensor(_stack(douts)), list(zip(*gradients))


@pytest.mark.parametrize(
    ("pattern", "dtype"),
    [
        pytest.param((0, None), "float32", marks=pytest.mark.level0),
        ((0, 0), "float64"),
        ((None, 0), "float16"),
        ((-1, 1), "bfloat16"),
    ],
    ids=str,
)
def test_values_come_from_one_launch(operator, case, pattern, dtype, monkeypatch):
    # Without a rule MindSpore loops and is still right, so watch what goes into the graph.
    vmap_axes, for_graph = [], BoundCall.for_graph

    def watched(self, operands):
        if not self.call.kernel.name.startswith("Cast"):
            vmap_axes.append(self.call.vmap_axes)
        return for_graph(self, operands)

    monkeypatch.setattr(BoundCall, "for_graph", watched)
    axes = _axes(pattern, len(case.shapes))
    items, stacked = _draw(operator, case, axes, dtype)
    result = ms.vmap(Net(operator.function(ms_ops, case.options)), axes)(*stacked)
    assert_close(array(result), [operator.forward(case, each) for each in items])
    assert 1 in vmap_axes


def test_nested(operator, case):
    count = len(case.shapes)
    rng = case.rng()
    drawn = [operator.inputs(case, rng, "float32") for _ in range(ITEMS)]
    stacked = [tensor(_stack(each)) for each in zip(*drawn)]
    net = Net(operator.function(ms_ops, case.options))
    if count == 1:
        twice = tensor(np.stack([array(stacked[0]).values] * ITEMS, 1))
        result = ms.vmap(ms.vmap(net))(twice)
    else:
        inner = ms.vmap(net, _axes((None, 0), count))
        result = ms.vmap(inner, _axes((0, None), count))(*stacked)
    expected = [[operator.forward(case, [a[0], *b[1:]]) for b in drawn] for a in drawn]
    assert_close(array(result), expected)


@pytest.mark.parametrize("pattern", [(0, None), (None, 0)], ids=str)
def test_vmap_of_grad_gives_each_item_its_gradient(operator, case, pattern):
    axes = _axes(pattern, len(case.shapes))
    items, stacked = _draw(operator, case, axes)
    dout, expected = _gradients_by_item(operator, case, items)
    gradient = Net(DIFFERENTIATE(Net(operator.function(ms_ops, case.options))))
    for got, want in zip(ms.vmap(gradient, (*axes, 0))(*stacked, dout), expected):
        assert_close(array(got), want)


@pytest.mark.parametrize("pattern", [(1, None), (None, 0)], ids=str)
def test_grad_of_vmap_sums_what_items_share(operator, case, pattern):
    axes = _axes(pattern, len(case.shapes))
    items, stacked = _draw(operator, case, axes)
    dout, expected = _gradients_by_item(operator, case, items)
    mapped = Net(ms.vmap(Net(operator.function(ms_ops, case.options)), axes))
    for got, want, axis in zip(DIFFERENTIATE(mapped)(*stacked, dout), expected, axes):
        assert_close(array(got), np.sum(want, 0) if axis is None else np.stack(want, axis))
