"""One case on one device: data, reference, checks and timing."""
