"""AdamW for a whole model in a few launches, as mint's optimizer and as that of `nn`."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

from mindspore import Parameter, Tensor, mint, nn, ops

from .. import _self_check as self_check
from .. import _twins as twins
from .._mindspore.state import takes_exact_floats
from .._runtime import glue
from .._runtime.arguments import as_parameter_or_half
from .._runtime.call import Operator
from .._runtime.compiling import picked
from .._runtime.in_place import PLAIN_TENSOR, prepare_writes
from .._runtime.launch import FLOAT_TYPES, launcher, widened
from .._runtime.members import (
    Layouts,
    MemberCheck,
    end_burst,
    members_per_launch,
    shapes_differ,
    start_burst,
)
from .._runtime.scalars import float_operand

_NAME = "AdamW"
launch = launcher(Operator(lambda kernels: {}, comes_in_bursts=True))


@takes_exact_floats
def _setting(argument: str, value: Any) -> Tensor:
    return widened(value) if isinstance(value, Tensor) else float_operand(_NAME, argument, value)


def _check_layouts(parameters: Layouts, gradients: Layouts) -> bool:
    """Raises before the first launch, so that a step is never left half done. Returns whether some
    gradient has another type than its parameter."""
    if len(gradients) != len(parameters):
        raise ValueError(
            f"{_NAME}: gradients must have one entry for each of the {len(parameters)} parameters, "
            f"got {len(gradients)}"
        )
    has_other_types = False
    for index, (parameter, gradient) in enumerate(zip(parameters, gradients)):
        if parameter is None:
            raise TypeError(f"{_NAME}: params[{index}] must be a Parameter, not {PLAIN_TENSOR}")
        if gradient is None or gradient[1] not in FLOAT_TYPES:
            raise TypeError(f"{_NAME}: gradients[{index}] must be a Tensor of a float type")
        if shapes_differ(parameter[0], gradient[0]):
            raise ValueError(
                f"{_NAME}: gradients[{index}] must have its parameter's shape {parameter[0]}, "
                f"got {gradient[0]}"
            )
        has_other_types |= gradient[1] != parameter[1]
    return has_other_types


_check_gradients = MemberCheck("check_gradients", _check_layouts)
_map = ops.Map()


def _for_the_kernel(parameters: Any, gradients: Any) -> Any:
    """The gradients as a tuple, in types that it can read."""
    given = tuple(gradients)
    if _check_gradients(parameters, given):
        return _map(as_parameter_or_half, given, tuple(parameters))
    return given


def _update(
    parameters: Any, gradients: Any, states: Any, settings: Any, maximize: bool, corrects_bias: bool
) -> int:
    """`states` has the means, the squares and, for AMSGrad, the largest squares. Returns the number
    of launches."""
    kernel = "AdamW" if len(states) == 2 else "AmsGradW"
    options = {"maximize": maximize, "corrects_bias": corrects_bias}
    most = members_per_launch(kernel, "params", 2 + len(states))
    starts = range(0, len(parameters), most)
    for start in starts:
        own = tuple(parameters[start : start + most])
        state: tuple[Parameter, ...] = ()
        for each in states:
            state += tuple(each[start : start + most])
        written = prepare_writes(_NAME, own + state, None)
        operands = written[: len(own)] + gradients[start : start + most] + written[len(own) :]
        launch(kernel, _NAME, options, *(operands + settings))
    return len(starts)


def step_as_mint(self: Any, gradients: Sequence[Tensor]) -> bool:
    """The `construct` of mint's optimizer."""
    gradients = _for_the_kernel(self.parameters, gradients)
    # MindSpore's counter starts at -1.
    earlier_steps = glue.in_own_types(ops.add, self.state_step, self.increase_tensor)
    burst, launches = start_burst(), 0
    for number, group in enumerate(self.param_groups):
        first, end = self.group_start_id[number], self.group_start_id[number + 1]
        states: tuple[Any, ...] = (self.exp_avg[first:end], self.exp_avg_sq[first:end])
        if group["amsgrad"]:
            states += (group["max_exp_avg_sq"],)
        settings = (
            _setting("lr", group["lr"]),
            _setting("weight_decay", group["weight_decay"]),
            _setting("betas", group["betas"][0]),
            _setting("betas", group["betas"][1]),
            _setting("eps", group["eps"]),
            earlier_steps,
        )
        launches += _update(
            self.parameters[first:end],
            gradients[first:end],
            states,
            settings,
            group["maximize"],
            True,
        )
    end_burst(burst, launches)
    ops.assign(self.state_step, earlier_steps)
    return True


