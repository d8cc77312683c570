"""The layers of mindone's transformers, by family. The fingerprints are those of release 0.5.0."""

from . import decoding, encoders, gpt2, llama, norms, vision  # noqa: F401 (importing them fills the table)
