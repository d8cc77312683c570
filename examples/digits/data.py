"""scikit-learn's digits (Alpaydin and Kaynak, 1998), each seen askew through a noisy camera."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from sklearn.datasets import load_digits

CANVAS, FRAMES = 24, 5
_SCALE, _MOST_DEGREES, _MOST_SHIFT, _NOISE = 1.75, 45, 4, 0.3
_TRAINING_DIGITS = 1400


class Bursts(NamedTuple):
    frames: np.ndarray  # (count, FRAMES, CANVAS, CANVAS)
    labels: np.ndarray


def load(rng: np.random.Generator) -> tuple[Bursts, Bursts]:
    """Training and held-out bursts. The split comes first, so that no digit is in both."""
    digits = load_digits()
    order = rng.permutation(len(digits.target))
    training, held_out = np.tile(order[:_TRAINING_DIGITS], 8), np.tile(order[_TRAINING_DIGITS:], 5)

    def bursts(chosen: np.ndarray) -> Bursts:
        scenes = np.stack([_place(rng, image / 16) for image in digits.images[chosen]])
        return Bursts(_film(rng, scenes), digits.target[chosen].astype(np.int32))

    return bursts(training), bursts(held_out)


def _place(rng: np.random.Generator, digit: np.ndarray) -> np.ndarray:
    angle = np.radians(rng.uniform(-_MOST_DEGREES, _MOST_DEGREES))
    to_digit = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) / _SCALE
    centre = (CANVAS - 1) / 2 + rng.uniform(-_MOST_SHIFT, _MOST_SHIFT, 2)
    offset = (len(digit) - 1) / 2 - to_digit @ centre
    shape = (CANVAS, CANVAS)
    return ndimage.affine_transform(digit, to_digit, offset, shape, order=1, mode="grid-constant")


def _film(rng: np.random.Generator, scenes: np.ndarray) -> np.ndarray:
    """Frames with salt-and-pepper noise."""
    chance = rng.random((len(scenes), FRAMES, CANVAS, CANVAS), np.float32)
    return np.where(chance < _NOISE, chance < _NOISE / 2, scenes[:, None].astype(np.float32))
