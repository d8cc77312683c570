"""mindone's unedited models, against PyTorch's."""
