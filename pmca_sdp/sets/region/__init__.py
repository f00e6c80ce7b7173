"""Any compact set of quadratic constraints."""
