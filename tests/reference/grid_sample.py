import itertools
import math

import numpy as np

_TAPS = {"nearest": (0,), "bilinear": (0, 1), "bicubic": (-1, 0, 1, 2)}
_SYNONYMS = {"linear": "bilinear", "trilinear": "bilinear", "cubic": "bicubic"}


def _reflect(x, size, align_corners):
    """The position between the mirrors, and its slope."""
    first, span = x.dtype.type(0 if align_corners else -0.5), size - align_corners
    if span == 0:
        return x * 0, 0.0
    distance = x - first
    extra = np.fmod(np.abs(distance), x.dtype.type(span))
    odd = np.fmod(np.abs(distance), x.dtype.type(2 * span)) >= span
    position = np.where(odd, x.dtype.type(span) - extra, extra) + first
    return position, np.where(odd != (distance < 0), -1.0, 1.0)


def _position(coordinate, size, mode, padding_mode, align_corners, normalized):
    """In pixels and in the coordinate's type, with the slope in float64."""
    of = coordinate.dtype.type
    x, slope = coordinate, 1.0
    if normalized:
        slope = (size - align_corners) / 2
        x = (coordinate + of(1)) * of(slope) - of(0 if align_corners else 0.5)
    if padding_mode in ("reflection", "circular"):
        largest = np.finfo(of).max
        x = np.where(np.isfinite(coordinate), np.clip(x, -largest, largest), of("nan"))
    else:
        x = np.where(np.isinf(coordinate), coordinate, x)
    if padding_mode == "reflection" and mode != "bicubic":
        x, sign = _reflect(x, size, align_corners)
        slope = slope * sign
    if padding_mode in ("border", "reflection") and mode != "bicubic":
        low, high = 0, size - 1
    elif padding_mode in ("reflection", "circular"):
        return x, slope
    else:
        low, high = -10, size + 10
    return np.clip(x, of(low), of(high)), np.where((x <= low) | (x >= high), 0.0, slope)


def _kernel(mode, tap, fraction):
    """A tap's weight, and its derivative by the fraction."""
    if mode == "nearest":
        return 1 + 0 * fraction, np.zeros_like(fraction)
    sign = 1 if tap <= 0 else -1
    distance = sign * (fraction - tap)
    if mode == "bilinear":
        return 1 - distance, -sign + 0 * fraction
    a = -0.75  # Keys, "Cubic convolution interpolation for digital image processing", 1981
    cubic = [a + 2, -(a + 3), 0, 1] if tap in (0, 1) else [a, -5 * a, 8 * a, -4 * a]
    return np.polyval(cubic, distance), sign * np.polyval(np.polyder(cubic), distance)


def _axis_taps(coordinate, size, compute, mode, padding_mode, align_corners, normalized):
    """Yields each tap's pixel, whether it is inside, its weight and the weight's derivative."""
    real = np.real(coordinate).astype(compute)
    x, slope = _position(real, size, mode, padding_mode, align_corners, normalized)
    x = x.astype(np.float64)
    whole = np.rint(x) if mode == "nearest" else np.floor(x)
    fraction = x - whole
    if np.iscomplexobj(coordinate):
        fraction = fraction + 1j * slope * np.imag(coordinate)
    for tap in _TAPS[mode]:
        index = np.nan_to_num(whole)
        if padding_mode == "circular":
            index = (index % size + tap) % size
        elif padding_mode == "reflection" and mode == "bicubic":
            index = index % max(2 * (size - align_corners), 1) + tap
            index = _reflect(index, size, align_corners)[0]
        elif padding_mode == "border" and mode == "bicubic":
            index = np.clip(index + tap, 0, size - 1)
        else:
            index = index + tap
        inside = (index >= 0) & (index < size) & ~np.isnan(x)
        weight, derivative = _kernel(mode, tap, fraction)
        yield np.where(inside, index, 0).astype(np.int64), inside, weight, derivative * slope


def _stencil(image, grid, compute, mode="bilinear", padding_mode="zeros", align_corners=False,
             normalized=True, fill_value=0.0):  # fmt: skip
    """Yields for each tap, as arrays (N, C, points): the index into the flat image, whether it is
    inside, the value, the weight, and the weight's derivative by each coordinate."""
    mode, sizes = _SYNONYMS.get(mode, mode), image.shape[:1:-1]
    points = grid.reshape(len(grid), 1, math.prod(grid.shape[1:-1]), len(sizes))
    options = (compute, mode, padding_mode, bool(align_corners), normalized)
    axes = [_axis_taps(points[..., axis], size, *options) for axis, size in enumerate(sizes)]
    planes = np.arange(math.prod(image.shape[:2])).reshape(*image.shape[:2], 1) * math.prod(sizes)
    for taps in itertools.product(*axes):
        indices, insides, weights, derivatives = zip(*taps)
        index = planes + np.ravel_multi_index(indices[::-1], sizes[::-1])
        inside = np.logical_and.reduce(insides)
        value = np.where(inside, image.ravel()[index], fill_value * (padding_mode == "constant"))
        slopes = [
            math.prod(weights[:axis] + weights[axis + 1 :]) * derivatives[axis]
            for axis in range(len(sizes))
        ]
        yield index, np.broadcast_to(inside, index.shape), value, math.prod(weights), slopes


@np.errstate(invalid="ignore", over="ignore")
def forward(image, grid, compute, **options):
    out = sum(
        value * weight for _, _, value, weight, _ in _stencil(image, grid, compute, **options)
    )
    return out.reshape(*out.shape[:2], *grid.shape[1:-1])


@np.errstate(invalid="ignore", over="ignore")
def backward(image, grid, dout, compute, **options):
    dout = dout.reshape(*dout.shape[:2], math.prod(dout.shape[2:]))
    dimage, dgrid = np.zeros(image.size, np.result_type(image, grid, dout)), 0
    for index, inside, value, weight, slopes in _stencil(image, grid, compute, **options):
        np.add.at(dimage, index[inside], (dout * weight)[inside])
        dgrid = dgrid + np.stack([(dout * value * slope).sum(1) for slope in slopes], -1)
    if len(grid) == 1:
        dgrid = dgrid.sum(0)
    if options.get("mode") == "nearest":
        dgrid = np.zeros_like(dgrid)
    return dimage.reshape(image.shape), dgrid.reshape(grid.shape)
