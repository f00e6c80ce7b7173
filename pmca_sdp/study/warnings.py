"""The warnings of a study's batches and its status, by their codes."""

from typing import Any

from pmca_sdp.problem.notices import Notice

_TEXTS = {
    # A batch
    "pending": "{runs}: still pending, and these runs add to them; withdraw any that will not be "
    "made",
    "too few runs": "the model will not be estimable after {runs}: that takes at least {missing} "
    "more{where}",
    "planning timed out": "time ran out, so these runs may say less than the best would; raise "
    "{limit}",
    "cut by the budget": "the budget leaves room for only {runs}",
    "planned for a rejected model": "these runs are planned for a model that is rejected; see "
    "`status`",
    "screening": "the budget is too small for all {terms}, so the first runs screen the factors; "
    "once they are told, `effects` says which matter, and `amend` can fix or drop the others",
    # The evidence
    "no epsilon": "say how far short of the best would do, with `pmca study amend STUDY "
    "--epsilon E`",
    "not estimable": "the model is not yet estimable: the runs that are done determine {known} of "
    "its {total}{blocks}; `ask` gives runs that determine the rest",
    "no residuals": "the noise cannot be estimated yet, since the model has a coefficient for "
    "every run",
    "exact fit": "the model fits the runs exactly, so the noise cannot be estimated and the rule "
    "never stops; if the response has no noise, give its precision as `noise_sd`",
    "status timed out": "time ran out, so the error bounds are valid but may be wider than they "
    "need be{left_out}",
    "tied": "the fit cannot tell the best setting from its rivals by more than rounding",
    "recommendation falls short": "the problem's `recommendation` is not within epsilon of the "
    "best, as now fitted",
    "recommendation fails": "the problem's `recommendation` breaks a limit, or is not within "
    "epsilon of the best that keeps them, as now fitted",
    "greedy on a limit": 'the "greedy" setting lies on a limit, so no number of runs can confirm '
    'it; `recommendation = "best"` finds one that stands clear',
    "voided": "the model or its region was chosen after seeing results, which voids the promise "
    "of the rule `proved`; the other rules' error rates were also measured on a fixed model",
    # The runs
    "outside": "{runs}: outside the region of the arms, but counted in the fit",
    "incomplete": "{runs}: no `{response}` yet; the other responses count, and it may come later",
    "best outside the ranges": "the best setting is too near a limit for a promise that covers a "
    "whole box, so the ranges lie beside it; more runs would widen them",
    "extrapolated": "{rows}: outside the region, where the model may not hold",
    "prior alone": "the best setting comes from the prior alone, since there are no runs yet",
    "far from the runs": "the best setting is far from every run (the nearest is {gap:.0%} of the "
    "range of `{factor}` away), so it rests on the model's shape; confirm it with a run there",
    # The residuals
    "second response": "the unused column `{column}` explains the residuals ({p}), as a second "
    "response would; the fit does not use it",
    "unused cause": "the unused column `{column}` explains the residuals ({p}), so its effect "
    "counts as noise; {remedy}",
    "prior contradicted": "the runs contradict the prior ({p}), which pulls the fit; try "
    '`prior = "flat"`',
    "lack of fit": "lack of fit: the {model} model does not fit, as {cause} ({p}); try {remedies}",
    "doubtful fit": "lack of fit: the {model} model may not fit, as {cause} ({p}); consider "
    "{remedies}",
    "other link": "the residuals call for {remedy}, which `amend` can set",
    "coefficients of lost terms": "these are of the stated terms, which have {weight} of the "
    "weight against a smooth surface; `status` and `predict` go by that surface",
    "smooth predictions": "these are estimates under a smooth surface, since the stated terms have "
    "{weight} of the weight",
    "outlier": "run {run}: its response is {side} what the other runs predict ({p}); check it, "
    "and correct or withdraw it if it is wrong",
    "lone miss": "the model misses the response at the setting of run {run}, which is {side} what "
    "the other runs predict ({p}); a second run there would tell a wrong shape from a slip",
}


def notice(code: str, **values: Any) -> str:
    """The warning with this code."""
    return Notice(code, _TEXTS[code], **values)
