"""What the libraries say of their kernels may only grow, since exported graphs hold it as numbers.

`python -m tests.test_description` adds what is new to the snapshot, and nothing else.
"""

import copy
import json

import pytest

from tests.harness.backends import all_backends
from tools.libraries import ROOT, open_library

pytestmark = pytest.mark.level0


def _describe(library):
    description = library.ask("ms_ops_describe")
    kernels = {each.pop("name"): each for each in description["kernels"]}
    return {"types": description["types"], "kernels": dict(sorted(kernels.items()))}


def _snapshot_path(library):
    return ROOT / "tests" / "fixtures" / f"format{library.format_version}" / "description.json"


def _losses(old, new):
    """Yields each thing that a graph which was exported with `old` would not find in `new`."""
    if new["types"][: len(old["types"])] != old["types"]:
        yield "the order of the types"
    for name, was in old["kernels"].items():
        now = new["kernels"].get(name)
        if now is None:
            yield name
            continue
        yield from (f"{name}'s {x}" for x in ("outputs", "most_written") if now[x] != was[x])
        if now["extra_inputs"] < was["extra_inputs"]:
            yield f"{name}'s extra_inputs"
        if [x["name"] for x in now["options"]] != [x["name"] for x in was["options"]]:
            yield f"{name}'s options"
            continue
        for before, after in zip(was["options"], now["options"]):
            choices = ([set(x.split("|")) for x in y["choices"].split()] for y in (before, after))
            if after["largest"] < before["largest"] or not all(map(set.issubset, *choices)):
                yield f"{name}'s {before['name']}"


def test_the_snapshot_holds_and_is_complete():
    library = open_library("cpu")
    snapshot, described = json.loads(_snapshot_path(library).read_text()), _describe(library)
    assert list(_losses(snapshot, described)) == []
    assert described == snapshot, f"record what is new: python -m {__name__}"


@pytest.mark.parametrize("backend", all_backends(), ids=lambda backend: backend.name)
def test_both_devices_describe_a_kernel_alike(backend):
    on_cpu, own = _describe(open_library("cpu")), _describe(backend.library)
    assert own == {**on_cpu, "kernels": {name: on_cpu["kernels"][name] for name in own["kernels"]}}


@pytest.mark.parametrize(
    ("change", "losses"),
    [
        (lambda options: options.reverse(), ["Quantile's options"]),
        (lambda options: options.append(options[0]), ["Quantile's options"]),
        (lambda options: options[0].update(largest=1), ["Quantile's axes"]),
        (lambda options: options[2].update(choices="True False"), ["Quantile's keepdims"]),
        (lambda options: options[2].update(choices="False|None True more", largest=2), []),
    ],
)
def test_only_growth_passes(change, losses):
    old = _describe(open_library("cpu"))
    new = copy.deepcopy(old)
    change(new["kernels"]["Quantile"]["options"])
    assert list(_losses(old, new)) == losses


def _record():
    library = open_library("cpu")
    path, described = _snapshot_path(library), _describe(library)
    if path.exists() and (lost := list(_losses(json.loads(path.read_text()), described))):
        raise SystemExit(f"A new format version is needed to change {', '.join(lost)}.")
    lines = (f"  {json.dumps(name)}: {json.dumps(x)}" for name, x in described["kernels"].items())
    types, kernels = json.dumps(described["types"]), ",\n".join(lines)
    path.write_text(f'{{"types": {types}, "kernels": {{\n{kernels}\n}}}}\n')


if __name__ == "__main__":
    _record()
