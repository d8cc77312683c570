from typing import ClassVar

import numpy as np

from tests.harness.arrays import Array, compute_type, normal
from tests.harness.operator import Case, KernelCall, Operator
from tests.reference import attention as reference


def attention_case(query, key, value_width, mask=None, is_causal=False, scale=None, **marks):
    shapes = (query, key, (*key[:-1], value_width), *([] if mask is None else [mask]))
    name = "-".join("x".join(map(str, each)) for each in shapes) + "-causal" * is_causal
    marks = {"dtypes": ("float32", "float64"), **marks}
    return Case(name, shapes, {"is_causal": is_causal, "scale": scale}, **marks)


def _packed(values):
    heads, length, width = values.shape[-3:]
    return values.swapaxes(-3, -2).reshape(*values.shape[:-3], length, heads * width)


class Attention(Operator):
    name = "attention"
    reference = reference
    batched = (0, 1, 2)
    has_cuda_kernels = False
    costly_options: ClassVar = {"query_heads": 4, "key_heads": 4}
    cases = (
        attention_case((2, 2, 3, 4), (2, 1, 5, 4), 3, quick=True, framework=True),
        attention_case(
            (2, 3, 4, 5), (2, 3, 6, 5), 2, (3, 1, 6), True, 0.3, quick=True, framework=True
        ),
        attention_case((7, 3), (4, 3), 5, (7, 1), True, quick=True),
        attention_case((7, 3), (4, 3), 5, (7, 4), quick=True, framework=True),
        attention_case((1, 4, 1, 70), (1, 2, 300, 70), 17, (300,), quick=True),
        attention_case((0, 2, 3, 4), (0, 2, 5, 4), 3, quick=True),
        attention_case((2, 3, 4), (2, 0, 4), 3),
        attention_case((2, 0, 4), (1, 5, 4), 3),
        attention_case((2, 3, 0), (2, 5, 0), 2),
        # Several tiles each way, of which a causal mask hides some.
        attention_case((2, 2, 310, 16), (2, 1, 530, 16), 24, (2, 1, 1, 530), True),
        attention_case((1, 600, 33), (1, 290, 33), 270, scale=0.1),
    )

    def function(self, ms_ops, options):
        is_causal, scale = options["is_causal"], options["scale"]

        def call(*operands):
            return ms_ops.scaled_dot_product_attention(*operands, is_causal=is_causal, scale=scale)

        return call

    def case_with_batch_first(self):
        return attention_case((2, 2, 8, 4), (2, 1, 2, 4), 4)

    def kernel_calls(self, case, inputs, rng):
        # Half types reach these kernels as float32.
        inputs = [Array(each.values, compute_type(each.dtype)) for each in inputs]
        yield from self._calls(case, inputs, rng, False, False)
        if len(case.shapes[0]) > 2:
            yield from self._calls(case, inputs, rng, True, bool(len(case.name) % 2))

    def _calls(self, case, inputs, rng, packs_query, packs_key):
        (q, k, v, *mask), dtype = inputs, inputs[0].dtype
        is_causal, scale = case.options["is_causal"], case.options["scale"]
        scales = [] if scale is None else [Array.of(scale, "float64")]
        options = {"is_causal": is_causal, "scale": "given" if scales else "by_width"}
        options["query_heads"] = q.shape[-3] if packs_query else 0
        options["key_heads"] = k.shape[-3] if packs_key else 0
        as_query, as_key = (_packed if each else np.asarray for each in (packs_query, packs_key))
        query, key, value = (
            Array(f(x.values), dtype) for f, x in ((as_query, q), (as_key, k), (as_key, v))
        )

        out = self.forward(case, inputs)
        yield KernelCall(
            "Attention", options, [query, key, value, *scales, *mask], [as_query(out), None]
        )
        scores = reference.scores(
            q.values, k.values, mask[0].values if mask else None, is_causal, scale
        )
        dout = normal(rng, out.shape, dtype)
        dq, dk, dv = self.backward(case, inputs, dout)[:3]
        saved = (
            as_query(out),
            np.concatenate(reference.statistics(scores), -1),
            as_query(dout.values),
        )
        operands = [query, key, value, *(Array.of(each, dtype) for each in saved), *scales, *mask]
        gradients = [as_query(dq), as_key(dk), as_key(dv)]
        yield KernelCall("AttentionGrad", options, operands, gradients, is_coupled=True)

        yield KernelCall("AttentionScores", options, [query, key, *scales, *mask], [scores])
        weights = normal(rng, scores.shape, dtype)
        scaled = reference.factor(q.values, scale) * weights.values
        mixed = scaled @ reference.for_each_query_head(k.values, q.values)
        operands = [query, key, weights, *scales]
        yield KernelCall("AttentionMixKeys", options, operands, [as_query(mixed)])
        mixed = reference.summed_over_groups(scaled.swapaxes(-1, -2) @ q.values, q.values, k.values)
        yield KernelCall("AttentionMixQueries", options, operands, [as_key(mixed)])
        for each in mask:
            summed = reference.summed_to(weights.values, each.shape)
            yield KernelCall(
                "AttentionMaskGrad", options, [query, key, weights, each, *scales], [summed]
            )


OPERATOR = Attention()
