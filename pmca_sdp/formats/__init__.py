"""What users store: problem files, formulas, tables and saved results."""
