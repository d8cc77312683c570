"""Loads exported graphs wherever the package now lies."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mindspore as ms
from mindspore import nn

from .._abi.library import Kernel, Library, Spec
from .._mindspore.mindir import AttributeProto, ModelProto, TensorProto
from . import devices, scratch
from .loaded_graph import LoadedGraph, LoadedGraphWithKernels
from .primitive import FORMAT_ATTRIBUTE


def load_mindir(file_name: str | os.PathLike[str]) -> nn.GraphCell:
    """Loads a MindIR file that holds ms_ops operators.

    :func:`mindspore.export` writes the absolute path of the kernel library into the file, so
    :func:`mindspore.load` works only while the package stays where it was. This function points
    the graph at the installed library instead, and lets it keep dynamic shapes. The file is not
    changed. The parameters of a model over 1 GB, which lie in a folder beside the file, pass
    through the temporary directory.

    Args:
        file_name (str or os.PathLike): A ``.mindir`` file, not encrypted.

    Returns:
        :class:`mindspore.nn.GraphCell` that runs the graph. A gradient through it is refused,
        except in `GRAPH_MODE` for a file that holds only MindSpore's operators.

    Raises:
        ValueError: If the file is not MindIR, is from a newer release of ms_ops, was exported
            for another device target, or is from an earlier release and has both dynamic shapes
            and a 0-d result of ours.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import tempfile
        >>> import mindspore as ms
        >>> import ms_ops
        >>> layer, x = ms_ops.nn.IntegratedConv1d(2, 3), ms.ops.ones((5, 4, 10))
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     ms.export(layer, x, file_name=f"{folder}/layer", file_format="MINDIR")
        ...     loaded = ms_ops.load_mindir(f"{folder}/layer.mindir")
        >>> loaded(x).shape
        (5, 2, 10)
    """
    path = Path(file_name).resolve()
    model = _parse(path)
    library = devices.current_library()
    specs = _tensor_specs(model)
    is_dynamic = any(size < 0 for spec in specs.values() for size in spec.shape)
    has_ours = False
    for primitive in model.primitives:
        attributes = {attribute.name: attribute for attribute in primitive.attribute}
        if FORMAT_ATTRIBUTE in attributes:
            kernel = _find_kernel(path, attributes, library)
            _relocate(attributes, library)
            if library.has_scratch_output:
                for node in _nodes(model, primitive):
                    inputs = [specs[name] for name in node.input if name in specs]
                    scratch.update_exported_size(kernel, inputs, _attribute(node, "shape").values)
            _infer_types_in_library(path, model, primitive, is_dynamic)
            has_ours = True
    with tempfile.TemporaryDirectory() as folder:
        relocated = Path(folder, path.name).with_suffix(".mindir")
        relocated.write_bytes(model.SerializeToString())
        # A model over 1 GB keeps its parameters beside it: name_graph.mindir, name_variables/.
        # MindSpore refuses a link to them, and their own folder may be read-only.
        variables = path.with_name(path.name.removesuffix("graph.mindir") + "variables")
        if variables.is_dir():
            shutil.copytree(variables, Path(folder, variables.name))
        graph = ms.load(str(relocated))
    return LoadedGraphWithKernels(graph, is_dynamic) if has_ours else LoadedGraph(graph)


def _parse(path: Path) -> Any:
    model, contents = ModelProto(), path.read_bytes()
    try:
        model.ParseFromString(contents)
    except Exception as error:  # protobuf's DecodeError, or its pure-Python parser's own
        raise ValueError(f"load_mindir: {path} is not a MindIR file, or is encrypted") from error
    if not model.HasField("graph"):
        raise ValueError(f"load_mindir: {path} holds no graph")
    return model


def _find_kernel(path: Path, attributes: dict[str, Any], library: Library) -> Kernel:
    version = attributes[FORMAT_ATTRIBUTE].i
    if version > library.format_version:
        raise ValueError(
            f"load_mindir: {path} has ms_ops format version {version}, and ms_ops "
            f"{library.version} reads up to version {library.format_version}; upgrade ms_ops"
        )
    exported_with, _, kernel = attributes["func_name"].s.decode().rpartition(":")
    if Path(exported_with).name != library.path.name:
        raise ValueError(
            f"load_mindir: {path} was exported with {Path(exported_with).name}, but this device "
            f"target uses {library.path.name}; export it again on this target"
        )
    if kernel not in library.kernels:
        raise ValueError(
            f"load_mindir: {path} needs the kernel {kernel}, which ms_ops {library.version} does "
            "not have; upgrade ms_ops"
        )
    return library.kernels[kernel]


def _relocate(attributes: dict[str, Any], library: Library) -> None:
    old, new = attributes["func_name"].s.rpartition(b":")[0], os.fsencode(library.path)
    for name in ("func_name", "uniq_name"):
        attributes[name].s = attributes[name].s.replace(old, new)


def _infer_types_in_library(path: Path, model: Any, primitive: Any, is_dynamic: bool) -> None:
    """A graph infers again if it is dynamic or becomes part of another, and a loaded primitive has
    no Python object to ask."""
    if any(each.name == "cpp_infer_type" for each in primitive.attribute):
        return
    shapes = (_attribute(node, "shape") for node in _nodes(model, primitive))
    results = (result for shape in shapes for result in (shape, *shape.values))
    if all(tensor.dims for result in results for tensor in result.tensors):
        primitive.attribute.add(name="cpp_infer_type", type=AttributeProto.BOOL, i=1)
    elif is_dynamic:
        raise ValueError(
            f"load_mindir: {path} has dynamic shapes and an ms_ops operator with a 0-d result, "
            "which MindSpore would turn into a Python number; export it again with this release"
        )


def _nodes(model: Any, primitive: Any) -> Iterator[Any]:
    """Those that call the primitive."""
    nodes = (node for graph in (model.graph, *model.functions) for node in graph.node)
    return (node for node in nodes if node.op_type == f"REF::{primitive.name}")


def _attribute(node: Any, name: str) -> Any:
    return next(each for each in node.attribute if each.name == name)


def _tensor_specs(model: Any) -> dict[str, Spec]:
    """Of every input, parameter, constant and result that is a tensor, by name."""
    tensors = {}
    for graph in (model.graph, *model.functions):
        tensors.update({each.name: each.tensor[0] for each in graph.input if each.tensor})
        tensors.update({each.name: each for each in graph.parameter})
        for node in graph.node:
            for attribute in node.attribute:
                if attribute.name in ("shape", "value") and attribute.tensors:
                    tensors[node.output[0]] = attribute.tensors[0]
    return {name: Spec(tuple(each.dims), _type_name(each)) for name, each in tensors.items()}


def _type_name(tensor: Any) -> str:
    name: str = TensorProto.DataType.Name(tensor.data_type).lower()
    return {"float": "float32", "double": "float64"}.get(name, name)
