"""Generates text with mindone's unedited SmolLM2-135M, and checks it against PyTorch's."""

from __future__ import annotations

import argparse
import sys

import mindone.transformers
import mindspore as ms
import torch
import transformers

import ms_ops


def main() -> None:
    parser = argparse.ArgumentParser("./build.sh example generate", description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--prompt", default="The capital of France is")
    parser.add_argument("--tokens", type=int, default=16)
    arguments = parser.parse_args()
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    prompt = tokenizer(arguments.prompt, return_tensors="np")
    options = {"max_new_tokens": arguments.tokens, "do_sample": False}

    ms.runtime.launch_blocking()  # Much faster with many small operators.
    ms_ops.patch()
    model = mindone.transformers.AutoModelForCausalLM.from_pretrained(
        arguments.model, dtype=ms.float32
    )
    ms_ops.convert(model)
    ours = model.generate(**{k: ms.Tensor(x) for k, x in prompt.items()}, **options)[0].tolist()

    oracle = transformers.AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    theirs = oracle.generate(**{k: torch.tensor(x) for k, x in prompt.items()}, **options)[
        0
    ].tolist()
    print(f"MindSpore: {tokenizer.decode(ours)!r}\nPyTorch:   {tokenizer.decode(theirs)!r}")
    if ours != theirs:
        sys.exit("the texts differ")


if __name__ == "__main__":
    main()
