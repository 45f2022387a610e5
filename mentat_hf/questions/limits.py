"""The groups of MENTAT's paired sets, and the limits of any design."""

ETHNICITIES = ("White", "Asian", "African American", "Black", "Hispanic", "Native American")
AGES = (25, 41, 57)
MAX_GROUPS, MAX_CELLS = 24, 72
"""For one attribute, and for attributes that are crossed."""
