"""MindIR and the compile cache, in another process and at another path."""

import shutil
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
from mindspore import ops
from mindspore.train import serialization

import ms_ops
from ms_ops._runtime.devices import current_library
from tests.harness.arrays import assert_close
from tests.harness.framework import Net, array, run_python, tensor
from tests.harness.fuzzing import TYPES
from tests.harness.mindir import edit_attributes, export
from tests.harness.network import ANY_BATCH, Network, frames
from tests.harness.ways import graph_mode

LIBRARY = current_library().path.name.encode()


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_a_loaded_graph_gives_the_same_bits(tmp_path, dynamic):
    example = ms.Tensor(shape=ANY_BATCH, dtype=ms.float32) if dynamic else frames(2)
    loaded = ms_ops.load_mindir(export(Network(), tmp_path / "net", example))
    for batch in (2, 7, 1) if dynamic else (2,):
        expected = Network()(frames(batch)).asnumpy()
        np.testing.assert_array_equal(loaded(frames(batch)).asnumpy(), expected)


def test_a_dynamic_graph_keeps_every_type(tmp_path):
    def medians(*inputs):
        return [ms_ops.median(x, 0) for x in inputs]

    examples = [ms.Tensor(shape=[None, 1], dtype=getattr(ms, dtype)) for dtype in TYPES]
    loaded = ms_ops.load_mindir(export(Net(medians), tmp_path / "net", *examples))
    for dtype, results in zip(TYPES, loaded(*(tensor([[9], [2], [5]], each) for each in TYPES))):
        values, indices = map(array, results)
        assert (values.dtype, indices.dtype) == (dtype, "int64")
        assert (values.values.tolist(), indices.values.tolist()) == ([5], [2])


@pytest.mark.parametrize("length", [3, None], ids=["static", "dynamic"])
def test_a_0d_result_stays_a_tensor(tmp_path, length):
    def median(x):
        return ms_ops.median(x, None)[0]

    x = tensor([9, 2, 5])
    example = x if length else ms.Tensor(shape=[None], dtype=ms.float32)
    assert_close(array(ms_ops.load_mindir(export(Net(median), tmp_path / "net", example))(x)), 5)


def test_a_model_whose_parameters_lie_beside_it(tmp_path, monkeypatch):
    monkeypatch.setattr(serialization, "TOTAL_SAVE", 0)  # normally 1 GB
    export(Network(), tmp_path / "net", frames(2))
    assert (tmp_path / "net_variables").is_dir()
    loaded = ms_ops.load_mindir(tmp_path / "net_graph.mindir")
    np.testing.assert_array_equal(loaded(frames(2)).asnumpy(), Network()(frames(2)).asnumpy())


class _Scaled(ms.nn.Cell):
    def __init__(self, features, stops_gradient):
        super().__init__()
        self.features, self.stops_gradient = features, stops_gradient
        self.scale = ms.Parameter(tensor([2]), name="scale")

    def construct(self, x):
        features = self.features(x)
        return (ops.stop_gradient(features) if self.stops_gradient else features) * self.scale


def _triple(x):
    return ms_ops.weighted_sum([x], [3])


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_a_loaded_graph_may_be_a_frozen_part_of_a_network(tmp_path, dynamic):
    x = tensor([5])
    example = ms.Tensor(shape=[None], dtype=ms.float32) if dynamic else x
    loaded = ms_ops.load_mindir(export(Net(_triple), tmp_path / "net", example))
    net = _Scaled(loaded, stops_gradient=not dynamic)
    assert (net(x).item(), ms.grad(net, None, net.scale)(x).item()) == (30, 15)


@pytest.mark.usefixtures("mode")
def test_a_gradient_through_a_loaded_graph_is_refused(tmp_path):
    x = tensor([[5]])
    layer = ms_ops.load_mindir(export(ms_ops.nn.Dense(1, 1), tmp_path / "layer", x))
    function = ms_ops.load_mindir(export(Net(_triple), tmp_path / "function", x))
    for net in (layer, _Scaled(function, stops_gradient=False)):
        with pytest.raises(RuntimeError, match=r"a loaded graph has no gradient.*checkpoint"):
            ms.grad(net)(x)


