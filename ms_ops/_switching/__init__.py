"""Turns a model that was written for MindSpore's operators into one on ours, and back."""
