"""MindIR and checkpoints, in another process, at another path, and from an earlier release.

The files in tests/fixtures are never rewritten: they stand for what users have stored. A new format
version adds a folder, which `python -m tests.framework.test_export FOLDER` fills.
"""

import shutil
import sys
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
from mindspore.train.mind_ir_pb2 import ModelProto
from packaging.version import Version

import ms_ops
from ms_ops._runtime import devices
from tests.harness.arrays import assert_close
from tests.harness.framework import Net, array, run_python, tensor
from tests.harness.fuzzing import TYPES
from tests.harness.libraries import ROOT
from tests.harness.network import Network, frames

FIXTURES = sorted((ROOT / "tests" / "fixtures").glob("format*"))
ANY_BATCH = [None, 3, 4, 5, 6]


def _export(net, path, *inputs):
    ms.export(net, *inputs, file_name=str(path), file_format="MINDIR")
    return path.with_suffix(".mindir")


def _edit(path, change):
    """Applies `change` to each attribute of each primitive."""
    model = ModelProto.FromString(path.read_bytes())
    for primitive in model.primitives:
        for attribute in primitive.attribute:
            change(attribute)
    path.chmod(0o644)
    path.write_bytes(model.SerializeToString())


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_a_loaded_graph_gives_the_same_bits(tmp_path, dynamic):
    example = ms.Tensor(shape=ANY_BATCH, dtype=ms.float32) if dynamic else frames(2)
    loaded = ms_ops.load_mindir(_export(Network(), tmp_path / "net", example))
    for batch in (2, 7, 1) if dynamic else (2,):
        assert_close(array(loaded(frames(batch))), Network()(frames(batch)).asnumpy())


def test_a_dynamic_graph_keeps_every_type(tmp_path):
    def medians(*inputs):
        return [ms_ops.median(x, 0) for x in inputs]

    examples = [ms.Tensor(shape=[None, 1], dtype=getattr(ms, dtype)) for dtype in TYPES]
    loaded = ms_ops.load_mindir(_export(Net(medians), tmp_path / "net", *examples))
    for dtype, results in zip(TYPES, loaded(*(tensor([[9], [2], [5]], each) for each in TYPES))):
        values, indices = map(array, results)
        assert (values.dtype, indices.dtype) == (dtype, "int64")
        assert (values.values.tolist(), indices.values.tolist()) == ([5], [2])


def test_a_0d_result_loads_with_static_shapes_and_is_refused_with_dynamic_ones(tmp_path):
    def median(x):
        return ms_ops.median(x, None)[0]

    x, any_length = tensor([9, 2, 5]), ms.Tensor(shape=[None], dtype=ms.float32)
    assert_close(array(ms_ops.load_mindir(_export(Net(median), tmp_path / "static", x))(x)), 5)
    with pytest.raises(ValueError, match=r"0-d result.*keepdims=True"):
        ms_ops.load_mindir(_export(Net(median), tmp_path / "dynamic", any_length))


_EXPORT = """
import mindspore as ms, ms_ops
from tests.harness.fuzzing import TYPES
from tests.harness.network import Network
assert "before" in ms_ops.__file__
example = ms.Tensor(shape={}, dtype=ms.float32)
ms.export(Network(), example, file_name="../net", file_format="MINDIR")
"""
_LOAD = """
import numpy as np, ms_ops
from tests.harness.fuzzing import TYPES
from tests.harness.network import frames
assert "after" in ms_ops.__file__
np.save("../result", ms_ops.load_mindir("../net.mindir")(frames(3)).asnumpy())
"""


def test_a_new_process_runs_it_after_the_package_has_moved(tmp_path):
    shutil.copytree(Path(ms_ops.__file__).parent, tmp_path / "before" / "ms_ops")
    exported = run_python("-c", _EXPORT.format(ANY_BATCH), folder=tmp_path / "before")
    assert exported.returncode == 0, exported.stderr
    (tmp_path / "before").rename(tmp_path / "after")
    loaded = run_python("-c", _LOAD, folder=tmp_path / "after")
    assert loaded.returncode == 0, loaded.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "result.npy"), Network()(frames(3)).asnumpy())


@pytest.mark.level0
@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize("folder", FIXTURES, ids=lambda folder: folder.name)
def test_an_earlier_releases_checkpoint_opens(folder):
    expected, net = np.load(folder / "output.npy"), Network()
    for weight in net.get_parameters():
        weight.set_data(ms.ops.zeros_like(weight))
    assert ms.load_param_into_net(net, ms.load_checkpoint(str(folder / "network.ckpt"))) == ([], [])
    assert_close(array(net(frames(3))), expected)


@pytest.mark.level0
@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize("folder", FIXTURES, ids=lambda folder: folder.name)
def test_an_earlier_releases_graph_opens(folder):
    path = folder / "network.mindir"
    exported_with = ModelProto.FromString(path.read_bytes()).model_version
    if Version(ms.__version__) < Version(exported_with):
        pytest.skip(f"MindSpore {ms.__version__} lacks primitives that {exported_with} exported")
    if ms.get_context("device_target") != "CPU":
        pytest.skip("the graph was exported for the CPU")
    assert_close(array(ms_ops.load_mindir(path)(frames(3))), np.load(folder / "output.npy"))


@pytest.mark.level0
def test_the_current_format_has_fixtures():
    assert FIXTURES[-1].name == f"format{devices.current_library().format_version}"


@pytest.mark.level0
@pytest.mark.parametrize(
    ("attribute", "field", "value", "message"),
    [
        ("ms_ops_format", "i", 99, "format version 99.*upgrade ms_ops"),
        ("func_name", "s", b"/lib/libms_ops_cpu.so:Unheard", "needs the kernel Unheard"),
        ("func_name", "s", b"/lib/libms_ops_other.so:BiasAdd", "export it again on this target"),
    ],
)
def test_a_graph_that_cannot_run_is_refused(tmp_path, attribute, field, value, message):
    path = Path(shutil.copy(FIXTURES[0] / "network.mindir", tmp_path))
    _edit(path, lambda each: each.name == attribute and setattr(each, field, value))
    with pytest.raises(ValueError, match=message):
        ms_ops.load_mindir(path)


@pytest.mark.level0
@pytest.mark.parametrize("contents", [b"", b"not a graph"])
def test_another_kind_of_file_is_refused(tmp_path, contents):
    (tmp_path / "net.mindir").write_bytes(contents)
    with pytest.raises(ValueError, match=r"load_mindir: .*net\.mindir"):
        ms_ops.load_mindir(tmp_path / "net.mindir")


def _write_fixtures(folder):
    def forget_this_machine(attribute):
        if attribute.s:
            attribute.s = attribute.s.replace(bytes(devices.CPU_LIBRARY.parent), b"/elsewhere")

    folder.mkdir(parents=True)
    ms.save_checkpoint(Network(), str(folder / "network.ckpt"))
    np.save(folder / "output.npy", Network()(frames(3)).asnumpy())
    example = ms.Tensor(shape=ANY_BATCH, dtype=ms.float32)
    _edit(_export(Network(), folder / "network", example), forget_this_machine)


if __name__ == "__main__":
    _write_fixtures(Path(sys.argv[1]))
