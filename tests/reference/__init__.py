"""Slow, plain float64 versions of the operators, which share nothing with the kernels.

Each has `forward(*inputs, compute, **options)` and `backward(*inputs, dout, compute, **options)`.
Discrete decisions are made in the NumPy type `compute`, and on real parts only: the functions then
accept complex input, and a complex step gives their derivatives to the last place.
"""
