"""Which factors matter, from runs that may be far fewer than the terms.

Each subset of the factors is a model with all their main effects, squares and interactions, whose
coefficients have Gaussian priors. Its evidence has a closed form, and a factor's chance of being
active is the weight of the subsets that hold it (Box and Meyer, 1993). On a definitive screening
design, main effects then come from the odd part of each mirrored pair, and the rest from the even.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import logsumexp, stdtrit

from pmca_sdp.models.fit import Fit
from pmca_sdp.models.smooth.kernels import kernels_of
from pmca_sdp.numerics.decomposition import column_basis, without
from pmca_sdp.numerics.rounding import triangle
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.plain import plain
from pmca_sdp.results.showing import Row

# The prior: a factor's chance of being active, and the sizes of its main effect over a run's noise.
_ACTIVE, _SIZES = 0.25, (1.0, 2.0, 4.0, 8.0, 32.0)
# Main effects, squares and interactions have one of these rows of shares of that size.
_SHAPES = np.array([[1.0, 1.0, 0.5], [1.0, 0.3, 0.1], [0.1, 1.0, 0.1]])
_MAIN, _SQUARE, _INTERACTION = range(3)
_SWEEPS, _MOST_COLUMNS = 30, 30


@dataclass(frozen=True, eq=False)
class Screening:
    """A fit's runs, on coded factors. A text factor has a column for each level but its first."""

    fit: Fit

    def rows(self) -> list[Row]:
        """Each factor's figures, the likeliest to be active first."""
        factors, rows = self.fit.surface.problem.arms.factors, []
        for k, chance in zip(self._factors, self.chances, strict=True):
            effect, error, dof, curvature = self._estimates(k)
            half = stdtrit(dof, 0.975) * error
            figures = {
                "effect": effect,
                "se": error,
                "lower": effect - half,
                "upper": effect + half,
            }
            rest = {"curvature": curvature, "chance_active": chance, "active": bool(chance > 0.5)}
            rows.append(dict(plain({"factor": factors[k].name} | figures | rest)))
        return sorted(
            rows, key=lambda row: (-round(row["chance_active"], 3), -abs(row["effect"] or 0))
        )

    @cached_property
    def chances(self) -> Array:
        """Each varying factor's chance of being active, over the subsets that a search visits."""
        count, rng = len(self._factors), np.random.default_rng(0)
        logs: dict[frozenset[int], float] = {}

        def weight(subset: frozenset[int]) -> float:
            if subset not in logs:
                logs[subset] = self._log_weight(subset)
            return logs[subset]

        for pair in combinations(self._factors, min(2, count)):
            weight(frozenset(pair))
        for subset in (max(logs, key=logs.__getitem__), frozenset[int](), frozenset(self._factors)):
            # Gibbs sampling, of which only the visits are kept.
            for k in np.tile(self._factors, _SWEEPS).tolist():
                gain = weight(subset ^ {k}) - weight(subset)
                subset = subset ^ {k} if gain > rng.logistic() else subset
        shares = np.exp(np.array(list(logs.values())) - logsumexp(list(logs.values())))
        return np.asarray(
            np.minimum(shares @ [[k in each for k in self._factors] for each in logs], 1.0)
        )

    @cached_property
    def _factors(self) -> list[int]:
        """Those that the runs vary."""
        fit, factors = self.fit, self.fit.surface.problem.arms.factors
        if not factors.separable or fit.surface.space.arms.geometry.dim < len(
            kernels_of(fit.surface).varying
        ):
            raise InputError(
                "effects: these factors cannot change alone; the report has a mixture's effects"
            )
        spans = np.ptp(self._coded, axis=0) if len(self._coded) else np.zeros(len(factors.columns))
        found = [k for k, place in enumerate(factors.places) if spans[place].max() > 1e-6]
        if (count := sum(len(factors[k].columns) for k in found)) > _MOST_COLUMNS:
            raise InputError(
                f"effects: takes at most {_MOST_COLUMNS} factors and levels, not {count}"
            )
        if (least := count + 2 + fit.nuisance.shape[1]) > len(fit.told) or not found:
            raise InputError(
                f"effects: takes at least {max(least, len(factors) + 2)} results that vary the "
                f"factors, and the study has {len(fit.told)}; `ask` gives more"
            )
        return found

    @cached_property
    def _coded(self) -> Array:
        return kernels_of(self.fit.surface).coded(self.fit.layout.settings)

    @cached_property
    def _terms(self) -> tuple[Array, list[frozenset[int]], Indices]:
        """Every column of degree one or two, with its factors and its kind."""
        factors, x = self.fit.surface.problem.arms.factors, self._coded
        owners = {i: k for k in self._factors for i in range(len(x.T))[factors.places[k]]}
        terms = [(x[:, i], {k}, _MAIN) for i, k in owners.items()]
        terms += [
            (x[:, i] ** 2, {k}, _SQUARE)
            for i, k in owners.items()
            if len(np.unique(x[:, i].round(2))) > 2
        ]
        terms += [
            (x[:, i] * x[:, j], {owners[i], owners[j]}, _INTERACTION)
            for i, j in combinations(owners, 2)
            if owners[i] != owners[j]
        ]
        columns, held, kinds = zip(*terms, strict=True)
        return np.transpose(columns), list(map(frozenset, held)), np.array(kinds)

    @cached_property
    def _reduced(self) -> tuple[Array, Array, int]:
        """The columns and the responses beyond the level and the blocks, and their dimension."""
        fit = self.fit
        basis = column_basis(fit.weighted(np.column_stack([np.ones(len(fit.told)), fit.nuisance])))
        both = without(basis, np.column_stack([fit.weighted(self._terms[0]), fit.observed]))
        both = triangle(both) if len(both) > both.shape[1] else both
        return both[:, :-1], both[:, -1], len(fit.told) - basis.shape[1]

    def _own(self, subset: frozenset[int]) -> list[int]:
        return [j for j, held in enumerate(self._terms[1]) if held <= subset]

    def _log_weight(self, subset: frozenset[int]) -> float:
        (columns, responses, dof), own = self._reduced, self._own(subset)
        sizes = _SHAPES[:, None, self._terms[2][own]] * np.median(self.fit.noise)
        vectors, values, _ = np.linalg.svd(columns[:, own] * sizes, full_matrices=False)
        along, spreads = responses @ vectors, 1 + np.multiply.outer(_SIZES, values) ** 2
        left = np.sum((responses - vectors[0] @ along[0]) ** 2) + np.sum(along**2 / spreads, axis=2)
        variances = np.maximum(left / dof, self._least_variance)
        logs = -(np.log(spreads).sum(axis=2) + dof * np.log(variances) + left / variances) / 2
        return float(np.logaddexp.reduce(logs.ravel())) + len(subset) * math.log(
            _ACTIVE / (1 - _ACTIVE)
        )

    @property
    def _least_variance(self) -> float:
        return (self.fit.given_noise or 1e-100) ** 2

    def _estimates(self, k: int) -> tuple[float, float, float, float]:
        """A factor's effect with its standard error and degrees of freedom, and its curvature.

        They come from least squares on every main effect, and on the active factors' other terms.
        """
        (columns, responses, dof), (_, held, _) = self._reduced, self._terms
        active = frozenset(
            j for j, chance in zip(self._factors, self.chances, strict=True) if chance > 0.5
        )
        factors = self.fit.surface.problem.arms.factors
        mains = sum(len(factors[j].columns) for j in self._factors)
        chosen = list(range(mains))
        others = [j for j in self._own(active) if j >= mains]
        while others and dof - len(chosen) > max(2, dof // 5):
            # Terms of degree two may be too many, so they join in the order of their use.
            basis = column_basis(columns[:, chosen])
            new, left = without(basis, columns[:, others]), without(basis, responses)
            sizes = np.linalg.norm(new, axis=0)
            gains = np.where(
                sizes > 1e-6 * np.linalg.norm(columns[:, others], axis=0),
                np.abs(left @ new) / (sizes + 1e-300),
                -1,
            )
            if gains.max() < 0:
                break
            chosen.append(others.pop(int(gains.argmax())))
        inverse = np.linalg.pinv(columns[:, chosen], rcond=1e-9)
        values, spare = (
            inverse @ responses,
            dof - round(float(np.trace(inverse @ columns[:, chosen]))),
        )
        variance = max(
            float(np.sum((responses - columns[:, chosen] @ values) ** 2)) / spare,
            self._least_variance,
        )
        own = [place for place, j in enumerate(chosen) if held[j] == {k}]
        main = max((place for place in own if place < mains), key=lambda place: abs(values[place]))
        square = next((float(values[place]) for place in own if place >= mains), math.nan)
        if (inverse @ columns[:, chosen])[main, main] < 1 - 1e-6:
            return math.nan, math.nan, spare, square
        return (
            2 * float(values[main]),
            2 * math.sqrt(variance) * float(np.linalg.norm(inverse[main])),
            spare,
            square,
        )
