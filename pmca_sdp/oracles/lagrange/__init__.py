"""The Lagrange relaxation of several quadratic constraints, and branching on it."""
