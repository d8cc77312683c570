"""Expressions that mean the same in mint and in PyTorch.

`m` is the library and `F` its `nn.functional`. Each other free name is one of `INPUTS`.
"""

import re

import numpy as np

_random = np.random.default_rng(0)


def _normal(*shape):
    """Exact in float32."""
    return _random.standard_normal(shape).astype(np.float32).astype(np.float64)


INPUTS = {
    "v": _normal(5),
    "w": _normal(5),
    "u": _normal(4),
    "a": _normal(4, 5),
    "b": _normal(4, 5),
    "c": _normal(5, 3),
    "t": _normal(2, 4, 5),
    "s": _normal(2, 5, 3),
    "x": _normal(2, 4, 7, 6),
    "y": _normal(1, 4, 5, 4, 6),
    "k1": _normal(6, 2, 3),
    "k2": _normal(4, 2, 3, 2),
    "k3": _normal(2, 2, 2, 3, 2),
    "square": _normal(3, 3) + 3 * np.eye(3),
    "odd": np.array([1, np.nan, np.inf, -np.inf, 1, 0, np.nan, np.inf]),
    "four": np.array([0.5, 2, 1, 3]),
    "five": np.array([0.5, 2, 1, 3, 0.25]),
    "ties": np.array([[2, 1, 2, 0] * 10, [0, 0, 1, 1] * 10]),
    "i": np.array([3, 0, 3, 1]),
    "j": np.array([[2, 0, 1], [0, 0, 3]]),
    "n": np.array([-7, 7, 0, 12, -12]),
    "labels": np.array([4, -100, 0, 2]),
    "pixel_labels": _random.integers(0, 4, (2, 7, 6)),
    "mask": _random.random((4, 5)) < 0.5,
}
#: The float inputs that no gradient is taken by.
CONSTANTS = ("odd", "four", "five")

