"""Settings with few decimals that stay in their set."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from pmca_sdp.numerics.rounding import power_of_two
from pmca_sdp.numerics.selection import pivots
from pmca_sdp.problem.arrays import Array, Indices, Mask
from pmca_sdp.problem.factors import Factors
from pmca_sdp.sets.geometry import Geometry

_MOST_DIGITS = 15
# Rounding to this many decimals leaves a number as it is.
_ALL = 99
# Up to this many variables, every way to round a setting up or down is tried.
_FEW_VARIABLES = 8
# Where no such way stays in the set, a search goes further, by at most `_REACH` of the first
# digit's steps. It allows up to `_SEARCHED_DIGITS` more digits.
_REACH, _SEARCHED_DIGITS = 5.0, 3
_ROUNDS, _DRAWS = 12, 150


def clean_settings(geometry: Geometry, factors: Factors, points: Array, digits: int = 3) -> Array:
    """A setting in the set near each point u, with few decimals.

    Each variable is rounded to `digits` digits of its half-range, or to as many more as keep the
    setting in the set. On a curved surface that is nearly all of them. Listed points and levels
    stay as given, and a log scale is rounded in the user's units.
    """
    settings = geometry.to_user(points)
    if geometry.listed is not None:
        return settings
    frame, form = geometry.frame, _Form.of(factors)
    fixed = frame.widths <= 4 * frame.plane_error
    sizes = np.where(fixed, 1e-9 * np.abs(frame.origin) + 1e3 * frame.plane_error, frame.widths)
    leading = np.floor(np.log10(np.where(sizes > 0, sizes, 1.0)) + 1e-9).astype(int)
    # A solver's near-zeros go first, since on a curved surface the rounding would keep them.
    zeroed = np.where(
        ~form.held & (np.abs(settings) < 10.0 ** (leading - digits) / 2), 0.0, settings
    )
    located, distances = geometry.locate(zeroed)
    near = distances < 10.0 ** (1 - digits)
    settings[near] = geometry.to_user(located[near])
    inward, pending = settings.mean(axis=0), np.arange(len(settings))
    for kept in range(digits, _MOST_DIGITS + 1):
        options = form.roundings(settings[pending], inward, kept - leading)
        distances = geometry.locate(options.reshape(-1, len(sizes)))[1].reshape(len(pending), -1)
        moves = np.linalg.norm((options - settings[pending, None]) / 10.0**leading, axis=2)
        moves[distances > geometry.tolerance / 2] = np.inf
        done = np.isfinite(moves.min(axis=1))
        settings[pending[done]] = options[done, moves[done].argmin(axis=1)]
        pending, luck = pending[~done], 3 * (kept - digits <= _SEARCHED_DIGITS)
        for index in pending:
            # On a curved surface every search fails, so failures soon end them.
            if luck > 0:
                still = form.held | form.logs
                reach = np.where(fixed | still, 0.0, _REACH * 10.0 ** (leading - digits))
                start, decimals = settings[index], kept - leading
                start = np.where(still, form.roundings(start[None], inward, decimals)[0, 0], start)
                found = _searched(geometry, start, inward, np.where(still, _ALL, decimals), reach)
                luck += -1 if found is None else 3
                if found is not None:
                    settings[index], pending = found, pending[pending != index]
        if not len(pending):
            break
    return settings + 0.0


def _searched(
    geometry: Geometry, setting: Array, inward: Array, decimals: Indices, reach: Array
) -> Array | None:
    """A setting of the set within `reach` of this one, with these decimals, if draws find one.

    The draws are rounded, and then each equality is solved for one variable. That variable may
    take as many decimals as any other in an equality, as a filler does beside a trace ingredient.
    """
    rng, frame, free = np.random.default_rng(0), geometry.frame, reach > 0
    units, size = np.where(free, reach, 1.0), (_DRAWS, len(setting))
    # Of the frame's directions, those are left in which no variable moves that must stay.
    axes = (
        frame.axes
        if (decimals < _ALL).all()
        else frame.axes @ _keeping(frame.axes[decimals >= _ALL])
    )
    normals = np.zeros((len(setting), max(int(free.sum()) - axes.shape[1], 0)))
    if normals.size:
        basis = np.linalg.qr(axes[free] / units[free, None], mode="complete")[0]
        normals[free] = basis[:, axes.shape[1] :]
    tied = np.linalg.norm(normals, axis=1) > 1e-9
    finest = np.where(tied, decimals[tied].max(initial=decimals.min()), decimals)
    # A variable that is round already is most often at a bound, or absent, and should stay so.
    loose = np.abs(_rounded(setting, decimals) - setting) > 1e-6 * 10.0**-decimals
    eager = np.where(loose, 1.0, 0.1)
    pull = (inward - setting) / max(np.abs((inward - setting) / units).max(), 1.0)
    best, least = None, math.inf
    for _ in range(_ROUNDS):
        moves = reach * rng.uniform(-1, 1, size) * (rng.random(size) < eager)
        moves = np.where(rng.random((_DRAWS, 1)) < 0.25, pull + moves / 10, moves)
        draws = _rounded(setting + moves * 10.0 ** rng.uniform(-3, 0, (_DRAWS, 1)), decimals)
        if normals.size:
            solved = pivots(normals * (eager * rng.random(len(setting)))[:, None])
            misses = (draws - (frame.origin if axes is frame.axes else setting)) / units @ normals
            draws[:, solved] -= misses @ np.linalg.pinv(normals[solved]) * units[solved]
        short = _rounded(draws, finest)
        short = short[(np.abs(short - draws) <= 1e-4 * 10.0**-finest).all(axis=1)]
        moves = np.abs(short - setting) / units
        short, moves = short[near := moves.max(axis=1) <= 1], moves[near]
        if len(short):
            costs = moves.mean(axis=1) + (moves[:, ~loose] > 1e-6).sum(axis=1)
            costs[geometry.locate(short)[1] > geometry.tolerance / 2] = math.inf
            if costs.min() < least:
                best, least = short[costs.argmin()], costs.min()
        if least < 1:
            break
    return best


def _keeping(rows: Array) -> Array:
    from scipy.linalg import null_space

    return np.asarray(null_space(rows / power_of_two(np.linalg.norm(rows, axis=1))[:, None], 1e-10))


def _rounded(settings: Array, decimals: Indices) -> Array:
    return np.where(
        decimals < _ALL, _shifted(np.round(_shifted(settings, decimals)), -decimals), settings
    )


def _shifted(values: Array, places: Indices) -> Array:
    """values·10^places. A whole number over a power of ten is the float that prints as such."""
    scale = 10.0 ** np.abs(places)
    return np.where(places >= 0, values * scale, values / scale)


@dataclass(frozen=True, eq=False)
class _Form:
    """Which variables are at levels, and which others are logarithms."""

    held: Mask
    logs: Mask

    @staticmethod
    def of(factors: Factors) -> "_Form":
        sizes = [len(factor.columns) for factor in factors]
        held = np.repeat([factor.levels is not None for factor in factors], sizes)
        return _Form(held, np.repeat([f.scale == "log" for f in factors], sizes) & ~held)

    def roundings(self, settings: Array, inward: Array, decimals: Indices) -> Array:
        """Ways to round each setting, as an array indexed by setting, way and variable."""
        moving, logs = ~self.held, self.logs[~self.held]
        values, places = settings[:, moving], np.tile(decimals[moving], (len(settings), 1))
        below = (values < inward[moving])[:, None]
        places[:, logs] -= np.floor(values[:, logs] + 1e-12).astype(np.intp)
        values[:, logs] = 10.0 ** values[:, logs]
        scaled = _shifted(values, places)[:, None]
        down, up = np.floor(scaled + 1e-6), np.ceil(scaled - 1e-6)
        if len(logs) <= _FEW_VARIABLES:
            ways = np.where(list(itertools.product((False, True), repeat=len(logs))), up, down)
        else:
            # Rounding the running total keeps the sum, which a mixture needs.
            summing = np.diff(np.round(np.cumsum(scaled, axis=2)), axis=2, prepend=0.0)
            ways = np.concatenate([np.round(scaled), np.where(below, up, down), summing], axis=1)
        ways = _shifted(ways, -places[:, None])
        ways[..., logs] = np.log10(np.maximum(ways[..., logs], 1e-300))
        rounded = np.repeat(settings[:, None], ways.shape[1], axis=1)
        rounded[..., moving] = ways
        return rounded
