"""Open answers, graded by what they mean."""
