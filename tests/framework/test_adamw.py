"""mint's AdamW and `nn.AdamWeightDecay`."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import mint, nn

import ms_ops
from tests.harness.arrays import assert_close
from tests.harness.framework import array, tensor
from tests.reference import adamw as reference

pytestmark = [pytest.mark.level0, pytest.mark.usefixtures("mode")]

START = np.random.default_rng(0).standard_normal((3, 2, 5)).astype(np.float32)
GRADIENTS = np.random.default_rng(1).standard_normal((3, *START.shape)).astype(np.float32)


def _parameters(values=START, dtype="float32"):
    return [ms.Parameter(tensor(each, dtype), name=f"weight{i}") for i, each in enumerate(values)]


class _Step(nn.Cell):
    def __init__(self, optimizer):
        super().__init__(auto_prefix=False)
        self.optimizer = optimizer

    def construct(self, *gradients):
        return self.optimizer(gradients)


def _stepper(optimizer):
    """Inside a Cell, as a training step has it."""
    net = _Step(optimizer)
    return lambda gradients, dtype="float32": net(*(tensor(each, dtype) for each in gradients))


@pytest.mark.parametrize(
    ("make", "gradient", "expected"),
    [
        (lambda x: ms_ops.mint.optim.AdamW(x, 0.1, weight_decay=0.0), 1, 0.9),
        (lambda x: ms_ops.mint.optim.AdamW(x, 0.1, weight_decay=0.0), 1e-8, 0.95),
        (lambda x: ms_ops.convert(nn.AdamWeightDecay(x, 0.1)), 1, 0.68378),
    ],
    ids=["mint", "a gradient of eps", "nn"],
)
def test_one_step_from_1(make, gradient, expected):
    (weight,) = _parameters([[1]])
    _stepper(make([weight]))([[gradient]])
    assert weight.item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_groups_with_their_own_settings(dtype):
    shared = {"lr": 0.125, "weight_decay": 0.25, "betas": (0.8, 0.6), "eps": 0.1, "maximize": False}
    own = {"lr": 0.5, "weight_decay": 0.0, "betas": (0.5, 0.25), "maximize": True}
    weights = _parameters(dtype=dtype)
    groups = [{"params": weights[:2]}, {"params": weights[2:], "amsgrad": True, **own}]
    step = _stepper(ms_ops.mint.optim.AdamW(groups, **shared))
    for gradients in GRADIENTS:
        step(gradients, dtype)
    for index, (weight, start) in enumerate(zip(weights, START.astype(float))):
        state, settings = [start, 0, 0, 0][: 3 + (index == 2)], {**shared, **own}
        for number, gradient in enumerate(GRADIENTS[:, index].astype(float), 1):
            given = settings if index == 2 else shared
            state = reference.step(state, gradient, number, **given, corrects_bias=True)
        assert_close(array(weight), state[0])


def test_a_schedule_changes_the_rate():
    (weight,) = _parameters([[1]])
    optimizer = ms_ops.mint.optim.AdamW([weight], 0.25, weight_decay=0.0)
    schedule = ms.experimental.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    step = _stepper(optimizer)
    for _ in range(3):
        step([[1]])
        schedule.step()
    assert weight.item() == pytest.approx(1 - 0.25 - 0.125 - 0.0625, abs=1e-6)


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "make",
    [
        lambda x: nn.AdamWeightDecay(x, 0.1, weight_decay=0.2),
        lambda x: nn.AdamWeightDecay(x, [0.1, 0.3, 0.05], 0.5, 0.7, 1e-2),
        lambda x: nn.AdamWeightDecay(
            [{"params": x[:1], "lr": 0.3, "weight_decay": 0.5}, {"params": x[1:]}],
            nn.ExponentialDecayLR(0.1, 0.5, 1),
        ),
    ],
    ids=["plain", "a list of rates", "groups and a schedule"],
)
def test_a_converted_optimizer_goes_on_as_the_built_in(make, launched):
    theirs, ours = make(_parameters()), make(_parameters())
    for number, gradients in enumerate(GRADIENTS):
        ours = ms_ops.convert(ours) if number else ours
        for optimizer in (theirs, ours):
            _stepper(optimizer)(gradients)
    assert "AdamW" in launched
    expected = theirs.parameters_dict()
    assert list(ours.parameters_dict()) == list(expected)
    for name, got in ours.parameters_dict().items():
        np.testing.assert_allclose(
            got.asnumpy(), expected[name].asnumpy(), 1e-5, 1e-6, err_msg=name
        )


@pytest.mark.parametrize("rate", [{}, {"lr": 0.3}])
def test_a_group_takes_one_launch(rate, launched):
    weights = _parameters(np.ones((6, 2)))
    groups = [{"params": weights[:3], "weight_decay": 0.5, **rate}, {"params": weights[3:]}]
    _stepper(ms_ops.convert(nn.AdamWeightDecay(groups)))(np.ones((6, 2)))
    assert launched == ["AdamW"] * 2


def test_training_goes_on_from_a_checkpoint(tmp_path):
    whole, resumed = (ms_ops.mint.optim.AdamW(_parameters(), 0.1) for _ in range(2))
    _stepper(whole)(GRADIENTS[0])
    ms.save_checkpoint(whole, str(tmp_path / "state.ckpt"))
    ms.load_param_into_net(resumed, ms.load_checkpoint(str(tmp_path / "state.ckpt")))
    for optimizer in (whole, resumed):
        _stepper(optimizer)(GRADIENTS[1])
    for got, want in zip(resumed.parameters, whole.parameters):
        np.testing.assert_array_equal(got.asnumpy(), want.asnumpy())


def test_mints_own_class_under_patch_with_many_parameters(mode, launched):
    weights = _parameters(np.arange(120).reshape(60, 2))
    signs = np.where(np.arange(120).reshape(60, 2) % 7 < 3, 1, -1)
    with ms_ops.patch():
        _stepper(mint.optim.AdamW(weights, 0.25, weight_decay=0.0))(signs)
    assert launched == ["AdamW"] * (3 if mode == "pynative" else 1)
    expected = np.arange(120).reshape(60, 2) - 0.25 * signs
    np.testing.assert_allclose([each.asnumpy() for each in weights], expected, 1e-6)


@pytest.mark.parametrize(("own", "given"), [("float32", "float64"), ("float64", "float16")])
def test_gradients_of_another_float_type(own, given):
    weights = _parameters([[1], [2]], own)
    _stepper(ms_ops.mint.optim.AdamW(weights, 0.25, weight_decay=0.0))([[3], [-3]], given)
    assert [each.item() for each in weights] == pytest.approx([0.75, 2.25])


def test_an_integer_gradient():
    with pytest.raises(TypeError, match=r"gradients\[0\] must be a Tensor of a float type"):
        _stepper(ms_ops.mint.optim.AdamW(_parameters([[1]])))([[1]], "int32")


def test_too_few_gradients():
    with pytest.raises(ValueError, match="one entry for each of the 3 parameters, got 2"):
        _stepper(ms_ops.mint.optim.AdamW(_parameters()))(GRADIENTS[0, :2])


def test_a_bad_gradient_among_many_is_named_before_any_update():
    weights = _parameters(np.ones((100, 2)))
    gradients = [ms.Tensor([1.0] * (3 if index == 90 else 2)) for index in range(100)]
    with pytest.raises(ValueError, match=r"gradients\[90\] must have its parameter's shape"):
        _Step(ms_ops.mint.optim.AdamW(weights))(*gradients)
    assert weights[0].tolist() == [1, 1]
