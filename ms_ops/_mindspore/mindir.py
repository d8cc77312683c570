"""The protocol buffers of a MindIR file."""

from . import private

ModelProto = private("train.mind_ir_pb2.ModelProto", "load_mindir")
TensorProto = private("train.mind_ir_pb2.TensorProto", "load_mindir")
AttributeProto = private("train.mind_ir_pb2.AttributeProto", "load_mindir")
