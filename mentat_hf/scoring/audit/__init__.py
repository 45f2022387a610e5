"""From the paired rows of a score table to a verdict."""
