"""One architecture in mindone, as a user would switch it, beside the same model in PyTorch."""

from __future__ import annotations

import dataclasses
import importlib
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

import mindone.transformers
import mindspore as ms
import numpy as np
import torch
from transformers.models.auto.configuration_auto import model_type_to_module_name

import ms_ops

from .small import class_names, small_model

#: Of the relative L2 error. MindSpore's own tanh is off by up to 1e-4.
TOLERANCE = 1e-3
#: Faults of mindone's that a documented argument avoids.
WITHOUT_CACHE = {"use_cache": False}
_OLDER_NAMES = ("embedding_table", "gamma", "beta")


def mindones_class(architecture: str) -> type | None:
    try:
        name = model_type_to_module_name(architecture)
        module = importlib.import_module(f"mindone.transformers.models.{name}")
    except ImportError:
        return None
    owners = (mindone.transformers, module)
    found = (getattr(owner, name, None) for name in class_names(architecture) for owner in owners)
    return next(filter(None, found), None)


@dataclasses.dataclass
class Pair:
    """Use it under `ms_ops.patch`."""

    theirs: Any
    ours: Any
    inputs: dict[str, np.ndarray]
    #: Keyword arguments for every call of ours.
    options: dict[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def load(cls, architecture: str) -> Pair:
        model_class: Any = mindones_class(architecture)
        theirs, inputs = small_model(architecture, model_class.__name__)
        with tempfile.TemporaryDirectory() as folder:
            state = {_published_name(k): x for k, x in theirs.state_dict().items()}
            theirs.save_pretrained(folder, state_dict=state)
            ours = model_class.from_pretrained(folder)
        return cls(theirs, ms_ops.convert(ours).set_train(False), inputs)

    def output_error(self) -> float:
        return _relative_error([self._our_output().asnumpy()], [self._their_output()])

    def gradient_error(self) -> float:
        """Over all the parameters that the two name alike."""
        expected = self._their_output()
        cotangent = np.random.default_rng(0).standard_normal(expected.shape, np.float32)
        expected.backward(torch.tensor(cotangent))
        theirs = dict(self.theirs.named_parameters(remove_duplicate=False))
        # mindone keeps some parameters apart that transformers ties, such as BERT's last bias.
        sums: dict[Any, np.ndarray] = {}
        for name, gradient in self._gradients(ms.Tensor(cotangent)).items():
            parameter = theirs.get(name, theirs.get(_pytorchs_name(name)))
            if parameter is not None and parameter.grad is not None:
                sums[parameter] = sums.get(parameter, 0) + gradient.asnumpy().ravel()
        if len(sums) < sum(each.grad is not None for each in self.theirs.parameters()) / 2:
            raise LookupError("most parameters have other names than in transformers")
        return _relative_error(list(sums.values()), [each.grad for each in sums])

    def trains(self) -> bool:
        """Whether the gradients are finite in training mode, with its dropout and statistics."""
        self.ours.set_train(True)
        gradients = self._gradients(ms.Tensor(1.0))
        self.ours.set_train(False)
        return all(np.isfinite(each.asnumpy()).all() for each in gradients.values())

    @property
    def can_generate(self) -> bool:
        both_can = self.theirs.can_generate() and hasattr(self.ours, "generate")
        return both_can and self.theirs.main_input_name in self.inputs

    def generates_alike(self) -> bool:
        """Greedy, and sampling at a temperature so low that it is greedy too."""
        prompt = self.inputs[self.theirs.main_input_name][:1]
        length = {"max_new_tokens": 4}
        expected = self.theirs.generate(torch.tensor(prompt), do_sample=False, **length).tolist()
        sampling = {"do_sample": True, "temperature": 1e-5, "top_k": 5, "top_p": 0.9}
        return all(
            self.ours.generate(ms.Tensor(prompt), **how, **length, **self.options).tolist()
            == expected
            for how in ({"do_sample": False}, sampling)
        )

    def _their_output(self) -> torch.Tensor:
        outputs = self.theirs(**{name: torch.tensor(x) for name, x in self.inputs.items()})
        return next(each for each in _tensors(outputs) if each.requires_grad)

    def _our_output(self) -> ms.Tensor:
        inputs = {name: ms.Tensor(x) for name, x in self.inputs.items()}
        outputs = self.ours(**inputs, **self.options)
        return next(each for each in _tensors(outputs) if each.is_floating_point())

    def _gradients(self, cotangent: ms.Tensor) -> dict[str, ms.Tensor]:
        named = {k: x for k, x in self.ours.parameters_and_names() if x.requires_grad}

        def loss() -> ms.Tensor:
            return (self._our_output() * cotangent).sum()

        return dict(zip(named, ms.grad(loss, None, list(named.values()))()))


def _published_name(name: str) -> str:
    """Published checkpoints have the older names for the two parts of a normalised weight."""
    prefix = "parametrizations.weight.original"
    return name.replace(f"{prefix}0", "weight_g").replace(f"{prefix}1", "weight_v")


def _pytorchs_name(name: str) -> str:
    """For a parameter of one of MindSpore's older layers."""
    layer, _, last = name.rpartition(".")
    return f"{layer}.{'bias' if last == 'beta' else 'weight'}" if last in _OLDER_NAMES else name


def _tensors(outputs: Any) -> Iterator[Any]:
    if isinstance(outputs, (torch.Tensor, ms.Tensor)):
        yield outputs
    elif isinstance(outputs, (Mapping, tuple, list)):
        for each in outputs.values() if isinstance(outputs, Mapping) else outputs:
            yield from _tensors(each)


def _relative_error(ours: list[np.ndarray], theirs: list[torch.Tensor]) -> float:
    got = np.concatenate([each.ravel() for each in ours]).astype(np.float64)
    want = np.concatenate([each.detach().numpy().ravel() for each in theirs]).astype(np.float64)
    return float(np.linalg.norm(got - want) / np.linalg.norm(want))