IN_BOTH_MODES = """
m.arange(5), m.arange(2, 9, 3), m.arange(0.5, 2, 0.25), m.arange(3, 3), m.arange(4, 0, -1)
m.arange(4, dtype=m_float16), m.linspace(-1, 2, 7), m.linspace(3, 3, 1)
m.full((2, 1), 3), m.full((2,), 0.5), m.full((), True), m.full((0, 2), 1.0)
m.full_like(a, 2), m.full_like(i, 2.0), m.zeros_like(a), m.ones_like(mask)
m.zeros_like(a, dtype=m_int32), m.ones_like(i, dtype=m_float16), m.clone(a)
m.acos(a / 4), m.asin(a / 4), m.atan(a), m.acosh(a * a + 1.5), m.asinh(a), m.atan2(a, b)
m.exp2(a), m.log2(a * a), m.log10(a * a), m.log2(i + 1), m.frac(3 * a), m.logaddexp(a, 30 * b)
m.logaddexp(odd, odd), m.isneginf(odd), m.isinf(odd), m.isinf(i)
m.addcmul(a, b, v, value=0.3), m.addcdiv(a, b, v, value=-2)
m.bitwise_and(n, 6), m.bitwise_or(n, 5), m.bitwise_xor(n, n + 3), m.bitwise_not(n)
m.bitwise_or(mask, a > 0), m.bitwise_xor(mask, a > 0), m.bitwise_not(mask)
m.floor_divide(n, 5), m.floor_divide(n, -2.5), m.div(a, b), m.div(n, 2)
m.div(n, 5, rounding_mode="floor"), m.div(n, 5, rounding_mode="trunc")
m.round(9 * a), m.round(a, decimals=2), m.round(99 * a, decimals=-1), m.floor(a), m.floor(n)
m.log(i + 1), m.exp(i), m.sin(n), m.cos(n), m.log(a * a), m.exp(a), m.sin(a), m.cos(a)
m.cumsum(t, 1), m.cumsum(mask, -1), m.cumsum(j.int(), 0), m.cumsum(i, 0, dtype=m_float32)
m.sum(t, 1), m.any(j, 1), m.any(mask), m.rsqrt(i + 1), m.kthvalue(t, 2, 1, True)
m.count_nonzero(mask), m.count_nonzero(j, 1), m.logsumexp(30 * t, 1), m.logsumexp(t, (0, 2), True)
m.var(t), m.var(t + 100, 1, keepdim=True), m.std(t, (0, -1), correction=0)
m.var_mean(t, -1), m.std_mean(t, 0, keepdim=True)
m.norm(t), m.norm(t, 1, -1), m.norm(t, 3, (0, 1), True), m.norm(0 * a, 2, 1)
m.linalg.vector_norm(t, inf, 1), m.linalg.vector_norm(t, -inf), m.linalg.vector_norm(a, 0, 1, True)
m.linalg.norm(t), m.linalg.norm(a, 1), m.linalg.norm(t, 2, -1, True), m.linalg.norm(a, -inf)
m.linalg.matrix_norm(t), m.linalg.matrix_norm(t, inf, (0, 2), True), m.linalg.matrix_norm(a, -1)
m.argmax(t), m.argmax(t, 1, True), m.argmin(t, -1), m.argmax(mask.int(), 1), m.argmin(t, None, True)
m.argmax(odd[2:]), m.topk(odd[2:], 1), m.topk(v[0], 1), m.index_select(v[0], 0, i[1:2])
m.argmax(ties, 1), m.argmin(ties, 1), m.argmax(odd), m.argmin(odd)
m.sort(t, dim=1), m.sort(a, descending=True), m.argsort(t, 0)
m.argsort(ties, stable=True), m.sort(ties, descending=True, stable=True)
m.sort(odd, stable=True), m.argsort(odd, descending=True, stable=True)
m.topk(t, 2), m.topk(t, 3, 1, False), m.topk(n, 2, largest=False), m.topk(a, 0)
m.cummax(t, 1), m.cummin(a, -1), m.max(t, 1), m.min(t), m.max(a, b), m.max(mask, dim=1)[0]
m.index_select(t, 1, i), m.index_select(mask, -1, i), m.take(a, n), m.select(t, -2, 1)
F.embedding(j, a), F.embedding(j, a, 0), F.embedding(j, a, -1, scale_grad_by_freq=True)
F.one_hot(j, 6)
m.scatter(a, 1, j[:1], five * mask), m.scatter(a, 1, j, 2.5), m.scatter_add(a, 0, j, b[:2, :3])
m.index_add(a, 0, i, b, alpha=2), m.index_add(t, -2, i, t), m.where(mask, a, b)
m.cat([a, b], 1), m.cat((a, mask)), m.cat([v[:0], a, b]), m.cat([i, n.int(), v])
m.split(x, 4, -1), m.split(t, [1, 3], 1)[1]
m.stack([a, b], -1), m.stack([i, u]), m.unbind(t, 1)[2]
m.repeat_interleave(t, 2, 1), m.repeat_interleave(a, 3), m.repeat_interleave(mask, 1, -1)
m.roll(t, 2, 1), m.roll(t, (-1, 9), (0, -1)), m.roll(a, 7), m.roll(mask, 5, 1)
m.tril(t), m.tril(mask, -1), m.diag(v), m.diag(v, -2), m.diag(a, 1), m.diag(a, -1), m.trace(a)
F.pad(x, (1, 2)), F.pad(x, (-1, 2, 0, -3, 1, 0), value=1.5), F.pad(mask, (0, 2)), F.pad(i, (1, 0))
F.pad(x, (3, 1, 2, 0), "reflect"), F.pad(t, (7, 1), "replicate"), F.pad(x, (1, 2, 0, 3), "circular")
F.pad(t, (1, -1), "circular"), F.interpolate(t, scale_factor=1.125, mode="linear")
m.bitwise_or(mask, n), m.div(mask, 2, rounding_mode="floor"), m.norm(a * mask, 0.5), m.arcsin(a / 4)
m.div(n + 2**40 + 1, 1, rounding_mode="trunc"), F.mse_loss(n, v), F.l1_loss(n, v)
m.mm(a, c), m.mv(a, v), m.dot(v, w), m.outer(u, v), m.inverse(square)
m.addmm(u[:3], a, c, beta=0.3, alpha=2), m.addmv(u, a, v), m.addmm(odd[:3], a, c, beta=0)
m.baddbmm(u[:3], t, s, alpha=0.1), m.addbmm(u[:3], t, s)
m.einsum("ij,jk->ik", a, c), m.einsum("bij,bjk", t, s), m.einsum("...ij,j->...i", t, v)
m.einsum("i,j->ji", u, v), m.einsum("ij,ij->", a, b), m.einsum("bij->jb", t)
m.einsum("ii->i", square), m.einsum("ii", square), m.einsum("ij,jk,kl,i->l", a, c, square, u)
m.einsum("bij,bij->bi", t, a[None, :, :1]), m.einsum("b...,b...k->k...", t[:, 0], s)
m.einsum("bchw,bcj->bhwj", x, t), m.einsum("ij, jk -> ki", [a[:1], c])
F.relu(a), F.silu(a), F.relu6(4 * a), F.hardtanh(a, -0.5, 0.25), F.threshold(a, 0.1, 7.0)
F.leaky_relu(a), F.leaky_relu(a, 2.5), F.elu(a, 0.3), F.selu(a), F.mish(3 * a)
F.softplus(30 * a), F.softplus(a, 2, 1), F.logsigmoid(30 * a)
F.relu6(odd), F.leaky_relu(odd), F.threshold(odd, 0.5, 2.0)
F.softmax(t, 1), m.softmax(a[:, :1], -1), m.expm1(i)
F.log_softmax(t, 1), F.log_softmax(100 * t, -1), F.log_softmax(a, 1, dtype=m_float16)
F.layer_norm(t, (5,), v, w), F.layer_norm(t + 30, [4, 5], a, eps=0.1), F.layer_norm(t, (5,))
F.batch_norm(x, None, None, u, -u, True), F.batch_norm(a, None, None, training=True, eps=0.1)
F.batch_norm(x, -four, four, u, eps=0.5), F.batch_norm(x + 10, None, None, u, u, True)
F.batch_norm(t, -four, four, u), F.normalize(t), F.normalize(t, 1.0, -1), F.normalize(0 * a)
F.conv1d(t, k1, None, 2, 1, 1, 2), F.conv1d(t[0], k1[:4], u, padding="same", dilation=2, groups=2)
F.conv2d(x, k2, u, (2, 1), (1, 0), (1, 2), 2), F.conv2d(x[:, :2], k2, padding="same")
F.conv2d(x[0], k2[:, :1], groups=4, padding="valid")
F.conv3d(y[:, :2], k3, u[:2], (1, 2, 1), (1, 0, 1)), F.conv3d(y, k3, dilation=(2, 1, 2), groups=2)
F.conv_transpose2d(x, k2, u[:2], 2, 1, 1), F.conv_transpose2d(x[0], k2, u, (3, 1), 0, (2, 0), 2)
F.conv_transpose2d(x, k2, dilation=2, padding=(2, 0), output_padding=1)
F.max_pool2d(x, 2), F.max_pool2d(x, 3, 2, 1, return_indices=True), F.max_pool2d(x[0], 2, 1, 0, 2)
F.max_pool2d(x, (2, 3), 2, ceil_mode=True), F.max_pool2d(x, 2, 2, 1, ceil_mode=True)
F.avg_pool1d(t, 2), F.avg_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 3, 2, 1, True, False)
F.avg_pool2d(x[0], (2, 3), (3, 2), 1, True), F.avg_pool3d(y, 2, divisor_override=3)
F.adaptive_avg_pool1d(t, 3), F.adaptive_avg_pool2d(x, 1), F.adaptive_avg_pool2d(x, (9, None))
F.adaptive_avg_pool3d(y, (2, 3, 4)), F.adaptive_max_pool1d(t, 3, True)
F.unfold(x, (2, 3), 2, 1, 2), F.unfold(x[0], 2)
F.fold(F.unfold(x, 3, 1, 1, 2), (7, 6), 3, 1, 1, 2), F.fold(a, (2, 6), 2)
F.interpolate(t, 8, mode="linear"), F.interpolate(x, (3, 11), mode="bilinear", align_corners=True)
F.interpolate(x, scale_factor=1.75, mode="bilinear"), F.interpolate(x, (4, 9))
F.interpolate(x, None, (0.75, 1.25), "bicubic", False, True)
F.interpolate(x, (10, 1), mode="bicubic"), F.interpolate(x, 9, mode="bicubic", align_corners=True)
F.mse_loss(a, b), F.mse_loss(a, b, reduction="none"), F.l1_loss(a, b, reduction="sum")
F.soft_margin_loss(a, mask * 2.0 - 1), F.cosine_embedding_loss(a, b, (i > 1) * 2 - 1, -0.5)
F.kl_div(a, b * b + 0.125, reduction="batchmean"), F.kl_div(a, b, reduction="none", log_target=True)
F.kl_div(a, mask * five, reduction="sum")
F.cross_entropy(a, labels), F.cross_entropy(v, i[0]), F.cross_entropy(a, i, ignore_index=3)
F.cross_entropy(a, labels, five, label_smoothing=0.2)
F.cross_entropy(x, pixel_labels, four, reduction="none"), F.cross_entropy(a * 0 + 5e7, i)
F.nll_loss(x, pixel_labels, four), F.nll_loss(a, labels, reduction="sum")
F.cross_entropy(a, b * b, five, label_smoothing=0.1)
F.dropout(a, 0.0), F.dropout(a, 0.5, False), F.dropout(a, 1.0), F.dropout2d(x, 0.5, False)
""".strip().splitlines()

