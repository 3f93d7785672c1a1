"""Threads, clocks and signals around the summarizer."""
