"""Usage: python -m tools.architectures [NAME ...]. Prints a line of JSON for each architecture.

Each runs in a forked process, since an error inside MindSpore can spoil what runs after it.
"""

from __future__ import annotations

import json
import multiprocessing
import sys
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import mindspore as ms
import torch
import transformers
from transformers.models.auto.configuration_auto import CONFIG_MAPPING_NAMES

import ms_ops

from .compare import TOLERANCE, WITHOUT_CACHE, Pair, mindones_class

_SECONDS_EACH = 90


def _check(architecture: str, options: dict[str, Any], progress: Connection) -> None:
    """Sends each stage as it begins, and then what went wrong in it, if anything did."""
    ms.runtime.launch_blocking()
    # The models are too small to gain from threads, which would spin.
    ms.device_context.cpu.op_tuning.threads_num(1)
    ms_ops.set_num_threads(1)
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    ms_ops.patch()
    try:
        progress.send({"stage": "loading"})
        pair = Pair.load(architecture)
        pair.options = options
        progress.send({"has_cache": getattr(pair.theirs.config, "use_cache", False)})
        for stage, error in (("outputs", pair.output_error), ("gradients", pair.gradient_error)):
            progress.send({"stage": stage})
            progress.send({stage: (value := error())})
            if not value <= TOLERANCE:
                raise ArithmeticError("they differ from PyTorch's")
        progress.send({"stage": "training"})
        if not pair.trains():
            raise ArithmeticError("a gradient is not finite")
        if pair.can_generate:
            progress.send({"stage": "generation", "generates": True})
            if not pair.generates_alike():
                raise ArithmeticError("the tokens differ from PyTorch's")
        progress.send({"stage": "done"})
    except Exception as error:
        frames = [x for x in traceback.extract_tb(error.__traceback__) if "mindone" in x.filename]
        places = [f"{Path(x.filename).name}:{x.lineno}: {x.line}" for x in frames]
        message = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        progress.send({"problem": message, "where": places[-1] if places else None})


def _in_another_process(architecture: str, options: dict[str, Any]) -> dict[str, Any]:
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(
        target=_check, args=(architecture, options, sender)
    )
    child.start()
    child.join(_SECONDS_EACH)
    outcome: dict[str, Any] = {"architecture": architecture, "options": options}
    if child.exitcode != 0:
        outcome["problem"] = "it took too long" if child.is_alive() else "the process crashed"
        child.kill()
    while receiver.poll():
        outcome.update(receiver.recv())
    return outcome


def main(names: list[str]) -> None:
    for architecture in filter(mindones_class, names or sorted(CONFIG_MAPPING_NAMES)):
        outcome = _in_another_process(architecture, {})
        if outcome["stage"] not in ("done", "loading") and outcome["has_cache"]:
            retry = _in_another_process(architecture, WITHOUT_CACHE)
            outcome = retry if retry["stage"] == "done" else outcome
        print(json.dumps(outcome), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
