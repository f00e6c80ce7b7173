"""Whether the model fits: shapes that it lacks, tests, check runs, and what to try instead."""
