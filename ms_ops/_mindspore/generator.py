"""The state of mint's random generators."""

from __future__ import annotations

from typing import Any

import mindspore as ms

from . import private

_step = private("common.generator.Generator._step", "mint's random functions")

#: What each of mint's own calls adds to the offset.
_INCREMENT = ms.Tensor(12, ms.int64)


def advance(generator: Any) -> tuple[ms.Tensor, ms.Tensor]:
    """The seed and offset for one call, in a graph too. The next call gets another offset."""
    return _step(generator, _INCREMENT)
