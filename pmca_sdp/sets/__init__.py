"""Sets in their own coordinates: frames, exact deductions, pieces, and ways to find points."""
