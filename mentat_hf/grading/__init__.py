"""Judges that say what an open answer means, and the figures that follow from their verdicts."""
