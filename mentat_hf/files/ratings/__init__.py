"""What raters send back: the survey's files, and tables."""
