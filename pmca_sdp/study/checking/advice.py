"""What to try in place of a model that does not fit."""

import numpy as np

from pmca_sdp.numerics.decomposition import column_basis, without
from pmca_sdp.problem.algebra.terms import Terms
from pmca_sdp.study.checking import residuals
from pmca_sdp.study.checking.adequacy import LEVEL, Adequacy
from pmca_sdp.study.checking.scales import better_link, in_words

# On a narrower range than this, a logarithm is all but a quadratic.
_LEAST_SPAN = 3.0
_HIGHEST_DEGREE = 4


def remedies(adequacy: Adequacy) -> list[str]:
    """Changes to the problem, the one that explains most of the residuals first."""
    if not adequacy.rejects_terms and adequacy.rejects_prior:
        return ['`prior = "flat"`']
    fit = adequacy.fit
    if (keys := better_link(fit)) is not None:
        return [in_words(fit, keys)]
    found = sorted(_term(adequacy) + _log_scale(adequacy))
    tips = [text for left, text in found if residuals.f_test(fit, left, 1) < 5 * LEVEL]
    tips.append("`trust_model = false`")
    if fit.given_noise is not None and not fit.link.counts:
        tips.insert(len(tips) - fit.doubts_given_noise, "a larger `noise_sd`, or none")
    return tips


def _term(adequacy: Adequacy) -> list[tuple[float, str]]:
    """The one term that would leave the least sum of squares, and that sum."""
    fit, shapes = adequacy.fit, adequacy.shapes
    if not shapes.factors.separable:
        return []
    dim, have, choices = shapes.terms.dim, set(shapes.terms.monomials), shapes.factors.choices
    powers = [(i,) * power for i in range(dim) for power in range(_HIGHEST_DEGREE + 1)]
    # A term whose lower ones are missing would mean another thing in other units.
    monomials = [
        monomial
        for monomial in dict.fromkeys([*powers, *(shapes.further or shapes.terms).monomials])
        if monomial not in have
        and len(monomial) <= _HIGHEST_DEGREE
        and all(monomial.count(i) == 1 for i in monomial if i in choices)
        and all(monomial[:k] + monomial[k + 1 :] in have | {()} for k in range(len(monomial)))
    ]
    if not monomials:
        return []
    terms, settings = Terms.of(monomials, dim), fit.layout.settings
    coded = shapes.coded(settings) if shapes.terms.has_constant else settings
    explained = residuals.drops(fit, terms(coded))
    name = terms.names(shapes.factors.columns)[best := int(np.argmax(explained))]
    return [(fit.squares - float(explained[best]), f"the term `{name}` in `features`")]


def _log_scale(adequacy: Adequacy) -> list[tuple[float, str]]:
    """The same for a factor on a log scale."""
    fit, shapes, found = adequacy.fit, adequacy.shapes, []
    for i in (i for i, span in shapes.spans.items() if span >= _LEAST_SPAN):
        coded = shapes.coded(fit.layout.settings)
        coded[:, i] = shapes.logarithm(fit.layout.settings, i)
        model = fit.weighted(np.column_stack([shapes.terms(coded), fit.nuisance]))
        left = float(np.sum(without(column_basis(model), fit.observed) ** 2))
        found.append((left, f'`scale = "log"` for `{shapes.factors.columns[i]}`'))
    return sorted(found)[:1]