#: Methods, which MindSpore's compiler never looks up in Python; results whose shape depends on
#: values; and writes.
EAGER_ONLY = """
a.clone(), a.new_full((2,), 3), a.repeat(2, 1, 3), mask.repeat((1, 2)), t.roll(1, 2), v.dot(w)
t.var(dim=1), t.std(dim=(0, 1), keepdim=True), t.std(1, correction=0)
a.scatter_add(0, j, b[:2, :3]), a.scatter(1, j, 1), a.masked_fill(mask, five[0].half())
m.linalg.inv(square), t.select(1, -1), t.__getitem__(slice(0, None, 2))
x[:, 0::2, 1::2, :], x[1, None, ::3], m.cat([a[:, 5:], b], 1) * a, x[..., 1::2]
m.arange(i[1], i[0]), m.full((i[0], 2), i[3]), a.repeat(i[0], 1)
m.unique(ties), m.unique(j, return_inverse=True, return_counts=True), j.T.unique(dim=0)
m.where(mask), m.nonzero(mask), mask.nonzero(as_tuple=True), F.one_hot(j)
m.repeat_interleave(a, i, 0), m.repeat_interleave(u, i, output_size=7)
m.bincount(i), m.bincount(i, i * 0.5, 6), m.histc(n * 1.0, 4), m.histc(n * 1.0, 3, -7, 8)
a.index_add(0, i, b), a.index_fill(1, i, 2.0), mask.max(), mask.min(1)[0], j.any(1), a.kthvalue(2)
i.exp(), (i + 1).log(), i.sin(), i.cos(), i.floor(), i.isinf(), n.div(5, rounding_mode="floor")
m.cat(a.split([1, 0, 3], dim=0)) * a, m.cat(m.split(a, [0, 5], 1), 1)
a[mask & ~mask].sum() + a, m.sum(t[:, :0], 1) + v, m.cat([a[i[:0]], a])
a.addcdiv(a, b, value=2), (0 * a).any(0), m.floor_divide(n, float32(1.5))
m.equal(a, a), m.equal(a, b), m.equal(a, v)
F.embedding(j, (mask + 0.5) * 2, max_norm=4.5)
""".strip().splitlines()

