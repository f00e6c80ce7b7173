"""Learning from runs as they come: posterior, sampling, recommendation, stopping."""
