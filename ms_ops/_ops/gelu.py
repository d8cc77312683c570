"""gelu and its layer."""

from __future__ import annotations

from mindspore import Tensor, nn

from .. import _self_check as self_check
from .. import _twins as twins
from .._runtime.arguments import as_flag, require_tensor
from .._runtime.call import Operator
from .._runtime.launch import launcher
from .._runtime.mixed_precision import call_in_type
from ..bprop.gelu import rules

launch = launcher(Operator(rules, in_any_case={"approximate": ("none", "tanh")}))


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    r"""Computes :math:`x \cdot \Phi(x)`, where :math:`\Phi` is the normal distribution function.

    Args:
        input (Tensor): Any shape, of a float type.
        approximate (str): ``"none"`` for the erf form, or ``"tanh"``.

    Returns:
        Tensor with the shape and type of `input`. Accurate for large negative inputs too.

    Raises:
        TypeError: If `input` is not a tensor of a float type.
        ValueError: If `approximate` has another value than the above.

    Supported Platforms:
        ``GPU`` ``CPU``

    Examples:
        >>> import ms_ops
        >>> from mindspore import Tensor
        >>> print(ms_ops.gelu(Tensor([0.0, 1.0])).asnumpy().round(5))
        [0.      0.84134]
    """
    require_tensor("gelu", "input", input)
    return launch("Gelu", "gelu", {"approximate": approximate}, input)


class GELU(nn.GELU):
    """:class:`mindspore.nn.GELU` on :func:`ms_ops.gelu`. `approximate` picks the tanh form."""

    #: The type in which AMP level O1 has asked it to compute.
    amp_dtype = None

    def __init__(self, approximate: bool = True) -> None:
        super().__init__(as_flag("GELU", "approximate", approximate))

    def construct(self, x: Tensor) -> Tensor:
        return call_in_type(self.amp_dtype, gelu, x, self.approximate)

    def extend_repr(self) -> str:
        return f"approximate={self.approximate == 'tanh'}"


self_check.declare("gelu", gelu, [[0, 1]], [0, 0.8413447], [0.5, 1.0833155])
twins.declare(
    twins.Function("ops.gelu"),
    twins.Function("mint.nn.functional.gelu"),
    twins.Layer("nn.GELU"),
    twins.Layer("mint.nn.GELU"),
    twins.Primitive("ops.GeLU"),
    changes="Accurate for large negative inputs. mint's also runs on CPU.",
)
