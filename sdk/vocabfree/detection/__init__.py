"""Separate objects, each with a name, a box and a mask."""
