"""Whole runs in random blocks, within each of which the hard-to-change factors stay as they are.

The information is Σ Xᵀ(I + ρ·ttᵀ)⁻¹X over the blocks. The search is coordinate exchange (Jones and
Goos, 2007), and proves nothing. It moves one run's easy factors at a time, and one block's hard
factors for all of its runs at once. Settings here are encoded.
"""

import math

import numpy as np

from pmca_sdp.designs.criteria.information import Information
from pmca_sdp.designs.runs.digits import clean_settings
from pmca_sdp.designs.runs.judges import Judge
from pmca_sdp.numerics.decomposition import squared_lengths
from pmca_sdp.numerics.selection import distinct, spread_out
from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.problem.factors import Factors
from pmca_sdp.problem.problem import Problem
from pmca_sdp.problem.tolerances import SPARE_RUNS

_HARD, _EASY = 16, 250
_PASSES, _MOST_STARTS = 8, 40
# The most runs times passes times starts; and the most blocks that are searched, which then repeat.
_WORK, _MOST_BLOCKS = 3000, 40


def whole_plot_terms(problem: Problem) -> int:
    """How many terms are the same throughout a block. Each takes a block to estimate."""
    hard = problem.arms.factors.hard
    return max(1, sum(all(hard[list(term)]) for term in problem.arms.terms.monomials))


