"""Operators in a dataset's threads and processes. Run as a module, this tries one way to use them,
since the first operator of a process is the one at risk."""

import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import mindspore as ms
import mindspore.multiprocessing
import numpy as np
import pytest
from mindspore import dataset

import ms_ops
from tests.harness.framework import TARGET, run_python
from tests.reference import median_filter as reference

IMAGES = np.random.default_rng(0).random((24, 1, 1, 8, 8), np.float32)
IDENTITY = np.eye(8, dtype=np.float32)


def _filter(image):
    return ms_ops.median_filter(ms.Tensor(image), 3).asnumpy()


def _multiply_and_filter(image):
    """Its first operators are built-ins that our function calls."""
    same = ms_ops.dense(ms.Tensor(image), ms.Tensor(IDENTITY), activation="relu")
    return ms_ops.median_filter(same, 3).asnumpy()


def _in_threads(function):
    start = threading.Barrier(4)
    with ThreadPoolExecutor(4, initializer=start.wait) as pool:
        return list(pool.map(function, IMAGES))


def _mapped(in_processes):
    images = dataset.NumpySlicesDataset({"image": IMAGES}, shuffle=False)
    images = images.map(_filter, num_parallel_workers=2, python_multiprocessing=in_processes)
    return (row[0] for row in images.create_tuple_iterator(num_epochs=1, output_numpy=True))


def _mapped_while_training(in_processes):
    layer = ms_ops.nn.Dense(8, 1)
    step = ms.grad(layer, None, layer.weight)
    step(ms.Tensor(IMAGES[0]))
    for image in _mapped(in_processes):
        gradient = step(ms.Tensor(image)).asnumpy()
        np.testing.assert_allclose(gradient[0], image.sum((0, 1, 2)), rtol=1e-5)
        yield image


def _in_forked_children(make_pool):
    _filter(IMAGES[0])
    with make_pool(2) as pool:
        return pool.map_async(_multiply_and_filter, IMAGES).get(60)


def _forked_by_another_thread():
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(WAYS["forked"]).result()


WAYS = {
    "threads": lambda: _in_threads(_filter),
    "threads-and-built-ins": lambda: _in_threads(_multiply_and_filter),
    "map": lambda: _mapped(False),
    "map-while-training": lambda: _mapped_while_training(False),
    "forked": lambda: _in_forked_children(multiprocessing.get_context("fork").Pool),
    "forked-by-mindspore": lambda: _in_forked_children(mindspore.multiprocessing.Pool),
    "forked-by-a-thread": _forked_by_another_thread,
    "map-in-processes": lambda: _mapped_while_training(True),
}


@pytest.mark.parametrize("way", WAYS)
def test_workers_give_the_right_images(way):
    run = run_python("-m", "tests.framework.test_workers", way, timeout=120)
    if TARGET == "GPU" and way.startswith(("forked", "map-in-processes")):
        assert "forked after its parent used the GPU" in run.stderr and "spawn" in run.stderr
    elif way == "forked-by-a-thread":
        assert "forked while another thread" in run.stderr and "spawn" in run.stderr
    else:
        assert run.returncode == 0, run.stderr[-2000:]


if __name__ == "__main__":
    ms.set_device(TARGET)
    results = list(WAYS[sys.argv[1]]())
    expected = [reference.forward(image, None, kernel_size=3) for image in IMAGES]
    np.testing.assert_array_equal(results, expected)
