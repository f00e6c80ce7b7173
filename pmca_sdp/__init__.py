"""Where to sample, and when to stop, to find a near-best setting in a continuous space."""
