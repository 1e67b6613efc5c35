"""Images and text to vectors in one space."""
