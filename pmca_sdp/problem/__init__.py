"""Immutable data: factors, terms, sets, problems, options and errors."""
