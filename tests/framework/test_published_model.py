"""mindone's unedited Llama on the device target, beside PyTorch's."""

import mindspore as ms
import pytest

import ms_ops

pytest.importorskip("transformers", reason="`.ci/run` installs it with mindone and PyTorch")


def test_a_small_llama_trains_and_generates_as_pytorchs():
    import torch

    from tools.architectures.compare import TOLERANCE, Pair

    with ms_ops.patch():
        pair = Pair.load("llama")
        assert pair.output_error() < TOLERANCE
        assert pair.gradient_error() < TOLERANCE

        tokens = pair.inputs["input_ids"]
        ours, theirs = ms.Tensor(tokens), torch.tensor(tokens)
        optimizer = ms.mint.optim.AdamW(pair.ours.trainable_params())
        oracle = torch.optim.AdamW(pair.theirs.parameters())
        step = ms.value_and_grad(
            lambda: pair.ours(ours, labels=ours)[0], None, optimizer.parameters
        )
        for _ in range(2):
            oracle.zero_grad()
            (loss, gradients), expected = step(), pair.theirs(theirs, labels=theirs).loss
            assert loss.item() == pytest.approx(expected.item(), rel=1e-4)
            optimizer(gradients)
            expected.backward()
            oracle.step()

        greedy = {"max_new_tokens": 2, "do_sample": False}
        text = pair.ours.generate(ours[:1], **greedy)
        assert text.tolist() == pair.theirs.generate(theirs[:1], **greedy).tolist()
