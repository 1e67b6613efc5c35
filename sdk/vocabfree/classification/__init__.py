"""The `Classifier`: one name for each image."""
