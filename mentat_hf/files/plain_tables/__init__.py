"""A plain table of cases, groups and answers, from any other tool or study."""
