"""Whether MindSpore is compiling a graph for ONNX export, which it has no way to ask."""

from __future__ import annotations

import sys
import traceback

from . import private_names

_COMPILE, _PHASE = private_names("nn.cell._cell_graph_executor.compile", "compile phase", "ONNX")


def is_exporting() -> bool:
    """The compiler calls into Python from threads of its own, so this looks through them all."""
    frames = (
        frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top)
    )
    return any(
        frame.f_code.co_name == _COMPILE
        and str(frame.f_locals.get(_PHASE)).startswith("export.onnx")
        for frame in frames
    )
