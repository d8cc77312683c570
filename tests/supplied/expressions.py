"""Runs a case's text in either library, and takes gradients of it."""

import ast
import linecache
import sys
from types import ModuleType

import mindspore as ms
import numpy as np
import pytest
from mindspore import mint

from .cases import CONSTANTS, INPUTS

torch = pytest.importorskip("torch", reason="the oracle; it comes with the `oracle` extra")


def inputs_of(text):
    names = {each.id for each in ast.walk(ast.parse(text)) if isinstance(each, ast.Name)}
    return [name for name in INPUTS if name in names]


def function_of(body, names, library):
    """With source text that MindSpore's compiler can find."""
    source = f"def case({', '.join(names)}):\n" + "".join(f"    {line}\n" for line in body)
    file_name = f"case_{library.__name__[0]}{abs(hash(source))}"
    linecache.cache[file_name] = len(source), None, source.splitlines(True), file_name
    types = torch if library is torch else ms
    module = sys.modules[file_name] = ModuleType(file_name)
    scope = vars(module)
    scope.update({f"m_{name}": getattr(types, name) for name in ("float16", "float32", "int32")})
    scope.update(m=library, F=library.nn.functional, inf=np.inf, float32=np.float32)
    exec(compile(source, file_name, "exec"), scope)
    return scope["case"]


def flattened(results):
    if not isinstance(results, tuple):
        return (results,)
    parts = ()
    for each in results:
        parts += flattened(each)
    return parts


def is_differentiated(name):
    return INPUTS[name].dtype == np.float64 and name not in CONSTANTS


def in_pytorch(body, names, dtype="float64"):
    """The results, a random cotangent or None for each, and the gradients by name."""
    tensors = [torch.tensor(INPUTS[name]) for name in names]
    tensors = [x.to(getattr(torch, dtype)) if x.is_floating_point() else x for x in tensors]
    leaves = {k: x.requires_grad_() for k, x in zip(names, tensors) if is_differentiated(k)}
    results = flattened(function_of(body, names, torch)(*tensors))
    random = np.random.default_rng(1)
    cotangents = [
        random.standard_normal(x.shape) if getattr(x, "requires_grad", False) else None
        for x in results
    ]
    losses = [(x * torch.tensor(dy)).sum() for x, dy in zip(results, cotangents) if dy is not None]
    if not losses:
        return results, cotangents, {}
    gradients = torch.autograd.grad(sum(losses), list(leaves.values()), materialize_grads=True)
    return results, cotangents, dict(zip(leaves, gradients))


def tensors_of(names, dtype):
    tensors = [ms.Tensor(INPUTS[name]) for name in names]
    return [x.astype(getattr(ms, dtype)) if x.is_floating_point() else x for x in tensors]


class Loss(ms.nn.Cell):
    def __init__(self, function, cotangents):
        super().__init__()
        self.function = function
        self.used = [i for i, each in enumerate(cotangents) if each is not None and each.size]
        self.cotangents = [ms.Tensor(np.asarray(cotangents[i])) for i in self.used]

    def construct(self, *inputs):
        results, loss = flattened(self.function(*inputs)), ms.Tensor(0, ms.float64)
        for i, cotangent in zip(self.used, self.cotangents):
            result = results[i]
            if result.ndim > 1:
                # The gradient then arrives as a transposed view, which some built-ins misread.
                result, cotangent = result.swapaxes(0, -1), cotangent.swapaxes(0, -1)
            loss = loss + (result.astype(ms.float64) * cotangent).sum()
        return loss, results


def in_mint(body, names, cotangents, wanted, dtype):
    """The results, and the gradients by the inputs that are named in `wanted`."""
    loss, tensors = Loss(function_of(body, names, mint), cotangents), tensors_of(names, dtype)
    if not wanted:
        return loss(*tensors)[1], {}
    positions = tuple(map(names.index, wanted))
    (_, results), gradients = ms.value_and_grad(loss, positions, has_aux=True)(*tensors)
    return results, dict(zip(wanted, flattened(gradients)))


def assert_same(got, want, tolerance):
    """Each element within `tolerance` of the largest finite one."""
    if not isinstance(want, torch.Tensor):
        assert got is want
        return
    expected = want.detach().double().numpy() if want.is_floating_point() else want.numpy()
    assert got.shape == expected.shape
    if expected.size:
        largest = np.abs(expected[np.isfinite(expected)].astype(float)).max(initial=0)
        limit = tolerance * largest * want.is_floating_point()
        np.testing.assert_allclose(got.asnumpy().astype(float), expected, 0, limit)
