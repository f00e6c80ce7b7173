"""What an experiment is to find out: an answer, and the values of θ under which it is wrong."""
