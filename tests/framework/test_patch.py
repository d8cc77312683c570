"""patch."""

import gc
import sys
import time
import types
from concurrent.futures import ThreadPoolExecutor

import mindspore as ms
import numpy as np
import pytest
from mindspore import mint, nn, ops
from mindspore.experimental.optim.lr_scheduler import StepLR

import ms_ops
from tests.harness.framework import Net, tensor

pytestmark = pytest.mark.level0


def _functions():
    return [ops.gelu, ops.functional.dense, mint.median, mint.nn.functional.linear]


@pytest.mark.usefixtures("mode")
def test_mindspores_names_run_our_kernels():
    """MindSpore has no mint.median or gelu on CPU, and its own gelu is 0 in the tail."""

    def call(x):
        far_left = x[0] - 14
        gelus = ops.gelu(far_left), mint.nn.functional.gelu(far_left), layer(far_left)
        return mint.median(x), ops.median(x, None)[0], ops.dense(x, x[0]), gelus

    layer = nn.GELU(False)
    with ms_ops.patch():
        overall, same, product, gelus = Net(call)(tensor([[4, 1, 3], [2, 6, 5]]))
    assert (overall.item(), same.item(), product.tolist()) == (3, 3, [26, 29])
    for each in gelus:
        np.testing.assert_allclose(each.asnumpy()[0], -7.619853e-23, rtol=1e-5)


@pytest.mark.cpu_only
def test_a_call_that_goes_on_to_a_built_in_does_not_come_back():
    x = ms.Tensor([[1, 2]], ms.int8)
    with ms_ops.patch():
        assert ops.dense(ops.bias_add(x, x[0]), x).tolist() == [[10]]


def test_it_is_undone_by_its_last_block_even_after_an_error():
    originals = _functions()
    assert not any(each.__module__.startswith("ms_ops") for each in originals)
    first, second = ms_ops.patch(), ms_ops.patch()
    with first:
        pass
    assert all(each.__module__.startswith("ms_ops") for each in _functions())
    with pytest.raises(KeyError), second:
        raise KeyError
    assert _functions() == originals


def _is_patched():
    return ops.gelu is ms_ops.gelu


def test_as_a_decorator_it_patches_each_call_and_nothing_else():
    @ms_ops.patch()
    def depth(remaining):
        return _is_patched() and (not remaining or depth(remaining - 1)) and _is_patched()

    for _ in range(2):
        assert not _is_patched()
        assert depth(2)
    assert not _is_patched()


def test_a_decorated_generator_runs_patched():
    @ms_ops.patch()
    def states():
        yield _is_patched()

    assert list(states()) == [True]
    assert not _is_patched()


def test_threads_may_enter_and_leave_in_any_order():
    originals = _functions()

    def work(_):
        for _ in range(20):
            with ms_ops.patch():
                time.sleep(0)
                assert _is_patched()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert _functions() == originals


def test_a_context_that_is_dropped_is_not_undone():
    context = ms_ops.patch()
    context.__enter__()
    del context
    gc.collect()
    assert _is_patched()
    ms_ops._switching.patch._release()


def test_all_is_restored_but_what_someone_else_has_replaced_since(monkeypatch):
    owners = [ms.Tensor, mint, mint.nn.functional, mint.nn.Conv2d, mint.nn.Dropout, ops]
    before = [dict(vars(each)) for each in owners]
    with ms_ops.patch():
        assert all(vars(each) != old for each, old in zip(owners, before))
    assert [dict(vars(each)) for each in owners] == before
    monkeypatch.setattr(mint, "stack", mint.stack)
    with ms_ops.patch():
        mint.stack = print
    assert mint.stack is print


def test_a_supplied_function_is_replaced_in_a_module_that_imported_it(monkeypatch):
    module = types.ModuleType("someones_model")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    with ms_ops.patch():
        pass
    module.count_to = original = mint.arange
    with ms_ops.patch():
        assert module.count_to(2).tolist() == [0, 1]
    assert module.count_to is original


