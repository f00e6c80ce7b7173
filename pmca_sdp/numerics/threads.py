"""Keeping BLAS to one thread where matrices are small.

NumPy and SciPy each bring a BLAS with its own threads. On small matrices the two pools spend their
time waiting for each other, which can cost a factor of ten.
"""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from pmca_sdp.problem.sets import ArmSet

_LARGEST_SMALL = 300


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_thread() -> AbstractContextManager[object]:
    """Limit BLAS to one thread at once, and until the end of the context if it is used as one.

    That also fixes the order of sums, so a sweep's last digits do not depend on its workers.
    """
    limit: AbstractContextManager[object] = _controller().limit(limits=1, user_api="blas")
    return limit


def one_thread_if_small(arms: ArmSet) -> AbstractContextManager[object]:
    """`one_thread`, unless the set has many dimensions."""
    return nullcontext() if arms.dim > _LARGEST_SMALL else one_thread()
