"""Compares mindone's transformers, switched to ms_ops, with PyTorch's, on small random models."""
