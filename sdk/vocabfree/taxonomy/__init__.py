"""The one vocabulary: concepts, their kinds, and their vectors for an encoder."""
