"""What the oracles maximise: quadratics, scores and ratios, in a set's own coordinates."""
