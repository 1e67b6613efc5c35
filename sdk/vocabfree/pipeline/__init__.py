"""What the tasks share: views, batches, streams, dense features, and the way from vectors to names."""
