"""Test workers fill the cores already, and BLAS threads would only wait on one another."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
