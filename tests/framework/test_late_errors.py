"""A built-in's error may surface later, inside our call. Run as a module, this file provokes that."""

import contextlib

import mindspore as ms
from mindspore import ops

import ms_ops
from tests.harness.framework import TARGET, run_python, tensor


def _fail_late():
    """MindSpore has no kernel for this on either device, and finds out on another thread."""
    return ops.cast(ops.Lgamma()(tensor([[1, 1]], "bfloat16")), ms.float32)


def _provoke():
    """Returns how many errors came out of our calls."""
    errors, x, bias = 0, tensor([[1, 2]]), tensor([3, 4])
    for _ in range(30):
        with contextlib.suppress(RuntimeError, TypeError):
            _fail_late()
            errors += 1
            ms_ops.bias_add(x, bias).asnumpy()
            errors -= 1
        assert ms_ops.bias_add(x, bias).tolist() == [[4, 6]]
    return errors


def test_the_process_survives():
    # With these, a stale pointer into freed memory is always fatal.
    tunables = "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165"
    run = run_python("-m", "tests.framework.test_late_errors", GLIBC_TUNABLES=tunables)
    assert run.returncode == 0, run.stderr[-2000:]
    assert int(run.stdout.split()[-1]) > 0


if __name__ == "__main__":
    ms.set_device(TARGET)
    print("\n", _provoke())
