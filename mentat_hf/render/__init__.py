"""A report as data, and drawing it for the terminal and the page."""
