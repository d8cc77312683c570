"""Learns the signed distance to a silhouette from its contour and its inside alone.

The field is a sum of grids, read with grid_sample. The loss bounds the field's slope, so training
differentiates grid_sample twice.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import mindspore as ms
import numpy as np
import skimage
from matplotlib.figure import Figure
from mindspore import Tensor, nn, ops
from scipy import ndimage
from tqdm import tqdm

import ms_ops

RESOLUTIONS = (5, 9, 17, 33, 65, 129)
POINTS = 2048


class Field(nn.Cell):
    """From points (1, n, 2), as x and y in pixels, to their distances (n,), negative inside."""

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.to_grid = Tensor([2 / (width - 1), 2 / (height - 1)], ms.float32)
        self.levels = ms.ParameterTuple(
            ms.Parameter(ops.zeros((1, 1, size, size)), f"level{size}") for size in RESOLUTIONS
        )
        # Adam moves every number equally fast, so these let the coarse levels take larger steps.
        self.scales = tuple(35 / size for size in RESOLUTIONS)

    def construct(self, points: Tensor) -> Tensor:
        grid = points * self.to_grid - 1
        distance = 0
        for level, scale in zip(self.levels, self.scales):
            distance += scale * ms_ops.grid_sample(level, grid, align_corners=True).reshape(-1)
        return distance


def _make_training_step(field: Field, steps: int) -> Callable[..., Tensor]:
    rates = (1 + np.cos(np.pi * np.arange(steps) / steps)) / 2
    optimizer = nn.Adam(field.trainable_params(), Tensor(rates, ms.float32))
    slope_at = ms.grad(field)

    def loss(on_contour: Tensor, points: Tensor, signs: Tensor) -> Tensor:
        signed = signs * field(points)
        steepness = ops.sqrt(ops.square(slope_at(points)).sum(-1) + 1e-12)
        # The distance is the largest field that is 0 on the contour and nowhere steeper than 1.
        return (
            0.3 * field(on_contour).abs().mean()
            + ops.relu(-signed).mean()
            + 2 * ops.square(ops.relu(steepness - 1)).mean()
            - 0.002 * signed.mean()
        )

    loss_and_gradients = ms.value_and_grad(loss, None, optimizer.parameters)

    def step(on_contour: Tensor, points: Tensor, signs: Tensor) -> Tensor:
        value, gradients = loss_and_gradients(on_contour, points, signs)
        optimizer(gradients)
        return value

    return ms.jit(step) if ms.get_context("mode") == ms.GRAPH_MODE else step


def _points(rows_and_columns: np.ndarray) -> Tensor:
    return Tensor(rows_and_columns[None, :, ::-1].astype(np.float32))


def _train(field: Field, inside: np.ndarray, steps: int, rng: np.random.Generator) -> None:
    contour = np.concatenate(skimage.measure.find_contours(inside.astype(float), 0.5))
    step = _make_training_step(field, steps)
    progress = tqdm(range(steps), "training", mininterval=0.5)
    for _ in progress:
        points = rng.uniform(0, np.array(inside.shape) - 1, (POINTS, 2))
        signs = np.where(inside[tuple(np.rint(points).astype(int).T)], -1, 1).astype(np.float32)
        loss = step(_points(rng.choice(contour, POINTS)), _points(points), Tensor(signs))
        progress.set_postfix_str(f"loss {float(loss):.3f}", refresh=False)


def _exact_distance(inside: np.ndarray) -> np.ndarray:
    """The contour runs half a pixel from the centres on either side of it."""
    to_outside, to_inside = (ndimage.distance_transform_edt(side) for side in (inside, ~inside))
    return np.where(inside, 0.5 - to_outside, to_inside - 0.5)


def _save_picture(learned: np.ndarray, exact: np.ndarray, path: Path) -> None:
    figure = Figure(figsize=(13, 3.4), layout="constrained")
    *panels, last = figure.subplots(1, 3, subplot_kw={"xticks": [], "yticks": []})
    for panel, title, distance in zip(panels, ("learned", "exact"), (learned, exact)):
        image = panel.imshow(distance, cmap="RdBu", vmin=-80, vmax=80)
        panel.contour(distance, np.arange(-60, 200, 10), colors="gray", linewidths=0.4)
        panel.contour(distance, [0], colors="black", linewidths=1)
        panel.set_title(title)
    figure.colorbar(image, ax=panels, label="distance in pixels")
    figure.colorbar(last.imshow(np.abs(learned - exact), cmap="magma"), ax=last, label="pixels")
    last.set_title("error")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=80)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./build.sh example signed_distance", description=__doc__)
    parser.add_argument("--mode", choices=("graph", "pynative"), default="graph")
    parser.add_argument("--device", choices=("CPU", "GPU"), default="CPU")
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path("build/signed_distance.png"))
    parser.add_argument("--require", type=float, default=np.inf, help="fail above this mean error")
    return parser.parse_args()


def main() -> None:
    arguments = _parse_arguments()
    ms.set_device(arguments.device)
    ms.set_context(mode=ms.GRAPH_MODE if arguments.mode == "graph" else ms.PYNATIVE_MODE)
    inside = ~skimage.data.horse()
    field = Field(*inside.shape)
    _train(field, inside, arguments.steps, np.random.default_rng(arguments.seed))

    pixels = np.indices(inside.shape).reshape(2, -1).T
    learned, exact = field(_points(pixels)).asnumpy().reshape(inside.shape), _exact_distance(inside)
    error = np.abs(learned - exact).mean()
    print(f"mean error: {error:.2f} pixels")
    _save_picture(learned, exact, arguments.output)
    print(f"picture: {arguments.output}")
    if not error <= arguments.require:
        sys.exit(f"the mean error is above {arguments.require} pixels")


if __name__ == "__main__":
    main()