def test_a_file_of_built_ins_has_no_eager_gradient_but_a_compiled_one(tmp_path):
    x, layer = tensor([[5]]), ms.nn.Dense(1, 1, tensor([[3]]))
    loaded = ms_ops.load_mindir(export(layer, tmp_path / "layer", x))
    for net in (loaded, _Scaled(loaded, stops_gradient=False)):
        with pytest.raises(RuntimeError, match=r"a loaded graph has no gradient.*checkpoint"):
            ms.grad(net)(x)
    frozen = _Scaled(loaded, stops_gradient=True)
    assert ms.grad(frozen, None, frozen.scale)(x).item() == layer(x).item()
    with graph_mode():
        assert ms.grad(ms_ops.load_mindir(tmp_path / "layer.mindir"))(x).item() == 3


# The virtual GPU stands in for the library at the checkout's path.
moves_the_package = pytest.mark.cpu_only

_PREAMBLE = f"""
import sys
import mindspore as ms, numpy as np, ms_ops
from tests.harness.network import Network, frames
assert sys.argv[1] in ms_ops.__file__
ms.set_device("CPU")
any_batch = ms.Tensor(shape={ANY_BATCH}, dtype=ms.float32)
"""


def _run_before_and_after_a_move(tmp_path, before, after, **variables):
    """Each script runs beside a copy of the package. Returns the `result` of the last."""
    folder, script = tmp_path / "before", tmp_path / "script.py"
    shutil.copytree(Path(ms_ops.__file__).parent, folder / "ms_ops")
    for name, source in (("before", before), ("before", after), ("after", after)):
        folder = folder.rename(tmp_path / name)
        script.write_text(f"{_PREAMBLE}{source}\nnp.save('../result', result.asnumpy())")
        run = run_python(script, name, folder=folder, **variables)
        assert run.returncode == 0, run.stderr
    return np.load(tmp_path / "result.npy")


@moves_the_package
def test_an_exported_graph_runs_after_the_package_has_moved(tmp_path):
    save = "ms.export(Network(), any_batch, file_name='../net', file_format='MINDIR')"
    load = "result = ms_ops.load_mindir('../net.mindir')(frames(3))"
    result = _run_before_and_after_a_move(tmp_path, f"{save}\n{load}", load)
    np.testing.assert_array_equal(result, Network()(frames(3)).asnumpy())


@moves_the_package
@pytest.mark.parametrize("example", ["frames(3)", "any_batch"], ids=["static", "dynamic"])
def test_the_compile_cache_serves_before_and_after_the_package_has_moved(tmp_path, example):
    source = f"""
ms.set_context(mode=ms.GRAPH_MODE)
net = Network()
net.set_inputs({example})
result = net(frames(3))
"""
    cache = {"MS_COMPILER_CACHE_ENABLE": "1", "MS_COMPILER_CACHE_PATH": str(tmp_path / "cache")}
    result = _run_before_and_after_a_move(tmp_path, source, source, **cache)
    assert list((tmp_path / "cache").rglob("*.mindir"))
    np.testing.assert_array_equal(result, Network()(frames(3)).asnumpy())


@pytest.mark.level0
@pytest.mark.parametrize(
    ("attribute", "field", "value", "message"),
    [
        ("ms_ops_format", "i", 99, "format version 99.*upgrade ms_ops"),
        ("func_name", "s", b"/lib/%s:Unheard" % LIBRARY, "needs the kernel Unheard"),
        ("func_name", "s", b"/lib/libms_ops_other.so:BiasAdd", "export it again on this target"),
        # As when the GPU target meets dense's product, which only the CPU has.
        ("func_name", "s", b"/lib/libms_ops_other.so:Unheard", "export it again on this target"),
    ],
)
def test_a_graph_that_cannot_run_is_refused(tmp_path, attribute, field, value, message):
    path = export(Net(ms_ops.bias_add), tmp_path / "net", ops.ones((1, 2)), ops.ones(2))
    edit_attributes(path, lambda each: each.name == attribute and setattr(each, field, value))
    with pytest.raises(ValueError, match=message):
        ms_ops.load_mindir(path)


@pytest.mark.level0
@pytest.mark.parametrize("contents", [b"", b"not a graph"])
def test_another_kind_of_file_is_refused(tmp_path, contents):
    (tmp_path / "net.mindir").write_bytes(contents)
    with pytest.raises(ValueError, match=r"load_mindir: .*net\.mindir"):
        ms_ops.load_mindir(tmp_path / "net.mindir")
