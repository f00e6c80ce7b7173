"""The terms and the smooth alternative, averaged by their evidence.

Each has half of the prior. The alternative's half is shared among the kernels of `kernels.py` and
a ladder of amplitudes. A search adds the neighbours of the best kernel, for as long as they are
better. An unknown σ has the prior 1/σ, and is integrated out. A model's `variants`, such as the
ratios of random blocks, are averaged over too. Values here are on the link's scale, in the user's
sign, and settings are encoded.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from pmca_sdp.models.model import Working
from pmca_sdp.models.smooth.kernels import Kernel, Warp, kernels_of
from pmca_sdp.models.smooth.predictive import Member, Predictive
from pmca_sdp.models.smooth.process import Conditioned, Sites, Spanned
from pmca_sdp.numerics.decomposition import column_basis, squared_lengths, without
from pmca_sdp.numerics.rounding import triangle
from pmca_sdp.numerics.selection import spread_out
from pmca_sdp.problem.arrays import Array, Indices
from pmca_sdp.problem.options import Options

# The root mean square of what the terms miss, over a typical run's noise. The last few serve
# responses with next to no noise, and have little of the prior.
_AMPLITUDES = 2.0 ** np.arange(-2, 10)
_SHARES = np.array([1.0] * 8 + [0.1] * 4) / 8.4
# A count's η misses its terms by no more than this.
_WILDEST = 8.0
_MOST_SITES = 400
# The search goes on from a kernel that has this much of the weight, for so many steps.
_PROMISING, _STEPS = 0.05, 4
# So many members stand for all the others, in what is computed at many settings.
_MEMBERS = 16
# After the terms and the first few kernels, only the variants that are likely under one are tried.
_SCOUTS, _UNLIKELY = 3, 4.0
_CHUNK = 2000


class Average:
    """One response's posterior. With `trusted`, it has the terms alone.

    For `counts`, σ² is a dispersion that is at least 1, unless `noise_sd` fixes it.
    """

    def __init__(
        self,
        runs: Working,
        nuisance: Array,
        noise_sd: float | None,
        options: Options,
        trusted: bool = False,
        counts: bool = False,
    ) -> None:
        #: The runs as it sees them. Counts may be linearised elsewhere than for the terms.
        self.runs = runs
        model, layout, _ = runs
        self._kernels, self._given, self._counts = kernels_of(model.surface), noise_sd, counts
        self._settings, self._labels, moved = _sites(runs, nuisance)
        self._unit = unit = float(np.median(model.scales(layout)))
        kept = (unit * _AMPLITUDES <= _WILDEST) | (_AMPLITUDES <= 1) | (not counts)
        self._squares, self._shares = (
            (unit * _AMPLITUDES[kept]) ** 2,
            _SHARES[kept] / _SHARES[kept].sum(),
        )
        self._variants = [
            (log_prior + log_size, sites)
            for log_prior, variant in model.variants(layout)
            for log_size, sites in [self._reduced(Working(variant, layout, moved), nuisance)]
        ]
        self._spanned: dict[tuple[int, tuple[Warp, ...]], Spanned | None] = {}
        self._weighed: dict[Kernel, list[tuple[Conditioned, Array, Array, Array]]] = {}
        self._likely: set[int] = set()
        self._weigh(Kernel(), 1.0)
        #: Whether time ran out before every kernel was weighed.
        self.cut_short = False
        if not trusted:
            self._search(options)
        #: The mean level of the blocks, where the terms have no constant to stand for it.
        self._level = 0.0
        if nuisance.size and model.surface.level is None:
            left, blocks = moved - self.predict(self._settings)[self._labels], layout.blocks
            self._level = float(np.mean([left[blocks == k].mean() for k in np.unique(blocks)]))

    # The evidence

    def _reduced(self, runs: Working, nuisance: Array) -> tuple[float, Sites]:
        """The sites, and less half the nuisance's log determinant."""
        model, layout, responses = runs
        count, others = len(self._settings), model.weighted(layout, nuisance)
        basis = column_basis(others)
        values = np.linalg.svdvals(basis.T @ others)
        columns = np.column_stack([self._labels[:, None] == np.arange(count), responses])
        columns = without(basis, model.weighted(layout, columns))
        factor = triangle(columns)
        spare = len(layout) - basis.shape[1] - model.surface.space.rank
        rows, rest = factor[:count], factor[count:, -1]
        sites = Sites(
            self._settings, rows[:, :-1], rows[:, -1], float(rest @ rest), spare, model.ratio
        )
        return -float(np.log(values).sum()), sites

    def _weigh(self, kernel: Kernel, prior: float) -> None:
        """Keep a kernel's log evidence and σ for each variant and amplitude."""
        squares, shares = np.zeros(1), np.ones(1)
        if kernel.lengths:
            squares, shares = self._squares, self._shares
        found = self._weighed[kernel] = []
        evidence: dict[int, float] = {}
        for k, (log_prior, sites) in enumerate(self._variants):
            if len(self._weighed) > _SCOUTS and k not in self._likely:
                continue
            if (key := (k, kernel.warps)) not in self._spanned:
                self._spanned[key] = Spanned.of(self._kernels, sites, kernel.warps)
            if (terms := self._spanned[key]) is None:
                continue
            process = Conditioned(self._kernels, kernel, sites, terms)
            left, halves = process.likelihood(squares)
            spare = max(sites.spare, 1)
            variances = np.maximum(left / spare, 1.0 if self._counts else 1e-300)
            if self._given is not None:
                variances = np.full(len(left), self._given**2)
            logs = -halves - (sites.spare * np.log(variances) + left / variances) / 2
            found.append((process, squares, log_prior + np.log(prior * shares) + logs, variances))
            evidence[k] = float(found[-1][2].max())
        if len(self._weighed) <= _SCOUTS:
            self._likely |= {
                k for k, log in evidence.items() if log > max(evidence.values()) - _UNLIKELY
            }

    def _evidence(self, kernel: Kernel) -> float:
        logs = [logs for _, _, logs, _ in self._weighed[kernel]]
        return float(np.logaddexp.reduce(np.concatenate(logs))) if logs else -math.inf

    def _search(self, options: Options) -> None:
        kernels, expanded = self._kernels, set[Kernel]()
        size = max(len(self._settings) // 2, kernels.surface.space.rank)
        fresh, priors = kernels.prior, dict[Kernel, float]()
        for step in range(_STEPS + 1):
            for kernel, prior in fresh.items():
                if options.out_of_time_for(size):
                    self.cut_short = True
                    return
                if kernels.adds(kernel):
                    self._weigh(kernel, prior)
                    priors[kernel] = prior
            if not step:
                # Kernels that add nothing leave their share of the prior to the others.
                total = sum(priors.values())
                priors = {kernel: prior / total for kernel, prior in priors.items()}
                for _, _, logs, _ in (part for kernel in priors for part in self._weighed[kernel]):
                    logs -= math.log(total)
            evidence = {kernel: self._evidence(kernel) for kernel in self._weighed}
            best = max(evidence, key=evidence.__getitem__)
            share = evidence[best] - logsumexp(list(evidence.values()))
            if not best.lengths or best in expanded or share < math.log(_PROMISING):
                return
            expanded.add(best)
            near = [k for k in dict.fromkeys(kernels.neighbours(best)) if k not in evidence]
            fresh = dict.fromkeys(near, priors[best] / max(len(near), 1))

    @cached_property
    def _all(self) -> list[Member]:
        each = [part for parts in self._weighed.values() for part in parts]
        return [
            Member(process, square, weight, math.sqrt(variance))
            for process, squares, logs, variances in each
            for square, weight, variance in zip(
                squares.tolist(),
                np.exp(logs - self.log_evidence).tolist(),
                variances.tolist(),
                strict=True,
            )
            if weight > 1e-9
        ]

    @cached_property
    def terms_weight(self) -> float:
        """The posterior chance that the terms are right."""
        weights = [member.weight for member in self._all if not member.square]
        return 1.0 if len(weights) == len(self._all) else min(sum(weights), 1.0)

    @cached_property
    def members(self) -> list[Member]:
        """A few that stand for all, by stratified sampling of the terms' and of the others."""
        terms = [member for member in self._all if not member.square]
        others = [member for member in self._all if member.square]
        others.sort(key=lambda member: member.square)
        return [*_stratified(terms), *_stratified(others)]

    @property
    def dof(self) -> float:
        """The degrees of freedom of each member's σ. A dispersion of about 1 counts as known."""
        known = self._given is not None or (self._counts and self.noise_sd < 1.1)
        return math.inf if known else self._variants[0][1].spare

    @cached_property
    def noise_sd(self) -> float:
        """σ, averaged."""
        return math.sqrt(sum(member.weight * member.noise_sd**2 for member in self._all))

    @property
    def block_sd(self) -> float:
        """The standard deviation of a random block's effect, averaged."""
        return sum(m.weight * m.noise_sd * math.sqrt(m.process.sites.ratio) for m in self._all)

    @cached_property
    def log_evidence(self) -> float:
        """The logarithm of the runs' restricted likelihood, averaged over all that is weighed."""
        return float(logsumexp([self._evidence(kernel) for kernel in self._weighed]))

    @property
    def typical_noise(self) -> float:
        """That of a typical run."""
        return self.noise_sd * self._unit

    @cached_property
    def likeliest(self) -> Member:
        """The member with the most weight, other than the terms if there is any."""
        return max(self._all, key=lambda member: (member.square > 0, member.weight))

    def flexible(self) -> Array:
        """Columns at the runs for the shapes that the likeliest member sees above the noise."""
        process, square, *_ = self.likeliest
        return process.flexible(square, 0.5)[self._labels]

    # The response

    def at(self, settings: Array) -> Predictive:
        """The posterior at some settings."""
        processes = dict.fromkeys(member.process for member in self.members)
        return Predictive(
            self.members, self.dof, self._level, {each: each.at(settings) for each in processes}
        )

    def predict(self, settings: Array) -> Array:
        """The mean at each setting."""
        return np.concatenate([part.mean for part in self._parts(settings)])

    def errors(self, settings: Array) -> Array:
        """Its standard deviation, with each member's σ taken as known."""
        return np.concatenate([part.errors() for part in self._parts(settings)])

    def _parts(self, settings: Array) -> Iterator[Predictive]:
        return map(self.at, np.array_split(settings, 1 + len(settings) // _CHUNK))


def _stratified(members: Sequence[Member]) -> Iterable[Member]:
    weights = np.cumsum([member.weight for member in members])
    if not len(members):
        return []
    picks = np.searchsorted(weights, (np.arange(_MEMBERS) + 0.5) / _MEMBERS * weights[-1])
    return [
        members[k]._replace(weight=weights[-1] * count / _MEMBERS)
        for k, count in zip(*np.unique(picks, return_counts=True), strict=True)
    ]


def _sites(runs: Working, nuisance: Array) -> tuple[Array, Indices, Array]:
    """The distinct settings, each run's index among them, and its response there.

    If they are too many, near ones share their mean, and each response moves there along the fit.
    """
    model, layout, responses = runs
    surface, kernels = model.surface, kernels_of(model.surface)
    settings, labels = np.unique(layout.settings, axis=0, return_inverse=True)
    settings, labels = surface.placement.settled(settings), labels.ravel()
    if len(settings) <= (most := max(_MOST_SITES, 3 * surface.space.rank)):
        return settings, labels, responses
    coded = kernels.coded(settings)
    chosen = spread_out(coded, coded[:0], most)[0]
    groups = np.argmin(squared_lengths(coded[chosen]) - 2 * coded @ coded[chosen].T, axis=1)[labels]
    sites = np.zeros((most, settings.shape[1]))
    np.add.at(sites, groups, settings[labels] / np.bincount(groups)[groups, None])
    if (
        surface.problem.arms.points is not None
        or surface.problem.arms.factors.dials
        or surface.space.rank < len(surface.problem.arms.terms)
    ):
        # A mean of such settings may be one of which the terms say nothing.
        sites = settings[chosen]
    moves = surface.space.of_settings(sites)[groups] - surface.space.of_settings(settings)[labels]
    fitted = np.linalg.lstsq(
        model.matrix(layout, nuisance), model.weighted(layout, responses[:, None])
    )[0]
    return sites, groups, responses + moves @ fitted[: surface.space.rank, 0]
