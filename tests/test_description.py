"""What the libraries say of their kernels may only grow, since exported graphs hold it as numbers.

`python -m tests.test_description` adds what is new to the snapshot, and nothing else.
"""

import collections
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


def _snapshot_folder(library):
    return ROOT / "tests" / "fixtures" / f"format{library.format_version}" / "description"


def _snapshot(library):
    """It has a file for the types, and one for each function's kernels."""
    files = {x.stem: json.loads(x.read_text()) for x in _snapshot_folder(library).glob("*.json")}
    types = files.pop("types", [])
    return {"types": types, "kernels": {k: v for each in files.values() for k, v in each.items()}}


def _losses(old, new):
    """Yields each thing that a graph which was exported with `old` would not find in `new`."""
    if new["types"][: len(old["types"])] != old["types"]:
        yield "the order of the types"
    for name, was in old["kernels"].items():
        now = new["kernels"].get(name)
        if now is None or now["outputs"] != was["outputs"]:
            yield name
            continue
        arguments, options = was["arguments"], was["options"]
        kept = [
            {**x, "most": min(x["most"], y["most"])} for x, y in zip(now["arguments"], arguments)
        ]
        if kept != arguments or any(each["fewest"] for each in now["arguments"][len(arguments) :]):
            yield f"{name}'s arguments"
        if [x["name"] for x in now["options"]][: len(options)] != [x["name"] for x in options]:
            yield f"{name}'s options"
            continue
        for before, after in zip(options, now["options"]):
            choices = ([set(x.split("|")) for x in y["choices"].split()] for y in (before, after))
            if after["largest"] < before["largest"] or not all(map(set.issubset, *choices)):
                yield f"{name}'s {before['name']}"


def test_the_snapshot_holds_and_is_complete():
    library = open_library("cpu")
    snapshot, described = _snapshot(library), _describe(library)
    assert list(_losses(snapshot, described)) == []
    assert described == snapshot, f"record what is new: python -m {__name__}"


@pytest.mark.parametrize("backend", all_backends(), ids=lambda backend: backend.name)
def test_both_devices_describe_a_kernel_alike(backend):
    on_cpu, own = _describe(open_library("cpu")), _describe(backend.library)
    assert own == {**on_cpu, "kernels": {name: on_cpu["kernels"][name] for name in own["kernels"]}}


@pytest.mark.parametrize(
    ("part", "change", "losses"),
    [
        ("options", lambda x: x.reverse(), ["Quantile's options"]),
        ("options", lambda x: x.pop(), ["Quantile's options"]),
        ("options", lambda x: x.append({**x[0], "name": "new"}), []),
        ("options", lambda x: x[0].update(largest=1), ["Quantile's axes"]),
        ("options", lambda x: x[2].update(choices="True False"), ["Quantile's keepdims"]),
        ("options", lambda x: x[2].update(choices="False|None True more", largest=2), []),
        ("arguments", lambda x: x.reverse(), ["Quantile's arguments"]),
        ("arguments", lambda x: x[0].update(is_written=True), ["Quantile's arguments"]),
        ("arguments", lambda x: x.append(x[0]), ["Quantile's arguments"]),
        ("arguments", lambda x: x.append({**x[0], "fewest": 0}), []),
    ],
)
def test_only_growth_passes(part, change, losses):
    old = _describe(open_library("cpu"))
    new = copy.deepcopy(old)
    change(new["kernels"]["Quantile"][part])
    assert list(_losses(old, new)) == losses


def _record():
    library = open_library("cpu")
    folder, described = _snapshot_folder(library), _describe(library)
    if lost := list(_losses(_snapshot(library), described)):
        raise SystemExit(f"A new format version is needed to change {', '.join(lost)}.")
    lines = collections.defaultdict(list)
    for name, kernel in described["kernels"].items():
        lines[kernel["display_name"]].append(f"{json.dumps(name)}: {json.dumps(kernel)}")
    folder.mkdir(exist_ok=True)
    (folder / "types.json").write_text(json.dumps(described["types"]) + "\n")
    for function, own in lines.items():
        (folder / f"{function}.json").write_text("{" + ",\n".join(own) + "}\n")


if __name__ == "__main__":
    _record()
