"""What the solving calls return, and the files that store it."""
