"""The rating panel's private report."""
