"""A learner's answer as its user sees it, and the responses that the user tells it."""

from typing import Any

import numpy as np

from pmca_sdp.formats import labels
from pmca_sdp.formats.wording import listing
from pmca_sdp.inference.events import EventsInquiry
from pmca_sdp.inference.inquiry import Inquiry
from pmca_sdp.problem.arrays import Array, as_array, as_number
from pmca_sdp.problem.errors import InputError
from pmca_sdp.problem.problem import Problem, responses_of
from pmca_sdp.results.regions import Within, region_of


def answer_of(known: Inquiry) -> Array | Within:
    """A setting, the top settings, or the region where the fit keeps the limits."""
    problem, space = known.surface.problem, known.surface.space
    if problem.question != "region":
        point = known.certified
        settings = space.targets.geometry.to_user(np.atleast_2d(point)).copy()
        return problem.arms.factors.decode(settings if point.ndim > 1 else settings[0])
    assert isinstance(known, EventsInquiry)
    assert known.readings is not None
    thetas, stated = known.readings.means @ space.whiten, problem._table["limits"].items()
    limits = {
        name: keys | {"theta": theta} for (name, keys), theta in zip(stated, thetas, strict=True)
    }
    return region_of(problem.replace(limits=limits))


def one_run(given: Any, problem: Problem, key: str) -> list[float]:
    """The responses of a run in the problem's order: by their names, or one number for just one."""
    names = responses_of(problem)
    if (entries := labels.entries_of(given)) is None:
        if len(names) > 1:
            raise InputError(
                f"{key}: each run measures {listing(names)}; give them by name, as a dict"
            )
        return [as_number(given, key)]
    ordered = labels.in_order(entries, names, key, others=True)
    return [as_number(value, f"{key}.{name}") for name, value in zip(names, ordered, strict=True)]


def several_runs(given: Any, problem: Problem, count: int, key: str) -> Array:
    """The same for each of `count` runs: a dict of columns, a list of dicts, or a data frame."""
    names = responses_of(problem)
    is_column = hasattr(given, "reindex") and given.ndim == 1
    if not is_column and labels.columns_of(given) is not None:
        return as_array(
            labels.rows_in_order(given, names, key, others=True), key, (count, len(names))
        )
    if len(names) > 1:
        raise InputError(
            f"{key}: each run measures {listing(names)}; give them by name, as a dict of lists, "
            "a list of dicts or a data frame"
        )
    return as_array(list(given) if is_column else given, key, (count,))[:, None]
