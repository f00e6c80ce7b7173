"""The environment of every test."""

import os

# Test workers fill the cores already, and BLAS threads would only wait on one another.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Every kernel would come to be compiled anyway. test_interpreting.py has the other form.
os.environ.setdefault("PMCA_KERNELS", "compiled")
