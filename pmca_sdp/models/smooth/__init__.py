"""The smooth alternative to a model's terms, and the average of the two."""
