"""Conic programs: solve them through CVXPY, and rebuild bounds from their multipliers."""
