"""Training of the policy. Only child processes and offline commands import torch from here."""
