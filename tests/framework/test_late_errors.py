"""A built-in's error may surface later, inside our call. Run as a module, this provokes that."""

import contextlib

import mindspore as ms
import pytest
from mindspore import ops

import ms_ops
from ms_ops._mindspore import amp
from tests.harness.framework import TARGET, run_python, tensor


def _provoke():
    """Returns how many errors came out of our calls."""
    errors, x, bias = 0, tensor([[1, 2]]), tensor([3, 4])
    for _ in range(30):
        with contextlib.suppress(ValueError):
            # MindSpore compares these shapes on another thread.
            x + ops.ones(3)
            errors += 1
            ms_ops.bias_add(x, bias)
            errors -= 1
        # Where such an error surfaces depends on timing. This one is certain to be in the launch.
        with pytest.raises(ValueError, match="broadcast"):
            amp.call_uncast(lambda: (x + ops.ones(3)).asnumpy())
        assert ms_ops.bias_add(x, bias).tolist() == [[4, 6]]
    return errors


def test_the_process_survives():
    # With these, a stale pointer into freed memory is always fatal.
    tunables = "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165"
    run = run_python("-m", "tests.framework.test_late_errors", GLIBC_TUNABLES=tunables)
    assert run.returncode == 0, run.stderr[-2000:]
    assert int(run.stdout.split()[-1]) > 0


def test_the_amp_stack_is_not_popped_after_an_error(monkeypatch):
    """Popping the emptied stack is undefined, and does not always crash."""
    pushes = []
    monkeypatch.setattr(amp, "_set_type", lambda _, is_push: pushes.append(is_push))
    with pytest.raises(ValueError, match="broadcast"):
        amp.call_uncast(lambda: (ops.ones(2) + ops.ones(3)).asnumpy())
    assert pushes == [True]


if __name__ == "__main__":
    ms.set_device(TARGET)
    print("\n", _provoke())
