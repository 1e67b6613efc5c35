"""The task objects, and the pipeline from an image to a result that they share."""
