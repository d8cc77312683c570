"""Counts what the CUDA kernels do on the benchmark's rows, in the virtual GPU's PTX interpreter."""
