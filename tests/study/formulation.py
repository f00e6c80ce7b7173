"""A process with three responses, and plain least squares to hold a study against."""

import numpy as np

import pmca_sdp as pm

FACTORS = {name: {"lower": -1, "upper": 1} for name in "ab"}
LIMITS = {"haze": {"upper": 2, "unit": "%"}, "hard": {"lower": 8, "upper": 12}}
PROBLEM = {
    "epsilon": 0.5,
    "response": "yield",
    "limits": LIMITS,
    "arms": {"features": "quadratic", "factors": FACTORS},
}
NOISES = {"yield": 0.4, "haze": 0.05, "hard": 0.2}
LEVELS = np.linspace(-1, 1, 5)
GRID = np.array([(a, b) for a in LEVELS for b in LEVELS])
FINE = np.stack(np.meshgrid(*[np.linspace(-1, 1, 501)] * 2), axis=-1).reshape(-1, 2)


def means(points):
    a, b = np.transpose(points)[:2]
    return {
        "yield": 80 + 4 * a + 3 * b - 3 * a**2 + a * b - 2 * b**2,
        "haze": 1.5 + a + 0.8 * b + 0.3 * a**2 + 0.2 * a * b + 0.1 * b**2,
        "hard": 9.5 - 2 * a + 1.5 * b - a**2,
    }


def measured(points, seed=0, process=means):
    """Columns for these settings, and each response there with its noise."""
    rng, points = np.random.default_rng(seed), np.asarray(points, dtype=float)
    found = {k: y + NOISES[k] * rng.standard_normal(len(y)) for k, y in process(points).items()}
    return dict(zip("ab", points.T, strict=False)) | found


def create(folder, table=None, name="study.db", **keys):
    problem = {key: value for key, value in (PROBLEM | keys).items() if value is not None}
    study = pm.Study.create(folder / name, problem)
    if table is not None:
        study.tell(table)
    return study


def finished(study, process=means, most=20, **options):
    """Ask and tell until the verdict is to do neither."""
    names = [study.problem.response, *study.problem.limits]
    for seed in range(most):
        batch = study.ask(**options)
        results = measured(batch.points, seed, process)
        study.tell({"run": batch.runs} | {name: results[name] for name in names if name in results})
        if (status := study.status(**options)).verdict not in ("continue", "confirm"):
            break
    return status


def features(points):
    a, b = np.transpose(points)
    return np.stack([np.ones_like(a), a, b, a * a, a * b, b * b], axis=-1)


class Plain:
    """One column's quadratic fit, to the rows that have it."""

    def __init__(self, table, name):
        told = ~np.isnan(table[name])
        rows = features(np.column_stack([table["a"], table["b"]])[told])
        self.theta, (squares,) = np.linalg.lstsq(rows, table[name][told])[:2]
        self.dof = len(rows) - 6
        self.sd = np.sqrt(squares / self.dof)
        self.root = self.sd * np.linalg.cholesky(np.linalg.inv(rows.T @ rows))

    def __call__(self, points):
        return features(points) @ self.theta

    def error(self, points, beside=None):
        rows = features(points) - (0 if beside is None else features(beside))
        return np.linalg.norm(rows @ self.root, axis=-1)
