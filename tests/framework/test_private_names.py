"""A private name that MindSpore drops disables its one feature. Run as a module, this file hides
some from ms_ops and tries every feature."""

import ast
import functools
import importlib
import re
import sys
import warnings

import mindspore as ms
import pytest
from mindspore import ops

from tools.libraries import ROOT

pytestmark = pytest.mark.cpu_only

# What to hide, as a module and an attribute, and the feature that needs it.
HIDDEN = {
    ("nn.cell", "_pynative_executor"): {"eager gradients", "to_float"},
    ("common._grad_function", "_Function"): {"eager gradients"},
    ("_c_expression", "MixedPrecisionType"): {"to_float"},
    ("_c_expression", "MSContext"): set(),
    ("train.mind_ir_pb2", "ModelProto"): {"load_mindir"},
    ("nn.cell", "Cell.phase_cache"): {"convert"},
    ("ops.signature", "make_sig"): {"in place"},
    ("rewrite.common.namespace", "_subtree_black_list"): {"a warning about O1"},
}


def _broken_features(module, attribute):
    ms.set_device("CPU")
    *path, name = attribute.split(".")
    owner = functools.reduce(getattr, path, importlib.import_module(f"mindspore.{module}"))
    value = vars(owner)[name]
    delattr(owner, name)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        import ms_ops
    setattr(owner, name, value)

    def add(x):
        return ms_ops.bias_add(x, x[0])

    x, average = ops.ones((1, 1)), ms.Parameter(ops.ones(1), name="average")
    layer = ms_ops.nn.WeightedSum(1).to_float(ms.float16)
    fixture = ROOT / "tests/fixtures/format1/network.mindir"
    features = {
        "eager calls": lambda: add(x),
        "graphs": lambda: ms.jit(ms.grad(add))(x),
        "in place": lambda: ms_ops.weighted_sum_([average], [2]),
        "convert": lambda: ms_ops.convert(ms.nn.Dense(1, 1)),
        "load_mindir": lambda: ms_ops.load_mindir(fixture),
        "eager gradients": lambda: ms.grad(add)(x),
        # Last, since after any exception in such a Cell MindSpore goes on casting.
        "to_float": lambda: layer([x]),
    }
    if any("AMP level O1" in str(each.message) for each in caught):
        yield "a warning about O1"
    for label, feature in features.items():
        try:
            feature()
        except RuntimeError as error:
            assert re.search(f"ms_ops needs mindspore.*{name}.*Upgrade", str(error))
            yield label


@pytest.mark.parametrize("hidden", HIDDEN, ids=lambda hidden: hidden[1])
def test_a_missing_name_disables_only_its_feature(hidden):
    # Imported here, since that imports ms_ops.
    from tests.harness.framework import run_python

    run = run_python("-m", "tests.framework.test_private_names", *hidden)
    assert run.returncode == 0, run.stderr[-2000:]
    assert set(re.findall("^broken: (.*)", run.stdout, re.MULTILINE)) == HIDDEN[hidden]


@pytest.mark.level0
def test_no_private_name_is_used_directly():
    private = re.compile(r"^\s*(from|import) mindspore\b.*[. ]_[a-zA-Z]", re.M)
    sources = [each for name in ("ms_ops", "bprop") for each in (ROOT / name).rglob("*.py")]
    assert len(sources) > 30
    assert [each for each in sources if private.search(each.read_text())] == []
    nodes = [(path, node) for path in sources for node in ast.walk(ast.parse(path.read_text()))]
    attributes = [(path, node) for path, node in nodes if isinstance(node, ast.Attribute)]
    ours = {"_replace", "_getframe", "_current_frames"} | {
        node.name for _, node in nodes if isinstance(node, ast.FunctionDef)
    }
    # This one is of transformers' configurations, and adapters read it where their layers do.
    ours.add("_attn_implementation")
    ours |= {node.attr for _, node in attributes if ast.unparse(node.value) == "self"}
    foreign = [
        f"{path.name}: {x.attr}"
        for path, x in attributes
        if re.match("_[a-z]", x.attr) and x.attr not in ours
    ]
    assert foreign == []


@pytest.mark.level0
def test_this_release_has_every_name():
    from ms_ops._mindspore import MISSING

    assert [each.message for each in MISSING] == []


if __name__ == "__main__":
    for name in _broken_features(*sys.argv[1:]):
        print("broken:", name)
