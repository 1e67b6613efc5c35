"""Name what is in an image without a list of classes."""
