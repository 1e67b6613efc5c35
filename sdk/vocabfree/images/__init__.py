"""From what users pass as an image to upright RGB pixels."""
