"""The references of a transformer's operators against PyTorch."""

import numpy as np
import pytest

from tests.cases import attention, cross_entropy, norm, softmax
from tests.harness.arrays import Array, assert_close
from tests.oracle.compare import assert_agrees, torch
from tests.reference import adamw

F = torch.nn.functional


def _cases(module, wanted=lambda case: True):
    cases = [x for x in module.OPERATOR.cases if x.quick and all(map(all, x.shapes)) and wanted(x)]
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def _batch_norm(x, _, *parameters, eps):
    weight, bias = (*parameters, None, None)[:2]
    return F.batch_norm(x, None, None, weight, bias, training=True, eps=eps)


@_cases(norm, lambda case: len(case.shapes) != 2 or case.options["kind"] != "group")
def test_norms(case):
    kind = case.options["kind"]
    function = _batch_norm if kind == "batch" else getattr(F, f"{kind}_norm")
    size, eps = case.options["size"], case.options["eps"]
    assert_agrees(norm.OPERATOR, case, lambda x, *rest: function(x, size, *rest, eps=eps))


@_cases(softmax, lambda case: case.options["form"] != "centred")
def test_softmax(case):
    function = getattr(F, case.options["form"])
    assert_agrees(softmax.OPERATOR, case, lambda x: function(x, case.options["axis"]))


@_cases(cross_entropy)
def test_cross_entropy(case):
    operator, (reduction, smoothing) = cross_entropy.OPERATOR, case.options.values()

    def oracle(*leaves):
        return F.cross_entropy(*leaves, reduction=reduction, label_smoothing=smoothing)

    if case.name.startswith("probabilities"):
        return assert_agrees(operator, case, oracle)
    inputs = operator.inputs(case, case.rng(), "float64")
    x, *rest = (torch.tensor(each.values) for each in inputs)
    expected = oracle(x.requires_grad_(), *rest)
    expected.sum().backward()
    assert_close(Array(np.asarray(operator.forward(case, inputs)), "float64"), expected.detach())
    dout = Array(np.ones(expected.shape), "float64")
    assert_close(Array(operator.backward(case, inputs, dout)[0], "float64"), x.grad)


# A mask that is the same for all keys has a gradient of 0, which leaves only roundings to compare.
@_cases(attention, lambda case: case.shapes[-1][-1] > 1)
def test_attention(case):
    def oracle(query, key, value, mask=0):
        seen = torch.ones(query.shape[-2], key.shape[-2], dtype=torch.float64)
        mask = mask + (seen.tril() if case.options["is_causal"] else seen).log()
        options = {"scale": case.options["scale"], "enable_gqa": query.ndim > 2}
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            return F.scaled_dot_product_attention(query, key, value, mask, **options)

    assert_agrees(attention.OPERATOR, case, oracle)


@pytest.mark.parametrize("amsgrad", [False, True])
def test_adamw(amsgrad):
    start, *gradients = np.random.default_rng(0).standard_normal((5, 20))
    settings = {"lr": 0.1, "weight_decay": 0.3, "betas": (0.8, 0.6), "eps": 0.1}
    parameter, state = torch.tensor(start), [start, *np.zeros((2 + amsgrad, 20))]
    optimizer = torch.optim.AdamW([parameter], **settings, amsgrad=amsgrad, maximize=amsgrad)
    for number, gradient in enumerate(gradients, 1):
        parameter.grad = torch.tensor(gradient)
        optimizer.step()
        state = adamw.step(
            state, gradient, number, **settings, maximize=amsgrad, corrects_bias=True
        )
    assert_close(Array(state[0], "float64"), parameter)
