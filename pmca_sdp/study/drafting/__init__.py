"""A study's problem, drafted from a table of runs that were already made."""
