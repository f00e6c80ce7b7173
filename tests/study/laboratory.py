"""A small problem, a simulated process, and ways to look into a study, for the tests here."""

import csv
import io

import numpy as np
import pytest

import pmca_sdp as pm

ARMS = {
    "kind": "box",
    "variables": ["temp", "time"],
    "lower": [150, 10],
    "upper": [200, 40],
    "features": "quadratic",
}
PROBLEM = {"epsilon": 0.5, "response": "yield", "arms": ARMS}
GRID = [(temp, time) for temp in (150, 175, 200) for time in (10, 25, 40)]


def truth(temp, time):
    return 80 - 0.01 * (temp - 180) ** 2 - 0.02 * (time - 22) ** 2


def measured(settings, seed=0, sd=1.0, process=truth):
    """Rows without run numbers, for these settings."""
    rng = np.random.default_rng(seed)
    return [
        {"temp": temp, "time": time, "yield": process(temp, time) + sd * rng.standard_normal()}
        for temp, time in settings
    ]


def filled(batch, seed=0, sd=1.0):
    """A batch's run sheet with its responses."""
    rows = batch.to_rows()
    results = measured(batch.points.tolist(), seed, sd)
    return [row | result for row, result in zip(rows, results, strict=True)]


def numbered(rows, first=1):
    return [{"run": number} | row for number, row in enumerate(rows, first)]


def refused(study, table, message, **options):
    before = study._store.path.read_bytes()
    with pytest.raises(pm.InputError, match=message):
        study.tell(table, **options)
    assert study._store.path.read_bytes() == before


def create(folder, name="study.db", **keys):
    return pm.Study.create(folder / name, PROBLEM | keys)


def trusting(folder, name="study.db", **keys):
    """A study that tests its terms in place of weighing them, and stops by the certified bound."""
    return create(folder, name, **{"trust_model": True, "stopping": "guarded"} | keys)


def exported(study):
    return list(csv.DictReader(io.StringIO(study.export())))


def states(study):
    return [row["run_status"] for row in exported(study)]


def save(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path