def test_a_write_to_a_reshaped_view_reaches_its_base():
    """Here, and not only among the supplied calls, so that every release of MindSpore runs it."""
    with ms_ops.patch():
        base = tensor(np.ones((2, 2)), "float32") * 1
        base.reshape(4).mul_(3)
    assert base.tolist() == [[3, 3], [3, 3]]


def test_each_eager_draw_is_new():
    generator = ms.Generator().manual_seed(0)
    with ms_ops.patch():
        assert len({mint.rand(1, generator=generator).item() for _ in range(3)}) == 3


@pytest.mark.parametrize("wrap", [lambda function: function, Net], ids=["function", "cell"])
def test_a_grad_that_failed_before_the_patch_spoils_no_later_one(wrap):
    def write(x):
        z = x * 1
        z[::2].mul_(3)
        return z * z[1]

    x = tensor(np.ones(4), "float32")
    with pytest.raises(ZeroDivisionError):
        ms.grad(wrap(lambda x: x * 2 + 1 / 0))(x)
    with ms_ops.patch():
        value, gradient = ms.value_and_grad(wrap(write))(x)
    assert (value.tolist(), gradient.tolist()) == ([3, 1, 3, 1], [3, 9, 3, 1])


def test_a_cell_that_failed_inside_grad_does_not_end_the_next_one_early():
    divisors = [0, 1]
    net, x = Net(lambda x: x * x * (1 / divisors.pop(0))), tensor([1, 2], "float32")
    with ms_ops.patch():
        with pytest.raises(ZeroDivisionError):
            ms.grad(net)(x)
        assert ms.grad(lambda x: net(x) * 3)(x).tolist() == [6, 12]


def test_a_vjp_and_a_grad_inside_each_other_are_not_taken_for_failed_ones():
    x = tensor([1, 2], "float32")
    with ms_ops.patch():
        assert ms.vjp(ms.grad(lambda x: x * x * x), x)[1](x)[0].tolist() == [6, 24]
        assert ms.grad(lambda x: ms.vjp(lambda x: x * x, x)[1](x)[0])(x).tolist() == [4, 8]


@pytest.mark.usefixtures("mode")
def test_sgd_follows_a_scheduler():
    weight = ms.Parameter(tensor([0.0], "float32"), name="weight")
    with ms_ops.patch():
        optimizer = mint.optim.SGD([weight], lr=1.0)
        scheduler = StepLR(optimizer, 1, 0.5)
        for _ in range(3):
            optimizer((tensor([1.0], "float32"),))
            scheduler.step()
    assert weight.asnumpy()[0] == -1.75


@pytest.mark.usefixtures("mode")
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"maximize": True}, 1.3),
        ({"momentum": 0.9, "weight_decay": 0.1}, 0.5821),
        ({"momentum": 0.9, "nesterov": True}, 0.349),
        ({"momentum": 0.9, "dampening": 0.5}, 0.71),
    ],
)
def test_sgd_takes_its_steps(options, expected):
    weight = ms.Parameter(tensor([1.0], "float32"), name="weight")
    with ms_ops.patch():
        optimizer = mint.optim.SGD([weight], lr=0.1, **options)
        for gradient in (1.0, 2.0):
            optimizer((tensor([gradient], "float32"),))
    assert weight.asnumpy()[0] == pytest.approx(expected)


@pytest.mark.usefixtures("mode")
def test_sgd_keeps_its_digits_at_a_dampening_near_1():
    weight = ms.Parameter(tensor([0.0], "float32"), name="weight")
    with ms_ops.patch():
        optimizer = mint.optim.SGD([weight], lr=1.0, momentum=0.5, dampening=0.9999)
        for gradient in (0.0, 1.0):
            optimizer((tensor([gradient], "float32"),))
    assert weight.asnumpy()[0] == pytest.approx(-1e-4, rel=1e-6)
