"""Many models on the same rows."""
