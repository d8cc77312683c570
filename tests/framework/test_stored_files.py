"""What users stored with an earlier release still opens.

The files in tests/fixtures are never rewritten. A new format version adds a folder, which
`./build.sh virtual -m tests.framework.test_stored_files FOLDER CPU`, and again with `GPU`, fills.
"""

import pickle
import sys
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
from mindspore import nn, ops
from mindspore.train.mind_ir_pb2 import ModelProto
from packaging.version import Version

import ms_ops
from ms_ops._runtime import devices
from tests.harness.arrays import assert_close
from tests.harness.framework import TARGET, array
from tests.harness.mindir import edit_attributes, export
from tests.harness.network import ANY_BATCH, Network, frames
from tools.libraries import ROOT

FIXTURES = sorted((ROOT / "tests" / "fixtures").glob("format*"))
pytestmark = [pytest.mark.level0, pytest.mark.usefixtures("mode")]
every_format = pytest.mark.parametrize("folder", FIXTURES, ids=lambda folder: folder.name)


class _Gradients(nn.Cell):
    """Every operator's backward kernels, whose scratch a graph for GPU holds the sizes of."""

    def __init__(self):
        super().__init__()
        self.net = Network()
        self.image = ms.Parameter(frames(1)[0, :1], name="image")
        self.gradients = ms.grad(self.loss, 0, self.trainable_params())

    def loss(self, x):
        shared = ms_ops.grid_sample(self.image, x[:, 0, :, :, :2])
        return ops.square(self.net(x)).sum() + ops.square(shared).sum()

    def construct(self, x):
        by_input, by_weights = self.gradients(x)
        return (by_input,) + by_weights


def _layers():
    net = Network()
    drop_ins = {name: getattr(ms_ops.operations, name)() for name in ms_ops.operations.__all__}
    return {"conv2d": net.conv2d, "conv1d": net.conv1d, "blend": net.blend, **drop_ins}


def _load_graph(path, target):
    exported_with = ModelProto.FromString(path.read_bytes()).model_version
    if Version(ms.__version__) < Version(exported_with):
        pytest.skip(f"MindSpore {ms.__version__} lacks primitives that {exported_with} exported")
    if target != TARGET:
        pytest.skip(f"the graph was exported for the {target}")
    return ms_ops.load_mindir(path)


def test_the_current_format_has_fixtures():
    assert FIXTURES[-1].name == f"format{devices.current_library().format_version}"


@every_format
def test_a_checkpoint(folder):
    expected, net = np.load(folder / "output.npy"), Network()
    for weight in net.get_parameters():
        weight.set_data(ops.zeros_like(weight))
    assert ms.load_param_into_net(net, ms.load_checkpoint(str(folder / "network.ckpt"))) == ([], [])
    assert_close(array(net(frames(3))), expected)


@every_format
@pytest.mark.parametrize(
    ("name", "target"), [("network", "CPU"), ("network_gpu", "GPU"), ("network_gpu_static", "GPU")]
)
def test_a_graph(folder, name, target):
    loaded = _load_graph(folder / f"{name}.mindir", target)
    assert_close(array(loaded(frames(3))), np.load(folder / "output.npy"))


@every_format
def test_a_graph_whose_kernels_now_need_other_scratch(folder):
    loaded = _load_graph(folder / "gradients_gpu.mindir", "GPU")
    results, expected = loaded(frames(3)), _Gradients()(frames(3))
    assert len(results) == len(expected)
    for got, want in zip(results, expected):
        assert_close(array(got), want.asnumpy())


@every_format
def test_pickled_layers(folder):
    if Version(ms.__version__) < Version("2.10"):
        pytest.skip("they hold the state of MindSpore 2.10's Cells")
    stored, fresh = pickle.loads((folder / "layers.pickle").read_bytes()), _layers()
    x, volume = frames(2)[0], frames(2)
    grid, grid3d, medians = x[..., :2], volume[..., :3], fresh["Median"](x)
    arguments = {
        "conv2d": [x],
        "conv1d": [x[0, :, :2]],
        "blend": [(x, x * x)],
        "BiasAdd": [x, x[0, :, 0, 0]],
        "BiasAddGrad": [x],
        "GridSampler2D": [x, grid],
        "GridSampler2DGrad": [fresh["GridSampler2D"](x, grid), x, grid],
        "GridSampler3D": [volume, grid3d],
        "GridSampler3DGrad": [fresh["GridSampler3D"](volume, grid3d), volume, grid3d],
        "Median": [x],
        "MedianGrad": [medians[0], x, *medians],
        "WeightedSum": [x, 2.0, x, 3.0],
    }
    assert set(stored) == set(arguments)
    for name, layer in stored.items():
        assert type(layer) is type(fresh[name])
        results = [each(*arguments[name]) for each in (layer, fresh[name])]
        for got, want in zip(*(each if isinstance(each, tuple) else [each] for each in results)):
            assert_close(array(got), want.asnumpy())


def _write_fixtures(folder, target):
    def forget_this_machine(attribute):
        if attribute.s:
            attribute.s = attribute.s.replace(bytes(Path(ms_ops.__file__).parent), b"/elsewhere")

    ms.set_device(target)
    folder.mkdir(parents=True, exist_ok=True)
    any_batch = ms.Tensor(shape=ANY_BATCH, dtype=ms.float32)
    if target == "CPU":
        ms.save_checkpoint(Network(), str(folder / "network.ckpt"))
        np.save(folder / "output.npy", Network()(frames(3)).asnumpy())
        (folder / "layers.pickle").write_bytes(pickle.dumps(_layers()))
        graphs = [("network", Network(), any_batch)]
    else:
        graphs = [
            ("network_gpu", Network(), any_batch),
            ("network_gpu_static", Network(), frames(3)),
            ("gradients_gpu", _Gradients(), frames(3)),
        ]
    for name, net, example in graphs:
        edit_attributes(export(net, folder / name, example), forget_this_machine)


if __name__ == "__main__":
    _write_fixtures(Path(sys.argv[1]), sys.argv[2])
