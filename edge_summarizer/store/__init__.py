"""Keyframes on disk: the index, the budget and retention."""
