"""The state of mint's random generators."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from packaging.version import Version

from . import getter, private, private_names

_FEATURE = "mint's random functions"
_step = private("common.generator.Generator._step", _FEATURE)
_offset = getter(*private_names("common.generator.Generator", "_offset", _FEATURE))
_EAGER_STEP_IS_LOST = Version(ms.__version__) < Version("2.10")

#: What each of mint's own calls adds to the offset.
_INCREMENT = ms.Tensor(12, ms.int64)


def advance(generator: Any) -> tuple[ms.Tensor, ms.Tensor]:
    """The seed and offset for one call, in a graph too. The next call gets another offset."""
    return _step(generator, _INCREMENT)


def advance_eagerly(generator: Any) -> tuple[int, int]:
    seed, offset = map(int, advance(generator))
    if _EAGER_STEP_IS_LOST:
        ms.ops.assign(_offset(generator), ms.Tensor(offset + int(_INCREMENT), ms.int64))
    return seed, offset
