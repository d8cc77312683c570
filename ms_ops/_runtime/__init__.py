"""The way from an operator's function to its kernels. Start reading at launch.py."""
