"""Captions and the label memory, over a store."""
