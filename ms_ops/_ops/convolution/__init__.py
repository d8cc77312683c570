"""Convolution: the functions, and the twins of MindSpore's layers and functions."""
