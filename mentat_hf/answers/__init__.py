"""A model's answers: read from any file, parsed, and laid out as the score table."""
