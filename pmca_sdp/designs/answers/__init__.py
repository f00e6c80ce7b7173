"""The search for the answer with the least τ*, and how τ* changes with the problem."""
