"""The next runs of a study, and what it may spend on them."""
