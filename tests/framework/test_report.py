"""report."""

import mindspore as ms
import pytest
from mindspore import mint, nn, ops

import ms_ops
from tests.harness.framework import tensor

pytestmark = [pytest.mark.level0, pytest.mark.cpu_only]


class Scaled(nn.Dense):
    pass


class Mixed(nn.Cell):
    """Its forward pass writes to its input and to a Parameter."""

    def __init__(self):
        super().__init__()
        self.layers = nn.SequentialCell(
            nn.Dense(2, 2, activation="relu"),
            ms_ops.nn.Dense(2, 2),
            nn.Dense(2, 2),
            Scaled(2, 2),
            nn.BatchNorm1d(2),
            nn.Dropout(p=0.5),
        )
        self.layers[2].matmul.shard(((1, 1), (1, 1)))
        self.gelu, self.function = ops.GeLU(), ops.gelu
        self.calls = ms.Parameter(tensor(0), name="calls", requires_grad=False)

    def construct(self, x, shift=0.0):
        ops.assign_add(self.calls, 1)
        return {"out": self.layers(x), "tail": (self.function(self.gelu(x) + shift),)}


def test_it_counts_each_kind_and_says_why_one_is_left_alone():
    assert str(ms_ops.report(Mixed())).splitlines() == [
        "Layer        Ours  Can be  Left alone",
        "Dense           1       1  1: its matmul is customised",
        "Scaled          0       0  1: subclass",
        "GeLU            0       1",
        "gelu()          0       1",
        "ReLU            0       0  1: no twin",
        "BatchNorm1d     0       0  1: no twin",
        "Dropout         0       0  1: no twin",
        "To gain: ms_ops.convert(net) would switch 3 more.",
    ]


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize("prepare", [lambda net: net, ms_ops.convert])
def test_with_inputs_it_runs_both_ways_and_changes_nothing(prepare):
    net = prepare(Mixed().set_train())

    def state():
        cells = [(type(x), x.training, dict(x._primitives)) for _, x in net.cells_and_names()]
        values = [each.tolist() for each in net.get_parameters()]
        settings = ms.get_context("mode"), ms.get_rng_state().tolist(), ops.gelu, nn.Cell.__call__
        return cells, values, settings, net.gelu, net.function

    before = state()
    report = ms_ops.report(net, tensor([[1, 2], [3, -4]]), shift=-1.0)
    assert state() == before
    assert 0 < report.trial.largest_difference < 1e-4
    assert sum(kind.share or 0 for kind in report.kinds.values()) == pytest.approx(1)
    assert report.kinds["Dense"].share > 0
    assert "ms on built-ins" in str(report)
    assert str(report).splitlines()[-1].startswith("To gain:")


def test_the_built_ins_run_without_the_users_patch():
    class Tail(nn.Cell):
        def construct(self, x):
            return ops.gelu(x) * 1e22

    with ms_ops.patch():
        difference = ms_ops.report(Tail(), tensor([-10])).trial.largest_difference
        assert ops.gelu is ms_ops.gelu
    assert difference == pytest.approx(0.7619853)


def test_a_net_that_the_built_ins_cannot_run():
    net, x = nn.SequentialCell(mint.nn.LayerNorm(2), mint.nn.Linear(2, 2)), tensor([[1, 2]])
    lines = str(ms_ops.report(net, x)).splitlines()
    assert any(line.endswith("The built-ins cannot run it on CPU.") for line in lines)
    assert lines[-1].startswith("To gain: ms_ops.patch()")
    with ms_ops.patch():
        assert net(x).shape == (1, 2)


def test_writes_to_containers_and_plain_tensors_are_undone():
    class Writes(nn.Cell):
        def __init__(self):
            super().__init__()
            self.seen, self.total = [], tensor([0])

        def construct(self, xs):
            self.seen.append(1)
            self.total.add_(1)
            return xs[0].add_(1)

    net, x = Writes(), tensor([0])
    ms_ops.report(net, [x])
    assert (net.seen, net.total.item(), x.item()) == ([], 0, 0)
