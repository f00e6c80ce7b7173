"""Immutable data: errors, sets, features, problems and results."""
