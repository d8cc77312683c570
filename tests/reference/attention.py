import numpy as np


def _group(query, key):
    return query.shape[-3] // key.shape[-3] if query.ndim > 2 else 1


def for_each_query_head(key, query):
    return np.repeat(key, _group(query, key), -3) if query.ndim > 2 else key


def summed_over_groups(values, query, key):
    if query.ndim == 2:
        return values
    return values.reshape(*key.shape[:-2], _group(query, key), *values.shape[-2:]).sum(-3)


def summed_to(values, shape):
    values = values.sum(tuple(range(values.ndim - len(shape))))
    return values.sum(tuple(i for i, size in enumerate(shape) if size == 1), keepdims=True)


def factor(query, scale):
    return max(query.shape[-1], 1) ** -0.5 if scale is None else scale


def scores(query, key, mask, is_causal, scale):
    found = factor(query, scale) * query @ for_each_query_head(key, query).swapaxes(-1, -2)
    found = found if mask is None else found + mask
    return np.where(np.tri(*found.shape[-2:], dtype=bool), found, -np.inf) if is_causal else found


def statistics(all_scores):
    """Each query's shift, and the inverse sum of its exponentials."""
    largest = all_scores.real.max(-1, keepdims=True, initial=-np.inf)
    shift = np.where(largest == -np.inf, 0, largest)
    total = np.exp(all_scores - shift).sum(-1, keepdims=True)
    return shift, (total != 0) / np.where(total == 0, 1, total)


def weights(query, key, mask, is_causal, scale):
    found = scores(query, key, mask, is_causal, scale)
    shift, inverse = statistics(found)
    return np.exp(found - shift) * inverse


def forward(query, key, value, mask=None, *, compute, is_causal=False, scale=None):
    return weights(query, key, mask, is_causal, scale) @ for_each_query_head(value, query)


def backward(query, key, value, *rest, compute, is_causal=False, scale=None):
    *mask, dout = rest
    shares = weights(query, key, *(mask or [None]), is_causal, scale)
    dshares = dout @ for_each_query_head(value, query).swapaxes(-1, -2)
    dscores = shares * (dshares - (shares * dshares).sum(-1, keepdims=True))
    scaled = factor(query, scale) * dscores
    return (
        scaled @ for_each_query_head(key, query),
        summed_over_groups(scaled.swapaxes(-1, -2) @ query, query, key),
        summed_over_groups(shares.swapaxes(-1, -2) @ dout, query, key),
        *(summed_to(dscores, each.shape) for each in mask),
    )
