"""Whole models that others wrote, on MindSpore's built-ins and after switching to ms_ops."""
