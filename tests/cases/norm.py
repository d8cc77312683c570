import math

from tests.harness.arrays import Array, compute_type, normal
from tests.harness.operator import Case, KernelCall, Operator
from tests.reference import norm as reference


def norm_case(kind, shape, size, parameters, eps=1e-5, **marks):
    """`size` is the number of groups, or of the last axes that a row covers."""
    by_channel = kind in ("group", "batch")
    size = size if by_channel else shape[len(shape) - size :]
    own = shape[1:2] if by_channel else size
    name = f"{kind}-{'x'.join(map(str, shape))}-{size}-{parameters}".replace(" ", "")
    return Case(
        name, (shape, *[own] * parameters), {"kind": kind, "size": size, "eps": eps}, **marks
    )


def kernel_options(kind, size, **_):
    if kind == "batch":
        return {"statistics": "batch_variance", "groups": 1}
    statistics = "mean_square" if kind == "rms" else "variance"
    rows = {"groups": size} if kind == "group" else {"axes": len(size), "length": math.prod(size)}
    return {"statistics": statistics, **rows}


def _batch_norm(over_batch, eps):
    """What mint's batch norm calls under `patch`."""

    def call(x, weight, bias):
        return over_batch(x, weight, bias, eps)[0]

    return call


class Norm(Operator):
    name = "norm"
    reference = reference
    parameters = (1, 2)
    cases = (
        norm_case("layer", (3, 2, 7), 1, 2, quick=True, framework=True),
        norm_case("rms", (2, 3, 11), 2, 1, 0.3, quick=True, framework=True),
        norm_case("group", (2, 6, 3, 5), 2, 2, quick=True, framework=True),
        norm_case("layer", (19,), 1, 0, quick=True, framework=True),
        norm_case("batch", (3, 4, 2, 5), 1, 2, quick=True, framework=True),
        norm_case("batch", (70, 3), 1, 2, 0.3, quick=True, framework=True),
        norm_case("batch", (2, 3, 1, 1), 1, 1, 0.3, quick=True),
        norm_case("batch", (5, 1), 1, 0, quick=True),
        norm_case("batch", (0, 4, 3), 1, 2),
        norm_case("batch", (5, 3, 37, 21), 1, 2),
        norm_case("group", (3, 12), 2, 1, quick=True),
        norm_case("group", (2, 3, 40), 3, 0, quick=True),
        norm_case("layer", (0, 5), 1, 2, quick=True),
        norm_case("rms", (3, 0), 1, 1),
        norm_case("group", (2, 4, 0), 2, 2),
        norm_case("group", (0, 4, 3), 2, 2),
        # Several parts of rows, of several flushes each.
        norm_case("layer", (2300, 24), 1, 2, dtypes=("float32",)),
        norm_case("rms", (70, 600), 1, 1),
        # Groups of channels that have no planes, and too many such channels for a thread's sums.
        norm_case("group", (70, 57), 3, 2),
        norm_case("group", (2, 33_000), 3, 2, dtypes=("float32",)),
        # Rows in tiles of columns.
        norm_case("layer", (35, 33_000), 1, 2, dtypes=("float32",)),
        norm_case("group", (2, 4, 50, 41), 1, 2, dtypes=("bfloat16", "float64")),
    )

    def function(self, ms_ops, options):
        size, eps = options["size"], options["eps"]
        if options["kind"] == "batch":
            return _batch_norm(ms_ops._ops.batch_norm.over_batch, eps)
        by_kind = (ms_ops.rms_norm, ms_ops.group_norm, ms_ops.layer_norm)
        norm = by_kind[{"rms": 0, "group": 1}.get(str(options["kind"]), 2)]

        def call(x, *parameters):
            return norm(x, size, *parameters, eps=eps)

        return call

    def kernel_calls(self, case, inputs, rng):
        (x, *parameters), eps = inputs, Array.of(case.options["eps"], "float64")
        plain = kernel_options(**case.options)
        options = {**plain, "has_weight": bool(parameters)}
        out = self.forward(case, inputs)
        yield KernelCall("Norm", options, [x, eps, *parameters], [out])
        if case.options["kind"] == "batch":
            statistics = reference.batch_statistics(x.values)
            yield KernelCall("BatchNorm", options, [x, eps, *parameters], [out, *statistics])
            given = [Array.of(rng.uniform(0.5, 2, x.shape[1]), compute_type(x.dtype)) for _ in "mv"]
            operands = [each.values for each in (x, *given, *parameters)]
            frozen = reference.frozen(*operands, eps=case.options["eps"])
            yield KernelCall("FrozenNorm", options, [x, eps, *given, *parameters], [frozen])
        dout, weight = normal(rng, x.shape, x.dtype), parameters[0].values if parameters else None
        gradients = reference.all_gradients(x.values, weight, dout.values, **case.options)
        yield KernelCall("NormGrad", options, [x, eps, dout, *parameters[:1]], gradients)
        values = Array.of(dout.values + 3, x.dtype)
        means = reference.scaled_mean(x.values, values.values, **case.options)
        yield KernelCall("NormMean", plain, [x, eps, values], [means])


OPERATOR = Norm()