#: Statements on `z`, which is a (4, 5) tensor or such a view of a larger one.
WRITES = """
z.add_(b, alpha=0.3); z.sub_(2); z.mul_(v); z.div_(b * b + 1)
z.mul_(z); z.add_(z)
z.clamp_(-0.5, 0.7)
z.sigmoid_()
z.tanh_()
z.exp_()
z.mul_(z).add_(1).log_()
z.div_(9).erfinv_()
z.floor_()
z.sign_()
z.div_(0.25, rounding_mode="floor")
z.remainder_(0.75)
z.copy_(v)
z.copy_(i[0])
z.zero_()
z.fill_(2.5)
z.fill_diagonal_(7)
z.masked_fill_(mask, -3)
z.masked_scatter_(mask, b)
z.scatter_(1, j[:1], b[:1, :3]); z.scatter_(0, j[1:], 5.0)
z.scatter_add_(0, j, b[:2, :3])
z.scatter_(1, j, 1.5, reduce="add")
z.index_add_(0, i, b, alpha=2)
z.index_copy_(1, i[1:], b[:, :3])
z.index_fill_(1, i - 2, 4.0)
z.index_put_((i, i + 1), u, accumulate=True); z.index_put_((mask,), u[0])
z.put_(n, v)
z.addmm_(b[:, :3], c.T, beta=0.5)
F.relu(z, inplace=True)
F.relu_(z)
z.floor_divide_(0.3)
F.silu(z, inplace=True)
F.elu_(z, 0.5)
F.relu6(z, True); F.hardtanh_(z, 0.1, 0.4)
F.threshold_(z, 0.2, 3.0)
F.dropout(z, 1.0, inplace=True)
""".strip().splitlines()
#: Those of them that PyTorch differentiates.
WRITES_WITH_GRADIENTS = [x for x in WRITES if not re.search(r"floor_divide|mul_\(z|reduce=", x)]
