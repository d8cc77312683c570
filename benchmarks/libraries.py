"""How each library is given its inputs, called, and waited for."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .workload import Function, Row, Workload

OURS = ("ours-eager", "ours-jit")
# These need NumPy 2, which MindSpore cannot live with.
IN_RIVALS_ENVIRONMENT = ("onnx", "numpy", "scipy", "opencv")
RIVALS = (
    "torch-eager",
    "torch-compile",
    "mindspore-eager",
    "mindspore-jit",
    *IN_RIVALS_ENVIRONMENT,
)
_PACKAGES = {"ours": "ms_ops", "onnx": "onnxruntime", "opencv": "cv2"}


class Prepared(NamedTuple):
    # Returns when the results are ready: the output, or under "both" the gradients.
    call: Callable[[], Sequence[Any]]
    to_numpy: Callable[[Any], np.ndarray] = np.asarray


def configure(library: str, threads: int) -> dict[str, str]:
    """Sets the thread count, and gives the versions of the packages in use."""
    package = _PACKAGES.get(family(library), family(library))
    module = importlib.import_module(package)
    if package in ("ms_ops", "torch"):
        module.set_num_threads(threads)
    if package == "cv2":
        module.setNumThreads(threads)
    if package in ("ms_ops", "mindspore"):
        importlib.import_module("mindspore").set_device("CPU")
    if package == "mindspore":
        module.device_context.cpu.op_tuning.threads_num(threads)
    versions = {package: module.__version__}
    if package == "ms_ops":
        versions["instruction set"] = module.build_info()["instruction_set"]
    return versions


def prepare(
    library: str, workload: Workload, row: Row, inputs: list[np.ndarray], dout: Any, threads: int
) -> Prepared | None:
    """None where the library cannot do this row. `dout` is None for the forward pass alone."""
    name, compiled = family(library), library.endswith(("-jit", "-compile"))
    if name in ("ours", "mindspore"):
        function = getattr(workload, name)(row)
        return function and _mindspore(function, compiled, row.dtype, inputs, dout)
    if name == "torch":
        # A row's forward pass comes first, and must stay compiled beside its gradients.
        return prepare_torch(workload.torch(row), compiled, row.dtype, inputs, dout, dout is None)
    if dout is not None or row.dtype == "bfloat16":
        return None
    arrays = [array.astype(row.dtype, copy=False) for array in inputs]
    if name == "onnx":
        nodes = workload.onnx_nodes(row)
        return _onnx(nodes, arrays, threads) if nodes else None
    function = getattr(workload, name)(row)
    return function and Prepared(lambda: [function(*arrays)])


def family(library: str) -> str:
    return library.split("-")[0]


def _mindspore(
    function: Function, compiled: bool, dtype: str, inputs: list[np.ndarray], dout: Any
) -> Prepared:
    import mindspore as ms

    tensors = [ms.Tensor(each, getattr(ms, dtype)) for each in inputs + [dout] * (dout is not None)]
    gradients = ms.ops.GradOperation(get_all=True, sens_param=True)(function)

    def forward(*operands: Any) -> Any:
        return (function(*operands),)

    # An eager gradient runs the forward pass first. A graph would drop it unless it is returned,
    # and might run it last.
    def both(*operands: Any) -> Any:
        out = function(*operands[:-1])
        return (out,) + gradients(*operands[:-1], ms.ops.depend(operands[-1], out))

    step = forward if dout is None else both if compiled else gradients
    if compiled:
        step = ms.jit(step)

    def call() -> Sequence[Any]:
        # asnumpy waits and does not copy. It sleeps until its own tensor is made, then spins on a
        # core until the graph ends, so the last result is asked for first.
        arrays = [result.asnumpy() for result in reversed(step(*tensors))]
        return arrays[: len(inputs)][::-1]

    return Prepared(call)


def prepare_torch(
    function: Function,
    compiled: bool,
    dtype: str,
    inputs: list[Any],
    dout: Any,
    resets: bool = True,
) -> Prepared:
    """Unless it `resets` the compiler now and then, that gives up after a few shapes."""
    import torch

    tensors = [to_torch(each, dtype).requires_grad_(dout is not None) for each in inputs]
    if compiled and resets:
        torch.compiler.reset()
    if compiled:
        function = torch.compile(function, dynamic=False)
    if dout is None:
        return Prepared(lambda: [function(*tensors)], from_torch)
    sens = to_torch(dout, dtype)
    return Prepared(lambda: torch.autograd.grad(function(*tensors), tensors, sens), from_torch)


def to_torch(array: Any, dtype: str) -> Any:
    """A copy of a NumPy array, or of a tensor on its own device."""
    import torch

    return torch.as_tensor(array).to(getattr(torch, dtype), copy=True)


def from_torch(tensor: Any) -> np.ndarray:
    return np.asarray(tensor.detach().float().cpu().numpy())


def _onnx(nodes: list[Any], inputs: list[np.ndarray], threads: int) -> Prepared:
    import onnxruntime
    from onnx import helper

    feed = {f"x{index}": array for index, array in enumerate(inputs)}
    element = helper.np_dtype_to_tensor_dtype(inputs[0].dtype)
    graph = helper.make_graph(
        nodes,
        "benchmark",
        [helper.make_tensor_value_info(name, element, array.shape) for name, array in feed.items()],
        [helper.make_tensor_value_info("y", element, None)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    runner = onnxruntime.InferenceSession(model.SerializeToString(), settings)
    return Prepared(lambda: runner.run(None, feed))
