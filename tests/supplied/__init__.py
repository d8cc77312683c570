"""The calls that `patch` supplies, against PyTorch."""
