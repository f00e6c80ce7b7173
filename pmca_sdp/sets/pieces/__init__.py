"""Sets that are made of others: unions, factors with levels, and hulls of many points."""
