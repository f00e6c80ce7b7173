"""A set's constraints as typed: what they imply exactly, and which points meet them."""
