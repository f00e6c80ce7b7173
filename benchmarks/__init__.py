"""Speed and runs to stop, beside the alternatives."""

import os

# A job is timed as it runs once the cache is warm, so its warm-up must compile all that it calls.
os.environ["PMCA_KERNELS"] = "compiled"
