"""Stores and other outside systems. The SDK finds stores through the `vocabfree.stores` entry points."""
