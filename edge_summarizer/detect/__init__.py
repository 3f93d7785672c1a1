"""Says what is where in a sample, and decides when to ask. Start at `named.py`."""
