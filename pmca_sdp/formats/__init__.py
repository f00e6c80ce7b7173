"""What users write: problem files, formulas and tables."""
