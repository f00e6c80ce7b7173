"""Scripts that hold the paper's theory against measurement. See docs/validation.md."""
