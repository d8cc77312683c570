"""Removes salt-and-pepper noise from a photograph with median_filter."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import mindspore as ms
import numpy as np
import skimage
from matplotlib.figure import Figure

import ms_ops


def _filtered(photograph: np.ndarray, size: int) -> np.ndarray:
    batch = ms.Tensor(np.ascontiguousarray(photograph.transpose(2, 0, 1)[None]))
    return np.asarray(ms_ops.median_filter(batch, size).asnumpy()[0].transpose(1, 2, 0))


def main() -> None:
    parser = argparse.ArgumentParser("./build.sh example denoise", description=__doc__)
    parser.add_argument("--device", choices=("CPU", "GPU"), default="CPU")
    parser.add_argument("--noise", type=float, default=0.25, help="the share of values to spoil")
    parser.add_argument("--output", type=Path, default=Path("build/denoise.jpg"))
    parser.add_argument("--require", type=float, default=0, help="fail below this PSNR, in dB")
    arguments = parser.parse_args()
    ms.set_device(arguments.device)

    clean, rng = skimage.data.coffee(), np.random.default_rng(0)
    spikes = rng.choice(np.array([0, 255], np.uint8), clean.shape)
    noisy = np.where(rng.random(clean.shape) < arguments.noise, spikes, clean)
    images = {"noisy": noisy, "3x3 median": _filtered(noisy, 3), "5x5 median": _filtered(noisy, 5)}

    figure, best = Figure(figsize=(12, 3), layout="constrained"), 0.0
    for panel, (name, image) in zip(figure.subplots(1, len(images)), images.items()):
        psnr = skimage.metrics.peak_signal_noise_ratio(clean, image)
        best = max(best, psnr)
        print(f"{name}: {psnr:.1f} dB")
        panel.imshow(image)
        panel.set(title=f"{name}, {psnr:.1f} dB", xticks=[], yticks=[])
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(arguments.output, dpi=80)
    print(f"picture: {arguments.output}")
    if best < arguments.require:
        sys.exit(f"the PSNR is below {arguments.require} dB")


if __name__ == "__main__":
    main()
