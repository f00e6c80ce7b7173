"""What a fit says, in the user's terms: coefficients, predictions, variance and the optimum."""
