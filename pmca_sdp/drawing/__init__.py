"""What every figure shares. Importing these loads Matplotlib, so others do it on demand."""
