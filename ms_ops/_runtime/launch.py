"""Launches kernels, into a graph or at once, with their gradient and vmap rules.

An operator's function calls the `launch` that `launcher` gave it. From there:

    in a graph   _FindByName -> BoundCall.for_graph -> KernelPrimitive, which the graph calls
    eagerly      _launch_eagerly -> BoundCall.eagerly -> (tape.record ->) BoundCall.run
                 -> KernelPrimitive

Rules launch a call's siblings through `bind`, which joins the same two paths. Either path may end
in the rule's composition instead (composition.py). An optional operand may be given as None.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from operator import is_not
from typing import Any, Optional

import mindspore as ms
from mindspore import Parameter, Tensor, ops

from .._mindspore import context, memory, onnx
from .._mindspore.amp import call_uncast, enclosing_float_type
from .._mindspore.autograd import is_recording
from ..bprop import Rule
from ..bprop.cast import rules as cast_rules
from . import added_axis, autodiff, composition, scratch, strided, tape
from .call import KernelCall, Launch, Operator, Options
from .compiling import CompileTimeStep, is_compiling, picked
from .devices import native
from .primitive import KernelPrimitive, KnownShapes, Shapes, Use
from .siblings import Siblings
from .vmap import make_vmap_rule

HALF_TYPES = (ms.float16, ms.bfloat16)
FLOAT_TYPES = (ms.float16, ms.bfloat16, ms.float32, ms.float64)

# A primitive, its header, how many of its outputs are results, whether it adds an axis to them,
# and, if some operand is None, the indices of the others. A composition may stand in place of the
# primitive, with no header.
GraphKernel = tuple[Launch, Optional[Tensor], Optional[int], bool, Optional[tuple[int, ...]]]

# From here on a CPU kernel takes longer than waking Python's thread (common/cpu/scope.h).
_LONG_KERNEL_ELEMENTS = 1 << 18


def launcher(operator: Operator, follows_to_float: bool = True) -> Launch:
    """Gives an operator its `launch(kernel_name, display_name, options, *operands)`, which returns
    the kernel's result, or a tuple if it has several. See KernelCall for the arguments. Without
    `follows_to_float`, an eager result keeps its type inside `to_float`, for a later step to round.
    """
    find_primitive = _FindByName(operator)

    def launch(kernel_name: str, display_name: str, options: Options, *operands: Any) -> Any:
        if is_compiling():
            found = find_primitive(kernel_name, display_name, options, *operands)
            return _launch_in_graph(found, operands)
        bound = find_primitive.bound(kernel_name, display_name, options)
        given = bound.without_gaps(operands)
        return _launch_eagerly(bound, given) if follows_to_float else bound.eagerly(given)

    return launch


def bind(call: KernelCall) -> Launch:
    """A function that launches `call` on its arguments."""
    find_primitive = _FindForCall(BoundCall.of(call))

    def launch(*operands: Any) -> Any:
        if is_compiling():
            return _launch_in_graph(find_primitive(*operands), operands)
        return find_primitive.bound.eagerly(find_primitive.bound.without_gaps(operands))

    return launch


def _launch_in_graph(kernel: GraphKernel, operands: Any) -> Any:
    function, header, result_count, adds_axis, indices = kernel
    # By index, since under vmap a filter would count as control flow.
    given = operands if indices is None else picked(operands, indices)
    if header is None:
        return function(given)
    results = scratch.results_of(function(header, *given), result_count)
    if not adds_axis:
        return results
    if isinstance(results, tuple):
        return tuple([added_axis.removed(results[index]) for index in range(len(results))])
    return added_axis.removed(results)


def _launch_eagerly(bound: BoundCall, operands: tuple[Tensor, ...]) -> Any:
    """Inside a Cell with `to_float`, narrows the results rather than the operands, which leaves
    weights and grids exact. A graph casts such a Cell's inputs itself."""
    wanted = enclosing_float_type()
    if wanted is None:
        return bound.eagerly(operands)
    dtype, in_place = operands[0].dtype, bound.call.kernel.is_in_place
    # In place, a widened copy would take the write.
    if dtype == wanted or dtype not in FLOAT_TYPES or in_place:
        return bound.eagerly(operands)
    results = bound.eagerly(tuple([widened(operand) for operand in operands]))
    if isinstance(results, tuple):
        return tuple([cast_float(each, wanted) for each in results])
    return cast(results, wanted)


def initialise(display_name: str, tensor: Tensor) -> None:
    """Runs a lazy initializer. Eager ops.Custom would read whatever memory the tensor gets."""
    initializer = tensor.init
    try:
        tensor.init_data()
    except RuntimeError as error:
        # Without this it would look initialised to the next call.
        tensor.init = initializer
        raise ValueError(
            f"{display_name}: MindSpore cannot initialise a tensor that is an input of grad; call "
            "its init_data() first"
        ) from error


