"""Tensor methods that MindSpore runs in some forms. Those forms stay MindSpore's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor

from . import elementwise, indexing, ordering, products, reductions, shapes
from .common import as_bool
from .faster import arithmetic
from .faster.common import Faster, trying
from .table import supplies

#: Of the tensor, the other arguments, and the keyword arguments.
Condition = Callable[[Tensor, tuple[Any, ...], dict[str, Any]], bool]
_FASTER: dict[str, Faster] = {"div": arithmetic.divide, "sum": arithmetic.total}


def _supply_when(is_lacking: Condition, *stand_ins: Callable[..., Any]) -> None:
    """Each stand-in serves the method of its own name."""

    def method_for(ours: Callable[..., Any], built_in: Callable[..., Any]) -> Callable[..., Any]:
        def method(self: Tensor, *args: Any, **kwargs: Any) -> Any:
            return (ours if is_lacking(self, args, kwargs) else built_in)(self, *args, **kwargs)

        return method

    for ours in stand_ins:
        name, built_in = ours.__name__, getattr(Tensor, ours.__name__)
        method = method_for(ours, trying(_FASTER[name], built_in) if name in _FASTER else built_in)
        supplies(f"Tensor.{name}", partly=True)(method)


def _has_mints_keywords(x: Tensor, args: Any, kwargs: Any) -> bool:
    """And not the older `axis`, `ddof` and `keepdims`."""
    return not kwargs.keys().isdisjoint(("dim", "correction", "keepdim"))


def _has_long_index(x: Tensor, args: Any, kwargs: Any) -> bool:
    index = args[1] if len(args) > 1 else kwargs.get("index")
    return isinstance(index, Tensor) and index.dtype == ms.int64 and "axis" not in kwargs


def _scatters_a_number(x: Tensor, args: Any, kwargs: Any) -> bool:
    """MindSpore's takes only a number of the tensor's own kind."""
    source = args[2] if len(args) > 2 else kwargs.get("src")
    return isinstance(source, (bool, int, float)) and not kwargs.keys() & {"axis", "reduce"}


def _fills_with_another_type(x: Tensor, args: Any, kwargs: Any) -> bool:
    """The GPU's kernel takes only the tensor's own."""
    value = args[1] if len(args) > 1 else kwargs.get("value")
    return isinstance(value, Tensor) and value.dtype != x.dtype


def _has_an_empty_part(x: Tensor, args: Any, kwargs: Any) -> bool:
    return (
        bool(args) and isinstance(args[0], (tuple, list)) and 0 in args[0] and "axis" not in kwargs
    )


def _is_empty(x: Tensor, args: Any, kwargs: Any) -> bool:
    return not x.size and len(args) < 2 and kwargs.keys() <= {"dim", "keepdim", "dtype"}


def _is_not_float(x: Tensor, args: Any, kwargs: Any) -> bool:
    return not x.is_floating_point()


def _is_bool(x: Tensor, args: Any, kwargs: Any) -> bool:
    return x.dtype == ms.bool_ and kwargs.keys() <= {"dim", "keepdim"}


def _selects_by_position(x: Tensor, args: Any, kwargs: Any) -> bool:
    """And not by the older `(condition, y)`."""
    return isinstance(args[0] if args else kwargs.get("dim"), (int, np.integer))


_any = Tensor.any


@supplies("Tensor.any", partly=True)
def _any_method(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    return _any(as_bool(self), *args, **kwargs)


_supply_when(_has_mints_keywords, reductions.var, reductions.std)
_supply_when(_has_long_index, indexing.index_add, indexing.index_fill)
_supply_when(_is_bool, ordering.max, ordering.min)
_supply_when(_selects_by_position, indexing.select)
_supply_when(lambda x, args, kwargs: len(args) < 3, elementwise.addcdiv)
_supply_when(_is_not_float, elementwise.log, elementwise.exp, elementwise.sin, elementwise.cos)
_supply_when(_is_not_float, elementwise.floor, elementwise.isinf)
_supply_when(lambda x, args, kwargs: bool(kwargs.get("rounding_mode")), elementwise.div)
_supply_when(lambda x, args, kwargs: len(args) + len(kwargs) == 3, indexing.scatter_add)
_supply_when(_fills_with_another_type, indexing.masked_fill)
_supply_when(_has_an_empty_part, shapes.split)
_supply_when(_is_empty, reductions.sum)
_supply_when(_scatters_a_number, indexing.scatter)
_supply_when(lambda x, args, kwargs: x.ndim == 1, products.dot)
