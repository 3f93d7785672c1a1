"""Everything that fits weights. It imports torch, so only child processes and offline commands use it."""
