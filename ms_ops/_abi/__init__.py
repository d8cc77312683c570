"""The C interface of the kernel libraries, through ctypes and without MindSpore."""