class BoundCall:
    """A KernelCall with the primitives and rules that have been made for it."""

    @staticmethod
    def of(call: KernelCall) -> BoundCall:
        if call.key not in _bound_calls:
            _bound_calls[call.key] = BoundCall(call)
        return _bound_calls[call.key]

    def __init__(self, call: KernelCall) -> None:
        self.call = call
        self._primitive = functools.cache(self._make_primitive)
        self._eager_plan = functools.lru_cache(maxsize=256)(self._make_eager_plan)
        self._composition = functools.cache(self._find_composition)
        self._given_indices = functools.cache(call.given_indices)
        self._on_tape = tape.Differentiable(self.run, functools.cache(self._rule), _zeros, cast)

    def for_graph(self, operands: Sequence[dict[str, Any]]) -> GraphKernel:
        places = self._given_indices(tuple([each["dtype"] is None for each in operands]))
        dtypes = tuple([operands[i]["dtype"].element_type() for i in places])
        indices = places if len(places) < len(operands) else None
        if composed := self._composition(dtypes[0], len(places), False):
            return composed, None, None, False, indices
        primitive = self._primitive(dtypes, Use.GRAPH)
        shapes = tuple([tuple(operands[i]["shape"]) for i in places])
        if adds_axis := primitive.may_give_0_d(shapes):
            primitive = self._primitive(dtypes, Use.GRAPH_WITH_ADDED_AXIS)
        return primitive, primitive.header, primitive.count_results(shapes), adds_axis, indices

    def without_gaps(self, operands: tuple[Any, ...]) -> tuple[Tensor, ...]:
        is_none = tuple([each is None for each in operands])
        if not any(is_none):
            return operands
        return tuple([operands[index] for index in self._given_indices(is_none)])

    def eagerly(self, operands: tuple[Tensor, ...]) -> Any:
        for operand in operands:
            if operand.has_init:
                initialise(self.call.display_name, operand)
        if not all(map(Tensor.is_contiguous, operands)) and not self.call.kernel.is_in_place:
            operands = tuple(map(in_order, operands))
        is_recorded = is_recording()
        if composed := self._composition(operands[0].dtype, len(operands), is_recorded):
            return composed(operands)
        return tape.record(self._on_tape, operands) if is_recorded else self.run(*operands)

    def run(self, *operands: Tensor) -> Any:
        """Calls ops.Custom. A long CPU kernel is waited for anyway, so it can borrow its views."""
        layouts: list[Any] = [(each.shape, each.dtype, type(each)) for each in operands]
        primitive, result_count, sleeps = self._eager_plan(*layouts)
        if not sleeps:
            outputs = call_uncast(primitive, primitive.header, *operands)
            return scratch.results_of(outputs, result_count)
        given = operands if self.call.kernel.is_in_place else tuple(map(strided.as_plain, operands))
        finished = native.finished_kernels()
        outputs = call_uncast(primitive, primitive.header, *given)
        native.sleep_through_kernels(finished, 1)
        if any(map(is_not, given, operands)):
            memory.wait_for(outputs[0] if isinstance(outputs, tuple) else outputs)
        return scratch.results_of(outputs, result_count)

    def _make_eager_plan(
        self, *layouts: tuple[Any, Any, type]
    ) -> tuple[KernelPrimitive, int | None, bool]:
        shapes: Shapes
        shapes, dtypes, classes = zip(*layouts)
        # MindSpore goes on inferring from a Parameter's first shape after it has been resized.
        known = tuple((i, x) for i, x in enumerate(shapes) if issubclass(classes[i], Parameter))
        primitive = self._primitive(dtypes, Use.EAGER, known)
        is_long = max(map(math.prod, shapes)) >= _LONG_KERNEL_ELEMENTS
        on_cpu = self.call.library.device == "CPU"
        sleeps = is_long and on_cpu and not self.call.operator.comes_in_bursts
        return primitive, primitive.count_results(shapes), sleeps

    def _rule(self, wanted: tuple[bool, ...]) -> Rule:
        return autodiff.find_rule(self._siblings(wanted))

    def _siblings(self, wanted: tuple[bool, ...]) -> Siblings:
        return Siblings(self.call, wanted, bind, cast, widened, zeros_like)

    def _find_composition(self, dtype: Any, operand_count: int, is_recorded: bool) -> Launch | None:
        siblings = self._siblings((True,) * operand_count)
        return composition.in_place_of_kernel(siblings, dtype, is_recorded)

    def _make_primitive(
        self, dtypes: tuple[Any, ...], use: Use, known_shapes: KnownShapes = ()
    ) -> KernelPrimitive:
        adds_axis = use is Use.GRAPH_WITH_ADDED_AXIS
        bprop = autodiff.make_bprop(self._siblings((True,) * len(dtypes)), adds_axis)
        vmap_rule = make_vmap_rule(self.call, bind, cast, adds_axis)
        return KernelPrimitive(self.call, dtypes, use, known_shapes, bprop, vmap_rule)


