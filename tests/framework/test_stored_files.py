"""What users stored with an earlier release still opens.

The files in tests/fixtures are never rewritten. A new kernel adds files and a new format version a
folder. `./build.sh virtual -m tests.framework.test_stored_files FOLDER CPU`, and again with `GPU`,
writes those that are missing.
"""

import copy
import inspect
import io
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
from ms_ops._public import public_names
from ms_ops._runtime import devices
from tests.harness import stored_calls
from tests.harness.arrays import assert_close
from tests.harness.framework import TARGET, array
from tests.harness.mindir import edit_attributes, export
from tests.harness.network import ANY_BATCH, Network, frames
from tools.libraries import ROOT

FIXTURES = sorted((ROOT / "tests" / "fixtures").glob("format*"))
pytestmark = [pytest.mark.level0, pytest.mark.usefixtures("mode")]
every_format = pytest.mark.parametrize("folder", FIXTURES, ids=lambda folder: folder.name)
STORED_CALLS = [
    path
    for folder in FIXTURES
    for path in sorted(folder.glob("calls/*.npz"))
    if TARGET == "CPU" or path.stem not in stored_calls.CPU_ONLY
]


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


def _functions():
    return {name: each for name, each in public_names("ms_ops") if inspect.isfunction(each)}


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
    "name", ["network", "network_gpu", "network_gpu_static", "typed_cpu", "typed_gpu"]
)
def test_a_graph(folder, name):
    """The typed ones ask the library for their types. The others need `load_mindir` for that."""
    loaded = _load_graph(folder / f"{name}.mindir", "GPU" if "gpu" in name else "CPU")
    assert_close(array(loaded(frames(3))), np.load(folder / "output.npy"))


@every_format
def test_a_graph_whose_kernels_now_need_other_scratch(folder):
    loaded = _load_graph(folder / "gradients_gpu.mindir", "GPU")
    results, expected = loaded(frames(3)), _Gradients()(frames(3))
    assert len(results) == len(expected)
    for got, want in zip(results, expected):
        assert_close(array(got), want.asnumpy())


def _graph_for(record, target):
    return record.with_name(f"{record.stem}_{target.lower()}.mindir")


@pytest.mark.parametrize("record", STORED_CALLS, ids=lambda x: f"{x.parents[1].name}-{x.stem}")
def test_a_graph_computes_what_it_did(record):
    with np.load(record) as stored:
        inputs, expected = ([stored[x] for x in stored if x.startswith(k)] for k in ("in", "out"))
    results = _load_graph(_graph_for(record, TARGET), TARGET)(*map(ms.Tensor, inputs))
    assert len(results) == len(expected)
    for index, (got, want) in enumerate(zip(results, expected)):
        assert_close(array(got), want, f"result {index}")


def test_a_dynamic_graph_with_a_0d_result_and_no_added_axis_is_refused(tmp_path):
    path = _graph_for(FIXTURES[0] / "calls" / "classes.npz", TARGET)
    model = ModelProto.FromString(path.read_bytes())
    model.graph.input[0].tensor[0].dims[0] = -1
    (tmp_path / "dynamic.mindir").write_bytes(model.SerializeToString())
    with pytest.raises(ValueError, match=r"0-d result.*export it again"):
        ms_ops.load_mindir(tmp_path / "dynamic.mindir")


def test_every_entry_point_is_in_a_stored_graph():
    graphs = FIXTURES[-1].glob(f"calls/*_{TARGET.lower()}.mindir")
    primitives = (x for path in graphs for x in ModelProto.FromString(path.read_bytes()).primitives)
    names = (x.s.decode() for each in primitives for x in each.attribute if x.name == "func_name")
    expected = set(devices.current_library().kernels) - stored_calls.NEVER_IN_A_GRAPH
    assert {name.rpartition(":")[2] for name in names} == expected


def _unpickle(path):
    if Version(ms.__version__) < Version("2.10"):
        pytest.skip("they hold the state of MindSpore 2.10's Cells")
    return pickle.loads(path.read_bytes())


@every_format
def test_more_pickled_layers(folder):
    stored, fresh = _unpickle(folder / "more_layers.pickle"), stored_calls.layers()
    assert stored["holder"].function is ms_ops.gelu
    for name, layer in stored.items():
        assert type(layer) is type(fresh[name])
        assert_close(array(layer(frames(2)[0])), fresh[name](frames(2)[0]).asnumpy())


