"""The references of the convolutions against PyTorch."""

import pytest

from tests.cases import conv2d, conv_transpose2d
from tests.oracle.compare import assert_agrees, torch


def _pytorch_takes(case):
    padding, is_strided = case.options.get("padding", 0), "stride" in case.options
    is_uneven = isinstance(padding, tuple) and isinstance(padding[0], tuple)
    return all(map(all, case.shapes)) and not is_uneven and not (padding == "same" and is_strided)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    ("operator", "case"),
    [
        pytest.param(operator, case, id=f"{operator.name}-{case.name}")
        for operator in (conv2d.OPERATOR, conv_transpose2d.OPERATOR)
        for case in filter(_pytorch_takes, operator.cases)
    ],
)
def test_against_pytorch(operator, case):
    name = operator.name.replace("2", str(len(case.shapes[0]) - 2))
    function = getattr(torch.nn.functional, name)
    assert_agrees(operator, case, lambda *leaves: function(*leaves, **case.options))
