"""Polynomials: exact, in floats, and as lists of terms."""
