"""Layers that own their parameters."""
