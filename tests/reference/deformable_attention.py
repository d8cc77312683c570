"""Each level through grid_sample's reference, then the weighted sum."""

import numpy as np

from . import grid_sample


def _levels(value, locations, compute, spatial_shapes, level_start=None):
    """Yields each level's rows in `value`, and grid_sample's image and grid, with the heads in the
    batch."""
    (batch, _, heads, channels), end = value.shape, 0
    for number, (height, width) in enumerate(spatial_shapes):
        start = end if level_start is None else level_start[number]
        end = start + height * width
        image = (
            value[:, start:end]
            .transpose(0, 2, 3, 1)
            .reshape(batch * heads, channels, height, width)
        )
        where = locations[:, :, :, number].swapaxes(1, 2)
        where = where.reshape(batch * heads, *where.shape[2:])
        # Rounded as the kernels round it, since that decides the pixel.
        size, real = np.array([width, height], compute), np.real(where)
        with np.errstate(over="ignore"):
            pixels = (real.astype(compute) * size - compute.type(0.5)).astype(np.float64)
        yield (
            slice(start, end),
            image,
            pixels + 1j * where.imag * size if np.iscomplexobj(where) else pixels,
        )


def _by_head(values, batch, heads):
    """From (N * heads, a, b, ...) to (N, b, heads, a, ...)."""
    return np.moveaxis(values.reshape(batch, heads, *values.shape[1:]), 3, 1)


@np.errstate(invalid="ignore")
def forward(value, locations, weights, compute, **levels):
    batch, queries, heads = weights.shape[:3]
    out = np.zeros((batch, queries, heads, value.shape[3]))
    for number, (_, image, grid) in enumerate(_levels(value, locations, compute, **levels)):
        samples = _by_head(
            grid_sample.forward(image, grid, compute, normalized=False), batch, heads
        )
        out = out + (samples * weights[:, :, :, None, number]).sum(-1)
    return out.reshape(batch, queries, heads * value.shape[3])


@np.errstate(invalid="ignore")
def backward(value, locations, weights, dout, compute, **levels):
    (batch, queries, heads, _, points), channels = weights.shape, value.shape[3]
    kind = np.result_type(value, locations, weights, dout)
    dvalue, dlocations, dweights = (np.zeros(x.shape, kind) for x in (value, locations, weights))
    dout = dout.reshape(batch, queries, heads, channels, 1)
    for number, (rows, image, grid) in enumerate(_levels(value, locations, compute, **levels)):
        samples = _by_head(
            grid_sample.forward(image, grid, compute, normalized=False), batch, heads
        )
        dweights[:, :, :, number] = (samples * dout).sum(3)
        dsamples = np.moveaxis(dout * weights[:, :, :, None, number], 1, 3)
        dsamples = dsamples.reshape(batch * heads, channels, queries, points)
        dimage, dgrid = grid_sample.backward(image, grid, dsamples, compute, normalized=False)
        dvalue[:, rows] += _by_head(
            dimage.reshape(batch * heads, channels, rows.stop - rows.start), batch, heads
        )
        dgrid = dgrid.reshape(batch, heads, queries, points, 2).swapaxes(1, 2)
        dlocations[:, :, :, number] = dgrid * image.shape[:1:-1]
    return dvalue, dlocations, dweights
