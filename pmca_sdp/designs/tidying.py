"""From a solver's cloud of weights to a design with few points, at no cost beyond a tolerance."""

from dataclasses import replace

import numpy as np

from pmca_sdp.designs.criteria.criterion import Criterion
from pmca_sdp.designs.weights.restricted import Draft
from pmca_sdp.numerics.decomposition import compress
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.options import Options


def tidy(criterion: Criterion, draft: Draft, ceiling: float, options: Options) -> Draft:
    """The draft with the smallest design tried whose estimated value is at most `ceiling`.

    An interior-point method leaves a little weight everywhere, and the exchange method leaves
    several points around each true one. So drop, merge, weigh again, and reduce exactly.
    """
    options = replace(options, sdp=False)
    challengers = draft.challengers
    discrete = criterion.information.corners is not None
    attempts = [(1e-4, 5e-2), (1e-4, 5e-3), (1e-6, 5e-4), (1e-8, 0.0)]
    # Nothing is merged on a list, so there the first two attempts are the same.
    for least, spacing in attempts[discrete:]:
        if options.expired:
            break
        used = draft.weights > least * draft.weights.max()
        arms, weights = draft.arms[used], draft.weights[used] / draft.weights[used].sum()
        if spacing and not discrete:
            arms, weights = _merged(criterion, arms, weights, spacing)
            arms = criterion.settled(arms)
        trial = _reduced(criterion, replace(draft, arms=arms, weights=weights))
        above = criterion.estimate_upper(trial, challengers, options)
        if above.value > ceiling * 1.01:
            continue
        for _ in range(2):
            if above.value <= ceiling:
                break
            challengers = np.vstack([challengers, above.peaks[above.excess > 0.99]])
            again = criterion.restricted(trial.arms, challengers, 1e-9, options.within(0.5), trial)
            trial = _reduced(criterion, replace(trial, weights=again.weights))
            above = criterion.estimate_upper(trial, challengers, options)
            if above.value > ceiling * above.excess.max(initial=1.0):
                # The challengers in hand rule these points out, so more of them cannot help.
                break
        if above.value <= ceiling:
            return trial
    return (
        draft if options.out_of_time_for(criterion.information.rank) else _reduced(criterion, draft)
    )


def _merged(
    criterion: Criterion, arms: Array, weights: Array, spacing: float
) -> tuple[Array, Array]:
    """Replace each cluster by its weighted mean, which changes V only to second order."""
    white = criterion.arms(arms)
    white = white @ np.linalg.pinv(compress(white * np.sqrt(weights)[:, None], criterion.faint))
    spacing *= np.sqrt(white.shape[1])
    label = np.full(len(arms), -1)
    for leader in np.argsort(-weights):
        if label[leader] < 0:
            label[(label < 0) & (np.linalg.norm(white - white[leader], axis=1) < spacing)] = leader
    leaders = np.unique(label)
    members = (label == leaders[:, None]) * weights
    masses = members.sum(axis=1)
    centres = arms[leaders] + (members @ arms - masses[:, None] * arms[leaders]) / masses[:, None]
    alone = np.count_nonzero(members, axis=1) == 1
    centres = criterion.arms.geometry.extreme(centres, criterion.information.degree)
    return np.where((alone | np.isnan(centres[:, 0]))[:, None], arms[leaders], centres), masses


def _reduced(criterion: Criterion, draft: Draft) -> Draft:
    """The same V, or a larger multiple of it, on as few points as an exact method gives."""
    information = criterion.information
    rows = replace(information, share=1.0).added(draft.arms)
    arms, weights = criterion.arms.geometry.reduce(
        draft.arms, draft.weights, rows, information.degree
    )
    used = weights > 0
    return replace(draft, arms=arms[used], weights=weights[used] / weights[used].sum())
