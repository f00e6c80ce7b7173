"""The quick kernel for whole spheres, against the Lagrange dual and the certified kernels."""

import numpy as np
import pytest

from pmca_sdp.oracles.ball.projective import maximize_ratio, peak_of_ratio
from pmca_sdp.oracles.ball.tridiagonal import peak
from pmca_sdp.sets.ball import NO_CUT

SPECTRA = {
    "spread": lambda rng, n: rng.normal(size=n),
    "negative": lambda rng, n: -1 - rng.random(n),
    "tied": lambda rng, n: rng.integers(2, size=n) + 0.0,
    "nearly tied": lambda rng, n: 1 + 1e-9 * rng.normal(size=n),
    "rank one": lambda rng, n: np.eye(n)[-1],
    "graded": lambda rng, n: np.geomspace(1e-150, 1, n),
    "zero": lambda rng, n: np.zeros(n),
}


def dual_value(values, slope):
    """The least of μ + Σ b²/(μ − λ), which is the maximum on the sphere."""
    gaps, low, high = values.max() - values, 1e-30, 2 + np.linalg.norm(slope)
    for _ in range(200):
        shift = np.sqrt(low * high)
        low, high = (shift, high) if np.sum((slope / (shift + gaps)) ** 2) > 1 else (low, shift)
    return values.max() + high + np.sum(slope**2 / (high + gaps))


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize("n", [3, 4, 10, 60])
def test_the_peak_reaches_the_dual_bound_in_easy_and_hard_cases(n, spectrum, turned):
    rng = np.random.default_rng(n)
    for size in (0, 1e-12, 1e-6, 1e-2, 1, 1e6):
        for along_the_top in (0, 1e-10, 1e-5, 1):
            values, slope = SPECTRA[spectrum](rng, n), size * rng.normal(size=n)
            slope[values == values.max()] *= along_the_top
            turn = np.linalg.qr(rng.normal(size=(n, n)))[0] if turned else np.eye(n)
            gram = np.pad((turn * values) @ turn.T, (1, 0))
            gram[0, 1:] = gram[1:, 0] = turn @ slope
            z = np.append(1, peak(gram * 10.0 ** rng.integers(-100, 100)))
            assert z @ z == pytest.approx(2, abs=1e-14)
            assert z @ gram @ z == pytest.approx(dual_value(values, slope), rel=1e-11, abs=1e-11)


@pytest.mark.parametrize("margin", [1, 1e-3, 1e-7])
@pytest.mark.parametrize("n", [3, 10, 40])
def test_a_ratios_peak_is_the_certified_one(n, margin):
    rng, normal = np.random.default_rng(n), np.eye(n)[0]
    zeta = np.linalg.qr(rng.normal(size=(n, 1)))[0]
    rows = rng.normal(size=(n, n)) @ np.hstack([zeta, -np.eye(n)])
    ell = np.append(1 + margin, -zeta)
    point, positive = peak_of_ratio(rows, ell, normal)
    z, bound = np.append(1, point), maximize_ratio(rows, ell, normal, NO_CUT, 0.0, 1e-9)[2]
    assert positive
    assert np.sum((rows @ z) ** 2) / (ell @ z) ** 2 == pytest.approx(bound, rel=1e-5)
    assert not peak_of_ratio(rows, np.append(1 - margin, -zeta), normal)[1]
