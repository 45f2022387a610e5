"""Arrays in, numbers out. Nothing here knows MENTAT."""
