"""Trains a network that reads digits from noisy bursts. Under `msrun`, workers share each batch."""

from __future__ import annotations

import argparse
import os
import sys
import time
from pathlib import Path

import mindspore as ms
import numpy as np
from matplotlib.figure import Figure
from mindspore import Tensor, communication, nn, ops
from tqdm import tqdm

from . import data
from .network import Reader, make_training_step

BATCH = 64


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./build.sh example", description=__doc__)
    parser.add_argument("--mode", choices=("graph", "pynative"), default="graph")
    parser.add_argument("--device", choices=("CPU", "GPU"), default="CPU")
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path("build/digits.png"))
    parser.add_argument("--require", type=float, default=0, help="fail below this accuracy")
    return parser.parse_args()


class _MeanOverWorkers(nn.Cell):
    def __init__(self, workers: int) -> None:
        super().__init__()
        self.workers, self.all_reduce = workers, ops.AllReduce()

    def construct(self, gradients: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return tuple([self.all_reduce(gradient) / self.workers for gradient in gradients])


def _train(
    reader: Reader, bursts: data.Bursts, batches: np.ndarray, rank: int, workers: int
) -> None:
    step = make_training_step(
        reader, len(batches), _MeanOverWorkers(workers) if workers > 1 else None
    )
    progress = tqdm(batches[:, rank::workers], "training", disable=rank > 0, mininterval=0.5)
    for chosen in progress:
        loss = step(Tensor(bursts.frames[chosen]), Tensor(bursts.labels[chosen]))
        progress.set_postfix_str(f"loss {float(loss):.3f}", refresh=False)


def _save_picture(reader: Reader, frames: np.ndarray, guesses: np.ndarray, path: Path) -> None:
    medians = reader.denoise(Tensor(frames))
    rows = {f"frame {index + 1}": frames[:, index] for index in range(data.FRAMES)}
    rows["median"] = medians.asnumpy()[:, 0]
    rows["straightened"] = reader.straighten(medians).asnumpy()[:, 0]
    figure = Figure(figsize=(0.75 * len(frames) + 1, 0.75 * len(rows) + 0.3), layout="constrained")
    panels = figure.subplots(len(rows), len(frames), subplot_kw={"xticks": [], "yticks": []})
    for line, (name, images) in zip(panels, rows.items()):
        line[0].set_ylabel(name, rotation=0, ha="right", va="center")
        for panel, image in zip(line, images):
            panel.imshow(image, cmap="gray_r", vmin=0, vmax=1)
    for panel, guess in zip(panels[-1], guesses):
        panel.set_xlabel(f"read {guess}")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=80)


def main() -> None:
    arguments = _parse_arguments()
    ms.set_device(arguments.device)
    ms.set_context(mode=ms.GRAPH_MODE if arguments.mode == "graph" else ms.PYNATIVE_MODE)
    rank, workers = 0, 1
    if "MS_ROLE" in os.environ:
        communication.init()
        rank, workers = communication.get_rank(), communication.get_group_size()

    # Every worker draws the same data, weights and batches, and takes its share of each batch.
    ms.set_seed(arguments.seed)
    rng = np.random.default_rng(arguments.seed)
    training, held_out = data.load(rng)
    batches = rng.integers(len(training.labels), size=(arguments.steps, BATCH))
    reader = Reader()
    start = time.perf_counter()
    _train(reader, training, batches, rank, workers)
    if rank > 0:
        return
    print(f"trained for {arguments.steps} steps in {time.perf_counter() - start:.1f} s")

    guesses = reader.set_train(False)(Tensor(held_out.frames)).asnumpy().argmax(1)
    accuracy = np.mean(guesses == held_out.labels)
    print(f"held-out accuracy: {accuracy:.1%} on {len(guesses)} bursts")
    _save_picture(reader, held_out.frames[:12], guesses, arguments.output)
    print(f"picture: {arguments.output}")
    if accuracy < arguments.require:
        sys.exit(f"the accuracy is below {arguments.require:.0%}")


if __name__ == "__main__":
    main()
