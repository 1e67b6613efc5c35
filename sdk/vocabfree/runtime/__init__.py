"""Threads, event loops and the on-disk cache."""
