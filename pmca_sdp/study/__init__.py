"""A stored experiment: its runs in one file, the fit to them, what to run next and when to stop."""
