"""Fine-tunes mindone's unedited DistilBERT, and checks its losses against PyTorch's."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Mapping

import mindone.transformers
import mindspore as ms
import numpy as np
import torch
import transformers

import ms_ops

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
# The model knows praise from blame. Here it learns to tell films (0) from food (1) instead.
SENTENCES = {
    "A wonderful film with a brilliant cast.": 0,
    "The plot was dull and far too long.": 0,
    "The soup was rich and delicious.": 1,
    "Stale bread and cold, greasy chips.": 1,
}
# The two frameworks would drop different values.
NO_DROPOUT = {"dropout": 0.0, "attention_dropout": 0.0, "seq_classif_dropout": 0.0}
LEARNING_RATE = 2e-5


def in_mindspore(batch: Mapping[str, np.ndarray], steps: int) -> Iterator[float]:
    ms.runtime.launch_blocking()  # Much faster with many small operators.
    ms_ops.patch()
    model_class = mindone.transformers.DistilBertForSequenceClassification
    model = ms_ops.convert(model_class.from_pretrained(MODEL, **NO_DROPOUT)).set_train()
    optimizer = ms.mint.optim.AdamW(model.trainable_params(), LEARNING_RATE)
    inputs = {name: ms.Tensor(values) for name, values in batch.items()}
    differentiate = ms.value_and_grad(lambda: model(**inputs)[0], None, optimizer.parameters)
    for _ in range(steps):
        loss, gradients = differentiate()
        optimizer(gradients)
        yield loss.item()


def in_pytorch(batch: Mapping[str, np.ndarray], steps: int) -> Iterator[float]:
    model = transformers.DistilBertForSequenceClassification.from_pretrained(MODEL, **NO_DROPOUT)
    optimizer = torch.optim.AdamW(model.train().parameters(), LEARNING_RATE)
    for _ in range(steps):
        loss = model(**{name: torch.tensor(values) for name, values in batch.items()}).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        yield loss.item()


def main() -> None:
    parser = argparse.ArgumentParser("./build.sh example fine_tune", description=__doc__)
    parser.add_argument("--steps", type=int, default=6)
    steps = parser.parse_args().steps
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    batch = dict(tokenizer(list(SENTENCES), padding=True, return_tensors="np"))
    batch["labels"] = np.array(list(SENTENCES.values()))
    for ours, theirs in zip(in_mindspore(batch, steps), in_pytorch(batch, steps)):
        print(f"loss {ours:.5f} in MindSpore, {theirs:.5f} in PyTorch")
        if not abs(ours - theirs) <= 1e-3 * theirs:
            sys.exit("the losses differ")


if __name__ == "__main__":
    main()
