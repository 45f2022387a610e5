"""Clinicians' ratings: the survey, what comes back, and the panel's report."""
