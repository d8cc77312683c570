from typing import ClassVar

import numpy as np

from tests.harness.arrays import Array, compute_type, normal
from tests.harness.operator import Case, KernelCall, Operator
from tests.reference import deformable_attention as reference


def make_case(batch, queries, heads, channels, levels, points, starts=None, spare_rows=0, **marks):
    sizes = [height * width for height, width in levels]
    rows = sum(sizes) if starts is None else max(np.add(starts, sizes))
    samples = (batch, queries, heads, len(levels), points)
    return Case(
        f"{'x'.join(map(str, samples))}-{channels}",
        ((batch, int(rows) + spare_rows, heads, channels), (*samples, 2), samples),
        {"spatial_shapes": levels, "level_start": starts},
        **marks,
    )


def level_tables(spatial_shapes, level_start, dtype="int64"):
    """The kernels' options and their two operands for the levels."""
    shapes = Array.of(np.reshape(spatial_shapes, (-1, 2)), dtype)
    starts = shapes if level_start is None else Array.of(level_start, dtype)
    return {"has_level_start": "covering" if level_start is None else True}, [shapes, starts]


class DeformableAttention(Operator):
    name = "deformable_attention"
    reference = reference
    parameters = (1, 2)
    batched = (0, 1, 2)
    wide_accesses: ClassVar = {"attend_kernelIf": ("LDG", "STG")}
    cases = (
        make_case(2, 3, 2, 3, ((3, 4), (2, 2)), 2, quick=True, framework=True),
        make_case(
            1, 5, 1, 8, ((2, 5), (4, 3), (1, 1)), 3, (3, 0, 13), 2, quick=True, framework=True
        ),
        make_case(1, 7, 2, 32, ((6, 5), (3, 3)), 9, quick=True),
        make_case(0, 3, 2, 4, ((2, 2),), 2, quick=True),
        make_case(2, 0, 2, 4, ((2, 2),), 2),
        make_case(2, 3, 2, 0, ((2, 2),), 2),
        make_case(2, 3, 2, 4, ((2, 2),), 0),
        make_case(2, 3, 2, 4, (), 2, spare_rows=3),
        make_case(1, 4, 3, 70, ((5, 7), (1, 9)), 1),
        # A row that ends in two narrower vectors, and neighbours that share their pixels.
        make_case(1, 9, 2, 27, ((2, 3),), 5),
        make_case(1, 150, 1, 5, ((2, 1),), 4),
        make_case(
            2,
            300,
            4,
            32,
            ((16, 16), (8, 8), (4, 4), (2, 2)),
            4,
            dtypes=("float32", "bfloat16"),
        ),
    )

    def inputs(self, case, rng, dtype):
        """The locations reach a little beyond the levels."""
        value, _, weights = super().inputs(case, rng, dtype)
        return [
            value,
            Array.of(rng.uniform(-0.2, 1.2, case.shapes[1]), compute_type(dtype)),
            weights,
        ]

    def function(self, ms_ops, options):
        spatial_shapes, level_start = options["spatial_shapes"], options["level_start"]

        def call(value, locations, weights):
            return ms_ops.deformable_attention(
                value, spatial_shapes, locations, weights, level_start
            )

        return call

    def kernel_calls(self, case, inputs, rng):
        options, tables = level_tables(**case.options, dtype="int32" if case.quick else "int64")
        out = self.forward(case, inputs)
        yield KernelCall("DeformableAttention", options, [*inputs, *tables], [out])
        dout = normal(rng, out.shape, inputs[0].dtype)
        operands, gradients = [*inputs, *tables, dout], self.backward(case, inputs, dout)
        yield KernelCall("DeformableAttentionGrad", options, operands, gradients, False)
        yield KernelCall(
            "DeformableAttentionGrad", {**options, "deterministic": True}, operands, gradients
        )


OPERATOR = DeformableAttention()
