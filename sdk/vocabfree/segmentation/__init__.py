"""From an image's vectors to named regions."""
