"""Γ*, the certificate and the solvers for τ*."""
