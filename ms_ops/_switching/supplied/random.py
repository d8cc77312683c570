"""Random tensors, from the seed and offset of mint's generators.

No CPU or GPU kernel reads those. Eagerly NumPy draws the numbers, and a graph hashes a counter. The
older random operators will not do: in a graph, two calls of one give the same numbers.
"""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from ..._mindspore.generator import advance, advance_eagerly
from ..._runtime.compiling import fail, is_compiling
from ..._runtime.launch import cast, widened
from .common import (
    constexpr,
    like,
    number,
    product,
    require_own_device,
    scaled,
    sizes_of,
)
from .ordering import argmax, argsort, topk
from .table import supplies
from .writing import deliver, operand

#: Rounding a uniform number to a half type could make it 1, so it is cut to this many steps first.
_UNIFORM_STEPS = {ms.float16: 2.0**11, ms.bfloat16: 2.0**8}
_ROOT_OF_2 = 2**0.5
#: SplitMix64's step and its two factors, as int64.
_STEP, _FIRST_FACTOR, _SECOND_FACTOR = (
    Tensor(each - 2**64, ms.int64)
    for each in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)


@constexpr
def _add_once() -> ops.Primitive:
    """Under `recompute` the backward pass must reuse the offset, and not take the next one."""
    return ops.Add().recompute(False)


def _shifted(bits: Tensor, count: int) -> Tensor:
    return ops.bitwise_right_shift(bits, number(count, ms.int64))


def _mixed(bits: Tensor) -> Tensor:
    """SplitMix64's hash, with shifts that keep the sign. Its last step, which only improves the
    low bits, is left out."""
    bits = ops.bitwise_xor(bits, _shifted(bits, 30)) * _FIRST_FACTOR
    return ops.bitwise_xor(bits, _shifted(bits, 27)) * _SECOND_FACTOR


def _draw(is_normal: bool, shape: tuple[int, ...], generator: Any, dtype: Any) -> Tensor:
    """Standard normal numbers, or uniform ones from [0, 1): in float64 if `dtype` is that, and
    else in float32."""
    wide, digits = (ms.float64, 53) if dtype == ms.float64 else (ms.float32, 24)
    source = ms.default_generator if generator is None else generator
    if not is_compiling():
        host = np.random.default_rng([each % 2**64 for each in advance_eagerly(source)])
        sample: Any = host.standard_normal if is_normal else host.random
        return Tensor(sample(shape, str(wide).lower()))
    seed, offset = advance(source)
    start = _mixed(_add_once()(_mixed(seed + _STEP), offset)).reshape(())
    counter = ops.CumSum()(ops.broadcast_to(_STEP, (product(shape),)), 0) + start
    centred = ops.cast(_shifted(_mixed(counter), 64 - digits), wide).reshape(shape)
    if is_normal:
        return scaled(ops.erfinv((centred + 0.5) * 2.0 ** (1 - digits)), _ROOT_OF_2)
    return centred * 2.0**-digits + 0.5


@supplies("mint.rand")
def rand(*size: Any, generator: Any = None, dtype: Any = None, device: Any = None) -> Tensor:
    require_own_device("rand", device)
    values = _draw(False, sizes_of(size), generator, dtype)
    if dtype in (ms.float16, ms.bfloat16):
        values = ops.floor(values * _UNIFORM_STEPS[dtype]) / _UNIFORM_STEPS[dtype]
    return values if dtype is None else cast(values, dtype)


@supplies("mint.randn")
def randn(*size: Any, generator: Any = None, dtype: Any = None, device: Any = None) -> Tensor:
    require_own_device("randn", device)
    values = _draw(True, sizes_of(size), generator, dtype)
    return values if dtype is None else cast(values, dtype)


@supplies("mint.rand_like")
def rand_like(input: Tensor, *, dtype: Any = None, device: Any = None) -> Tensor:
    return rand(input.shape, dtype=input.dtype if dtype is None else dtype, device=device)


@supplies("mint.randn_like")
def randn_like(input: Tensor, *, dtype: Any = None, device: Any = None) -> Tensor:
    return randn(input.shape, dtype=input.dtype if dtype is None else dtype, device=device)


@supplies("Tensor.uniform")
def uniform(self: Tensor, from_: float = 0.0, to: float = 1.0, generator: Any = None) -> Tensor:
    if from_ > to:
        fail("ValueError", "uniform: from_ must not be above to, got ", from_, " and ", to)
    values = widened(rand(self.shape, generator=generator, dtype=self.dtype))
    return like(scaled(values, to - from_) + number(from_, values.dtype), self)


