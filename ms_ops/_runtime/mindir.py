"""Loads exported graphs wherever the package now lies."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mindspore as ms
from mindspore import nn

from .._abi.library import Library
from .._mindspore.mindir import AttributeProto, ModelProto
from . import devices
from .primitive import FORMAT_ATTRIBUTE


def load_mindir(file_name: str | os.PathLike[str]) -> nn.GraphCell:
    """Loads a MindIR file that holds ms_ops operators.

    :func:`mindspore.export` writes the absolute path of the kernel library into the file, so
    :func:`mindspore.load` works only while the package stays where it was. This function points
    the graph at the installed library instead, and lets it keep dynamic shapes. The file is not
    changed.

    Args:
        file_name (str or os.PathLike): A ``.mindir`` file, not encrypted.

    Returns:
        :class:`mindspore.nn.GraphCell` that runs the graph.

    Raises:
        ValueError: If the file is not MindIR, is from a newer release of ms_ops, was exported
            for another device target, or has both dynamic shapes and a 0-d result of ours.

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
    inputs = [tensor.dims for each in model.graph.input for tensor in each.tensor]
    is_dynamic = any(size < 0 for shape in (*inputs, *_result_shapes(model)) for size in shape)
    for primitive in model.primitives:
        attributes = {attribute.name: attribute for attribute in primitive.attribute}
        if FORMAT_ATTRIBUTE in attributes:
            _require_readable(path, attributes, library)
            _relocate(attributes, library)
            if is_dynamic:
                _infer_types_in_library(path, model, primitive)
    with tempfile.TemporaryDirectory() as folder:
        relocated = Path(folder, path.name).with_suffix(".mindir")
        relocated.write_bytes(model.SerializeToString())
        # A model over 1 GB keeps its parameters beside it: name_graph.mindir, name_variables/.
        variables = path.with_name(path.name.removesuffix("graph.mindir") + "variables")
        if variables.is_dir():
            Path(folder, variables.name).symlink_to(variables)
        return nn.GraphCell(ms.load(str(relocated)))


def _parse(path: Path) -> Any:
    model, contents = ModelProto(), path.read_bytes()
    try:
        model.ParseFromString(contents)
    except Exception as error:  # protobuf's DecodeError, or its pure-Python parser's own
        raise ValueError(f"load_mindir: {path} is not a MindIR file, or is encrypted") from error
    if not model.HasField("graph"):
        raise ValueError(f"load_mindir: {path} holds no graph")
    return model


def _require_readable(path: Path, attributes: dict[str, Any], library: Library) -> None:
    version = attributes[FORMAT_ATTRIBUTE].i
    if version > library.format_version:
        raise ValueError(
            f"load_mindir: {path} has ms_ops format version {version}, and ms_ops "
            f"{library.version} reads up to version {library.format_version}; upgrade ms_ops"
        )
    exported_with, _, kernel = attributes["func_name"].s.decode().rpartition(":")
    if kernel not in library.kernels:
        raise ValueError(
            f"load_mindir: {path} needs the kernel {kernel}, which ms_ops {library.version} does "
            "not have; upgrade ms_ops"
        )
    if Path(exported_with).name != library.path.name:
        raise ValueError(
            f"load_mindir: {path} was exported with {Path(exported_with).name}, but this device "
            f"target uses {library.path.name}; export it again on this target"
        )


def _relocate(attributes: dict[str, Any], library: Library) -> None:
    old, new = attributes["func_name"].s.rpartition(b":")[0], os.fsencode(library.path)
    for name in ("func_name", "uniq_name"):
        attributes[name].s = attributes[name].s.replace(old, new)


def _infer_types_in_library(path: Path, model: Any, primitive: Any) -> None:
    """A dynamic graph infers again, and a loaded primitive has no Python object to ask."""
    if () in _result_shapes(model, f"REF::{primitive.name}"):
        raise ValueError(
            f"load_mindir: {path} has dynamic shapes and an ms_ops operator with a 0-d result, "
            "which MindSpore would turn into a Python number; export it with static shapes, or "
            "keep an axis, as with keepdims=True"
        )
    primitive.attribute.add(name="cpp_infer_type", type=AttributeProto.BOOL, i=1)


def _result_shapes(model: Any, op_type: str | None = None) -> Iterator[tuple[int, ...]]:
    """Of every node, or of those that call `op_type`."""
    nodes = (node for graph in (model.graph, *model.functions) for node in graph.node)
    for node in nodes:
        if op_type in (None, node.op_type):
            for shape in (each for each in node.attribute if each.name == "shape"):
                for result in (shape, *shape.values):
                    yield from (tuple(tensor.dims) for tensor in result.tensors)