class AdamW(mint.optim.AdamW):
    """:class:`mindspore.mint.optim.AdamW` on CPU and GPU, with the same state and checkpoints.

    Args:
        params (Iterable): Parameters of any float type, or dicts of groups of them.
        lr (float): The learning rate. It and the other arguments are as in mint.

    Returns:
        An optimizer, to call with the gradients. One launch updates many parameters.

    Raises:
        TypeError: If a gradient is not a tensor of a float type.
        ValueError: If the gradients do not fit the parameters.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Parameter, Tensor
        >>> weight = Parameter(Tensor([1.0]), name="weight")
        >>> _ = ms_ops.mint.optim.AdamW([weight], lr=0.1, weight_decay=0.0)((Tensor([1.0]),))
        >>> print(f"{weight.item():.4f}")
        0.9000
    """

    construct = step_as_mint


class _Sharing:
    """The indices of each set of parameters that share their settings, but for those that the
    optimizer passes over. It is not a `property`, whose source a graph would try to compile."""

    def __get__(self, optimizer: Any, owner: type) -> tuple[tuple[int, ...], ...]:
        if optimizer is None:
            return ()
        sets = collections.defaultdict(list)
        for index, is_updated in enumerate(optimizer.optim_filter):
            rate = optimizer.learning_rate[index] if optimizer.is_group_lr else None
            decay = optimizer.group_weight_decay[index] if optimizer.is_group else None
            if is_updated:
                sets[id(rate), decay, optimizer.decay_flags[index]].append(index)
        return tuple(map(tuple, sets.values()))


class AdamWeightDecay(nn.AdamWeightDecay):
    """:class:`mindspore.nn.AdamWeightDecay` in a few launches, as :func:`ms_ops.convert` makes it.

    It keeps that optimizer's state, checkpoints and formula, which corrects no bias.
    """

    sharing = _Sharing()

    def construct(self, gradients: Sequence[Tensor]) -> Any:
        if self.use_parallel:
            return super().construct(gradients)
        gradients = _for_the_kernel(self.parameters, gradients)
        decays, rates = self.get_weight_decay(), self.get_lr()
        burst, launches = start_burst(), 0
        for indices in self.sharing:
            first = indices[0]
            decay = decays[first] if self.is_group else decays
            settings = (
                _setting("learning_rate", rates[first] if self.is_group_lr else rates),
                _setting("weight_decay", decay if self.decay_flags[first] else 0.0),
                self.beta1,
                self.beta2,
                self.eps,
                _setting("steps", 0),
            )
            own, slopes = picked(self.parameters, indices), picked(gradients, indices)
            states = (picked(self.moments1, indices), picked(self.moments2, indices))
            launches += _update(own, slopes, states, settings, False, False)
        end_burst(burst, launches)
        self.assignadd(self.global_step, self.global_step_increase_tensor)
        return (True,) * len(self.parameters)


def _one_step(start: Tensor, gradient: Tensor) -> Tensor:
    weight = Parameter(start, name="weight")
    AdamW([weight], lr=0.25, weight_decay=0.0)((gradient,))
    return weight


self_check.declare("adamw", _one_step, [[1, 1], [4, -2]], [0.75, 1.25])
twins.declare(
    twins.Layer("mint.optim.AdamW"),
    twins.Layer("nn.AdamWeightDecay", {"fused_opt": twins.is_plain("AdamWeightDecay")}),
    changes="A launch updates many parameters. Pass the optimizer to `convert`. mint's also runs "
    "on CPU and GPU.",
)
