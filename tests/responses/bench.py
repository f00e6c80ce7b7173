"""Small problems, and a laboratory that follows a study, for the tests here."""

import itertools

import numpy as np

import pmca_sdp as pm

ENDS = {"lower": -1, "upper": 1}
SQUARE = {"features": "quadratic", "factors": {"a": ENDS, "b": ENDS}}
OVEN = {"features": "quadratic", "factors": {"a": ENDS | {"hard_to_change": True}, "b": ENDS}}
GRID = np.array(list(itertools.product(np.linspace(-1, 1, 5), repeat=2)))
FINE = np.array(list(itertools.product(np.linspace(-1, 1, 201), repeat=2)))


def bump(a, b):
    return 30 + 20 * np.exp(-((a + 0.4) ** 2 + (b - 0.3) ** 2) / 0.5)


def dome(a, b):
    return -3 * (a - 0.2) ** 2 - 2 * (b + 0.3) ** 2


def quadratics(x):
    a, b = np.transpose(x)
    return np.column_stack([a**0, a, b, a * a, a * b, b * b])


def create(folder, name="s.db", **keys):
    return pm.Study.create(folder / name, {"epsilon": 1, "response": "y", "arms": SQUARE} | keys)


def told(folder, settings, columns, name="s.db", **keys):
    study = create(folder, name, **keys)
    study.tell({"a": settings[:, 0], "b": settings[:, 1], **columns})
    return study


def finish(study, measure):
    """Follow the batches to a last verdict. `measure` gives the results for a row of the sheet."""
    for _ in range(40):
        if (status := study.status()).verdict not in ("continue", "confirm"):
            return status
        study.tell([row | measure(row) for row in study.ask().to_rows()])
    raise AssertionError(str(status))