@supplies("mint.randint")
def randint(*args: Any, generator: Any = None, dtype: Any = None, device: Any = None) -> Tensor:
    """`args` are `high, size` or `low, high, size`."""
    require_own_device("randint", device)
    low, high, size = args if len(args) == 3 else (0,) + args
    if low >= high:
        fail("ValueError", "randint: low must be below high, got ", low, " and ", high)
    shares = rand(size, generator=generator, dtype=ms.float64)
    values = ops.cast(shares * number(high - low, ms.float64), ms.int64) + low
    return values if dtype is None else cast(values, dtype)


@supplies("mint.randint_like")
def randint_like(*args: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """`args` are `input, high` or `input, low, high`."""
    wanted = args[0].dtype if dtype is None else dtype
    return randint(*args[1:], args[0].shape, dtype=wanted, device=device)


@supplies("mint.randperm")
def randperm(n: int, *, generator: Any = None, dtype: Any = ms.int64) -> Tensor:
    return cast(argsort(rand(n, generator=generator, dtype=ms.float64)), dtype)


@supplies("mint.normal")
def normal(mean: Any = 0.0, std: Any = 1.0, size: Any = None, generator: Any = None) -> Tensor:
    dtype = ms.float32
    if isinstance(mean, Tensor) or isinstance(std, Tensor):
        both = mean + std
        size, dtype = both.shape, both.dtype
    if not isinstance(std, Tensor) and std < 0:
        fail("ValueError", "normal: std must not be negative, got ", std)
    values = _draw(True, sizes_of((size,)), generator, dtype)
    return ops.stop_gradient(cast(scaled(values, std) + number(mean, values.dtype), dtype))


@supplies("mint.bernoulli", "Tensor.bernoulli")
def bernoulli(input: Tensor, *, generator: Any = None) -> Tensor:
    return like(_draw(False, input.shape, generator, input.dtype) < widened(input), input)


def exponential(shape: tuple[int, ...], generator: Any, dtype: Any) -> Tensor:
    """Of rate 1, and never 0."""
    return -ops.log(ops.maximum(_draw(False, shape, generator, dtype), 1e-30))


@supplies("mint.multinomial")
def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, generator: Any = None
) -> Tensor:
    """Each class waits an exponential time at its own rate, and the first to arrive are drawn."""
    if input.ndim not in (1, 2):
        fail("ValueError", "multinomial: input must have 1 or 2 axes, got ", input.ndim)
    rates = widened(ops.stop_gradient(input))
    if not is_compiling():
        _check_probabilities(rates.asnumpy())
    if replacement and num_samples > 1:
        totals = ops.cumsum(ops.cast(rates, ms.float64), -1)
        shares = rand(input.shape[:-1] + (num_samples,), generator=generator, dtype=ms.float64)
        return ops.searchsorted(totals, shares * totals[..., -1:], right=True)
    speeds = rates / exponential(input.shape, generator, input.dtype)
    return argmax(speeds, -1, True) if num_samples == 1 else topk(speeds, num_samples)[1]


def _check_probabilities(values: np.ndarray) -> None:
    if not (np.isfinite(values).all() and (values >= 0).all() and values.any(axis=-1).all()):
        raise ValueError(
            "multinomial: probabilities must be finite and not negative, with one above 0 in each "
            "row"
        )


def _drop(input: Tensor, mask: tuple[int, ...], p: float, training: bool, inplace: bool) -> Tensor:
    """`mask` is the shape of the decisions, which broadcasts to the input's."""
    if not 0 <= p <= 1:
        fail("ValueError", "dropout: p must be from 0 to 1, got ", p)
    if not training or p == 0:
        return input
    x = widened(operand(input, inplace))
    kept = _draw(False, mask, None, ms.float32) >= p
    factors = scaled(like(kept, x), 1 / (1 - p) if p < 1 else 0)
    return deliver(like(x * factors, input), input, inplace)


@supplies("F.dropout")
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return _drop(input, input.shape, p, training, inplace)


@supplies("F.dropout2d")
def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    return _drop(input, input.shape[:2] + (1,) * (input.ndim - 2), p, training, inplace)


@supplies("mint.nn.Dropout.construct")
def _dropout_layer(self: Any, input: Tensor) -> Tensor:
    return dropout(input, self.p, self.training, self.inplace)


@supplies("mint.nn.Dropout2d.construct")
def _dropout2d_layer(self: Any, input: Tensor) -> Tensor:
    return dropout2d(input, self.p, self.training, self.inplace)