_bound_calls: dict[str, BoundCall] = {}


# A graph can carry primitives, functions and plain constants, but no other objects. So these two
# steps hold the Python objects for it, and answer with what `_launch_in_graph` takes.


class _FindByName(CompileTimeStep):
    def __init__(self, operator: Operator) -> None:
        super().__init__(f"find_{operator.rules.__module__}")
        self._operator = operator
        self._known: dict[tuple[str, ...], BoundCall] = {}

    def bound(self, kernel_name: str, display_name: str, options: Options) -> BoundCall:
        key = (kernel_name, display_name, repr(options), context.device_target())
        if key not in self._known:
            call = KernelCall.on_current_device(self._operator, kernel_name, display_name, options)
            self._known[key] = BoundCall.of(call)
        return self._known[key]

    def evaluate(self, *arguments: dict[str, Any]) -> Any:
        kernel_name, display_name, options = (each["value"] for each in arguments[:3])
        if onnx.is_exporting():
            raise RuntimeError(
                f"{display_name}: ONNX cannot hold ms_ops's kernels. Call ms_ops.revert(net) "
                "first, outside ms_ops.patch(), or export to MindIR."
            )
        # A variable arrives as None, and only its type tells it from a real None.
        for (option, value), dtype in zip(options.items(), arguments[2]["dtype"]):
            if value is None and dtype is not None:
                raise TypeError(
                    f"{display_name}: {option} must be known when the graph compiles, got a "
                    "variable; pass a Python constant"
                )
        return self.bound(kernel_name, display_name, options).for_graph(arguments[3:])


class _FindForCall(CompileTimeStep):
    def __init__(self, bound: BoundCall) -> None:
        super().__init__("find")
        self.bound = bound
        self.add_prim_attr("ms_ops_identity", bound.call.key)

    def evaluate(self, *arguments: dict[str, Any]) -> Any:
        return self.bound.for_graph(arguments)


# The two operators that the runtime itself launches.

_CAST_KERNELS = dict(
    zip(FLOAT_TYPES, ("CastToFloat16", "CastToBFloat16", "CastToFloat32", "CastToFloat64"))
)
_find_cast = _FindByName(Operator(cast_rules))


@ms.constexpr(check=False)
def _cast_kernel(source: Any, target: Any) -> str | None:
    return _CAST_KERNELS.get(target) if source in _CAST_KERNELS else None


def cast(tensor: Tensor, dtype: Any) -> Tensor:
    """Rounds once, on every device, and is not affected by `to_float`. Launches nothing where the
    type is right already."""
    if tensor.dtype == dtype:
        return tensor
    kernel_name = _cast_kernel(tensor.dtype, dtype)
    if kernel_name is None:
        return ops.cast(tensor, dtype)
    if not is_compiling():
        return _find_cast.bound(kernel_name, "cast", {}).eagerly((tensor,))
    # The built-in needs no added axis.
    if ops.isconstant(tensor.shape) and tensor.shape == ():
        return ops.cast(tensor, dtype)
    return _launch_in_graph(_find_cast(kernel_name, "cast", {}, tensor), (tensor,))


def cast_float(value: Any, dtype: Any) -> Any:
    """As MindSpore's casts for AMP, it leaves alone whatever is not a float tensor."""
    return cast(value, dtype) if isinstance(value, Tensor) and value.dtype in FLOAT_TYPES else value


def result_type(data: Tensor) -> Any:
    """For a function whose launches do not follow `to_float`: the type to round its result to."""
    return data.dtype if is_compiling() else enclosing_float_type() or data.dtype


def widened(tensor: Tensor) -> Tensor:
    """Half types as float32, in which MindSpore has every operator and sums do not drift."""
    return cast(tensor, ms.float32) if tensor.dtype in HALF_TYPES else tensor


def zeros_like(tensor: Tensor) -> Tensor:
    """MindSpore's GPU target cannot fill bfloat16."""
    if tensor.dtype == ms.bfloat16:
        return cast(ops.zeros_like(widened(tensor)), ms.bfloat16)
    return ops.zeros_like(tensor)


def _zeros(like: Any) -> Tensor:
    return cast(ops.zeros(like.shape, ms.float32), like.dtype)


_find_copy = _FindByName(Operator(lambda kernels: {}))


def _strided_copy(*operands: Tensor) -> Tensor:
    return _find_copy.bound("StridedCopy", "strided", {}).run(*operands)


#: Only in eager mode.
in_order = strided.Copier(_strided_copy, cast)
