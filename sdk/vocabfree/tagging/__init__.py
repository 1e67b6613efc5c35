"""From the vectors of an image and its snippets to tags."""