@every_format
def test_pickled_layers_of_a_transformer(folder):
    stored, x = _unpickle(folder / "transformer_layers.pickle"), ops.randn(2, 4, 4)
    for name, fresh in stored_calls.transformer_layers().items():
        assert type(stored[name]) is type(fresh)
        assert_close(array(stored[name](x)), fresh(x).asnumpy())


@every_format
def test_pickled_layers(folder):
    stored, fresh = _unpickle(folder / "layers.pickle"), _layers()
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


def _through_pickle(value, protocol):
    """The copy, and our modules that the pickle names."""
    modules = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    loaded = Recorder(io.BytesIO(pickle.dumps(value, protocol))).load()
    return loaded, {each for each in modules if each.startswith("ms_ops")}


@every_format
def test_pickled_functions(folder):
    """As a Cell stores them. Python names a function by the module that defines it."""
    stored = _unpickle(folder / "functions.pickle")
    assert "ms_ops.mint.nn.functional.gelu" in stored
    assert stored.items() <= _functions().items()


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_a_new_pickle_names_only_public_modules(protocol):
    layers = {**_layers(), **stored_calls.layers(), **stored_calls.transformer_layers()}
    del layers["holder"]
    loaded, ours = _through_pickle(layers, protocol)
    assert ours == {"ms_ops.nn", "ms_ops.operations", "ms_ops.mint.nn"}
    assert list(map(type, loaded.values())) == list(map(type, layers.values()))
    x, layer = frames(2)[0], layers["conv2d"]
    for twin in (loaded["conv2d"], copy.copy(layer), copy.deepcopy(layer)):
        assert_close(array(twin(x)), layer(x).asnumpy())


class _Subclass(ms_ops.nn.MedianFilter):
    def construct(self, x):
        return super().construct(x) + 1


def test_a_users_subclass_is_pickled_as_itself():
    loaded, x = pickle.loads(pickle.dumps(_Subclass(3))), frames(2)[0]
    assert type(loaded) is _Subclass
    assert_close(array(loaded(x)), ms_ops.median_filter(x, 3).asnumpy() + 1)


def _write_fixtures(folder, target):
    def forget_this_machine(attribute):
        if attribute.s:
            attribute.s = attribute.s.replace(bytes(Path(ms_ops.__file__).parent), b"/elsewhere")

    def write(path, writer):
        if not path.exists():
            writer(path)

    def write_graph(path, net, *inputs):
        if not path.exists():
            edit_attributes(export(net, path.with_suffix(""), *inputs), forget_this_machine)

    ms.set_device(target)
    (folder / "calls").mkdir(parents=True, exist_ok=True)
    any_batch = ms.Tensor(shape=ANY_BATCH, dtype=ms.float32)
    write_graph(folder / f"typed_{target.lower()}.mindir", Network(), any_batch)
    if target == "CPU":
        write(folder / "network.ckpt", lambda path: ms.save_checkpoint(Network(), str(path)))
        write(folder / "output.npy", lambda path: np.save(path, Network()(frames(3)).asnumpy()))
        pickled = {
            "layers": _layers(),
            "more_layers": stored_calls.layers(),
            "transformer_layers": stored_calls.transformer_layers(),
            "functions": _functions(),
        }
        for name, value in pickled.items():
            write(folder / f"{name}.pickle", lambda x, y=value: x.write_bytes(pickle.dumps(y)))
        write_graph(folder / "network.mindir", Network(), any_batch)
    else:
        write_graph(folder / "network_gpu.mindir", Network(), any_batch)
        write_graph(folder / "network_gpu_static.mindir", Network(), frames(3))
        write_graph(folder / "gradients_gpu.mindir", _Gradients(), frames(3))

    ms.set_context(mode=ms.GRAPH_MODE)
    for name, (net, inputs) in stored_calls.calls().items():
        record, tensors = folder / "calls" / f"{name}.npz", [ms.Tensor(x) for x in inputs]
        if target == "CPU" or name not in stored_calls.CPU_ONLY:
            write_graph(_graph_for(record, target), net, *tensors)
        if not record.exists():
            results = {f"out{i}": x.asnumpy() for i, x in enumerate(net(*tensors))}
            np.savez(record, **{f"in{i}": x for i, x in enumerate(inputs)}, **results)


if __name__ == "__main__":
    _write_fixtures(Path(sys.argv[1]), sys.argv[2])
