"""The doubly nonnegative relaxation of polytopes and levels, and branching on it."""
