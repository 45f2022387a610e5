"""Models side by side: `compare`, `rank` and a paper's tables."""
