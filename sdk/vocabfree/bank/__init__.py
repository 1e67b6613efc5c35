"""The built-in concepts, and their vectors for an encoder."""
