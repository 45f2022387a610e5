"""The release, its rows and label sets, and the sample that imitates it."""
