"""The least of a sum of ratios over a set: the nearest alternative, where there are limits."""
