"""Reads handwritten digits from noisy bursts, with all five operators in one network."""
