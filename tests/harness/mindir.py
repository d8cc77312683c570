"""Writes and edits MindIR files."""

import mindspore as ms
from mindspore.train.mind_ir_pb2 import ModelProto


def export(net, path, *inputs):
    ms.export(net, *inputs, file_name=str(path), file_format="MINDIR")
    return path.with_suffix(".mindir")


def edit_attributes(path, change):
    """Applies `change` to each attribute of each primitive."""
    model = ModelProto.FromString(path.read_bytes())
    for primitive in model.primitives:
        for attribute in primitive.attribute:
            change(attribute)
    path.chmod(0o644)
    path.write_bytes(model.SerializeToString())
