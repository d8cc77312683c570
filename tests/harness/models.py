"""Small instances of models that others wrote."""

import mindspore as ms
import numpy as np
import pytest


def with_random_weights(net, scale=0.3):
    rng = np.random.default_rng(0)
    for each in net.trainable_params():
        each.set_data(ms.Tensor(rng.normal(0, scale, each.shape), each.dtype))
    return net


def mindcv_vit():
    vit = pytest.importorskip("mindcv.models.vit", reason="`./build.sh test` installs mindcv")
    net = vit.VisionTransformer(8, 4, embed_dim=16, depth=1, num_heads=2, num_classes=5)
    # AMP level O1 cannot rewrite mindcv's Dropout, which drops nothing here.
    for _, cell in list(net.cells_and_names()):
        for name, child in cell.name_cells().items():
            if isinstance(child, ms.nn.Dropout):
                setattr(cell, name, ms.nn.Identity())
    return with_random_weights(net)
