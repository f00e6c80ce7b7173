"""The problems that a study takes, and what a change of problem does to it."""
