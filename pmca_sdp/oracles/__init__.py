"""Prepared sets, and certified maximisation over them."""