def block_size(problem: Problem, count: int | None = None) -> int | None:
    """The runs in each random block, or None if all share one.

    By default, `count` runs or those of a first batch have two blocks more than they must.
    """
    if problem.block_size is not None or not problem.arms.factors.hard.any():
        return problem.block_size
    runs = count or len(problem.arms.terms) + SPARE_RUNS
    return max(2 if count else 3, runs // (whole_plot_terms(problem) + 2))


def in_blocks(judge: Judge, support: Array, factors: Factors, size: int, ratio: float) -> Array:
    """The judge's count of settings, of which each `size` in turn are a block.

    `support` has points u that a good design would use if there were no blocks.
    """
    search = _Plots(judge, support, factors, ratio)
    whole, rest = divmod(judge.count, size)
    sizes = [size] * min(whole, _MOST_BLOCKS) + [rest] * bool(rest)
    starts = int(np.clip(_WORK // (3 * sum(sizes)), 2, _MOST_STARTS if judge.restarts > 10 else 5))
    found = [search.improved(sizes)]
    while len(found) < starts and not judge.options.expired:
        found.append(search.improved(sizes))
    plots = min(found, key=lambda each: each[0])[1]
    order = [*(k % _MOST_BLOCKS for k in range(whole)), *[-1] * bool(rest)]
    return np.vstack([search.menus[plots[k][0]].settings[plots[k][1]] for k in order])


class _Menu:
    """The runs that one setting of the hard factors allows, with their rows and their t."""

    def __init__(self, information: Information, settings: Array, easy: Indices) -> None:
        geometry, effort = information.arms.geometry, information.effort
        points, distances = geometry.locate(settings)
        inside = distances <= geometry.tolerance
        self.settings, self.easy, points = settings[inside], easy[inside], points[inside]
        self.rows = information.added(points)
        self.roots = effort.weighted(np.ones((len(points), 1)), points)[:, 0]

    def like(self, easy: Indices) -> Indices:
        """Its runs with these easy settings, or the next that it has."""
        return np.searchsorted(self.easy, easy).clip(0, len(self.easy) - 1)


#: A block: the index of its menu, and of each run there.
_Plot = tuple[int, Indices]


class _Plots:
    def __init__(self, judge: Judge, support: Array, factors: Factors, ratio: float) -> None:
        self._judge, self._ratio, geometry = judge, ratio, judge.criterion.arms.geometry
        grid = geometry.grid(2, _EASY, judge.rng)
        pool = clean_settings(
            geometry, factors, distinct(np.vstack([support, judge.spanning, grid]), 1e-6), 2
        )
        hard, widths = factors.hard, np.ptp(pool, axis=0)
        widths[widths == 0] = np.inf
        pool = np.vstack([pool, _on_three_levels(pool)])

        def varied(own: Mask, count: int) -> Array:
            """The support's values and the three levels, and then others far from those."""
            places = pool * own / widths
            rows = np.sort(np.unique(places.round(3), axis=0, return_index=True)[1])
            first = rows[(rows < len(support)) | (rows >= len(pool) // 2)][: 2 * count]
            more = spread_out(
                places[rows], places[first], max(0, min(count, len(rows)) - len(first))
            )[0]
            return np.asarray(pool[np.append(first, rows[more])])

        easy = varied(~hard, _EASY)
        menus = (
            _Menu(
                judge.each, np.where(hard, held, np.vstack([easy, held])), np.arange(len(easy) + 1)
            )
            for held in varied(hard, _HARD)
        )
        self.menus = [menu for menu in menus if len(menu.settings)]
        self._base = judge.each.in_hand.T @ judge.each.in_hand

    def improved(self, sizes: list[int]) -> tuple[float, list[_Plot]]:
        """A local optimum from a random start, with its value."""
        rng, plots = self._judge.rng, list[_Plot]()
        for size in sizes:
            menu = int(rng.integers(len(self.menus)))
            plots.append((menu, rng.integers(len(self.menus[menu].easy), size=size)))
        parts, last = [self._information(plot) for plot in plots], math.inf
        for _ in range(_PASSES):
            for k in range(len(plots)):
                rest = self._base + sum(parts[:k] + parts[k + 1 :])
                plots[k] = self._moved_runs(self._moved_block(plots[k], rest), rest)
                parts[k] = self._information(plots[k])
            value = float(self._values((self._base + sum(parts))[None])[0])
            if value > last - self._judge.fine or self._judge.options.expired:
                break
            last = value
        return value, plots

    def _information(self, plot: _Plot) -> Array:
        rows, roots = self.menus[plot[0]].rows[plot[1]], self.menus[plot[0]].roots[plot[1]]
        total = roots @ rows
        return np.asarray(
            rows.T @ rows - np.outer(total, total) * self._ratio / (1 + self._ratio * roots @ roots)
        )

    def _values(self, informations: Array) -> Array:
        """The logarithm of the criterion for each, up to a constant."""
        directions = self._judge.directions
        if not len(directions):
            return np.asarray(-np.linalg.slogdet(informations)[1] / informations.shape[1])
        scores = np.abs(
            np.einsum("ji,nij->nj", directions, np.linalg.solve(informations, directions.T))
        )
        return np.asarray(
            np.log(np.linalg.norm(scores / scores.max(), self._judge.power, axis=1) + 1e-300)
            + np.log(scores.max())
        )

    def _moved_block(self, plot: _Plot, rest: Array) -> _Plot:
        easy = self.menus[plot[0]].easy[plot[1]]
        trials = [plot, *((k, menu.like(easy)) for k, menu in enumerate(self.menus))]
        return trials[
            int(self._values(rest + np.array(list(map(self._information, trials)))).argmin())
        ]

    def _moved_runs(self, plot: _Plot, rest: Array) -> _Plot:
        """Given its block's other runs, a run adds the row of its own innovation."""
        menu, runs, judge = self.menus[plot[0]], plot[1].copy(), self._judge
        for k in range(len(runs)):
            others = np.delete(runs, k)
            roots = menu.roots[others]
            left = self._ratio / (1 + self._ratio * roots @ roots)
            rows = menu.rows - np.outer(menu.roots, left * roots @ menu.rows[others])
            rows /= np.sqrt(1 + left * menu.roots**2)[:, None]
            values, vectors = np.linalg.eigh(rest + self._information((plot[0], others)))
            root = vectors / np.sqrt(np.maximum(values, 1e-14 * values[-1]))
            rows, directions = rows @ root, judge.directions @ root
            measure = judge.measures(False)[-1]
            runs[k] = measure(
                rows @ directions.T, squared_lengths(rows), squared_lengths(directions)
            ).argmin()
        return plot[0], runs


def _on_three_levels(settings: Array) -> Array:
    """Each variable at the nearest of its ends and its middle."""
    low, half = settings.min(axis=0), np.maximum(np.ptp(settings, axis=0), 1e-300) / 2
    return np.asarray(low + half * np.round((settings - low) / half))
