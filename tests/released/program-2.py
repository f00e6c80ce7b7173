"""A user's program, written against release 0.2. It prints what it found, as JSON.

It passes each documented option by name, and each leading argument by position.
"""

import json
from pathlib import Path

import cvxpy as cp
import numpy as np

import pmca_sdp as pm

found, solving = {}, {"tol": 1e-6, "time_limit": 120, "solver": "auto"}

x = cp.Variable(2)
square = pm.arm_set(x, [cp.abs(x) <= 1], variables=["a", "b"], features="quadratic")
plan = pm.design(square, "D", method="auto", **solving)
runs = plan.round(9, **solving)
found["design"] = [plan.status, plan.criterion, plan.value, plan.sampled, int(runs.counts.sum())]
found["rows"] = [list(plan.to_rows()[0]), list(runs.to_rows()[0]), bool(runs.efficiency > 0.95)]
slope = pm.design(square, criterion="c", c=[0, 1, 0, 0, 0, 0], existing=[[0, 0]])
found["c"] = [slope.value, slope.c.tolist(), slope.existing.tolist()]
grid = [[a, b] for a in (-1, 0, 1) for b in (-1, 0, 1)]
score = pm.evaluate(square, grid, weights=np.ones(9), criterion="A", c=None, **solving)
found["evaluate"] = [score.upper, score.criterion, score.zeta]

best = pm.solve("finite", **solving)
proof = pm.prove(best, **solving)
proof.save("proof.json")
found["proof"] = [proof.upper, pm.check("proof.json").verdict, sorted(best.indices.tolist())]
found["verify"] = pm.verify(best, **solving).verdict

policy = pm.PMCA(
    alpha=1.0,
    step=lambda t: t**-0.5,
    normalize=0,
    projection_steps=30,
    projection_tol=None,
    regularization=0,
    exploration="uniform",
    whiten=True,
    method="auto",
    solver="auto",
)
run = pm.simulate(
    "arc",
    policy=policy,
    rounds=2000,
    seed=1,
    delta=0.05,
    stopping="sharp",
    recommendation="greedy",
    noise=lambda rng, x, mean: mean + 0.05 * rng.standard_normal(),
    checkpoints=[10],
    **solving,
)
found["simulate"] = [run.stopped_at is not None, bool(run.regret[-1] <= 0.01)]
table = pm.compare(
    "arc", ["pmca", "mvr"], 2, 20, delta=None, stopping=None, jobs=1, scheduler=None, out="sweep"
)
found["compare"] = [list(table.rows[0]), [(row["policy"], row["runs"]) for row in table.summary]]

learner = pm.Learner("finite", policy="mvr", stopping="proved", recommendation="best", seed=2)
for k in range(12):
    arm = best.problem.arms.points[k % len(best.problem.arms.points)]
    learner.tell(x=arm, response=arm @ best.problem.theta + 0.1 * np.sin(k))
found["learner"] = [learner.should_stop(delta=0.05), bool(learner.shortfall(delta=0.05) >= 0)]

factors = {"temp": {"lower": 150, "upper": 200, "unit": "°C"}, "lot": {"levels": ["A", "B"]}}
problem = {
    "epsilon": 0.5,
    "response": "yield",
    "arms": {"features": "quadratic", "factors": factors},
}
study = pm.Study.create("study.db", problem)
batch = study.ask(3, sheet="runs.csv", delta=0.05, stopping="sharp")
found["ask"] = [list(batch.runs), list(batch.to_rows()[0]), list(study.withdraw(*batch.runs))]
lines = ["temp,lot,yield"]
for k, temp in enumerate([150, 160, 170, 180, 190, 200] * 2):
    value = 80 - 0.01 * (temp - 180) ** 2 + 2 * (k > 5) + 0.3 * np.sin(3 * k)
    lines.append(f"{temp},{'AB'[k > 5]},{value:.2f}%")
Path("told.csv").write_text("\n".join(lines), "utf-8")
reading = {"worksheet": None, "encoding": "utf-8", "percent": "points"}
receipt = study.tell("told.csv", replace=False, append=True, **reading)
status = pm.Study.open("study.db").status(delta=0.05, stopping="sharp", plot=None, **solving)
found["status"] = [list(receipt.added), status.verdict, status.best, status.predicted]
found["noise"] = [status.noise_sd, status.on_bounds, status.stopping]
found["coefficients"] = [[row["term"], row["estimate"]] for row in study.coefficients()]
found["predict"] = list(study.predict({"temp": [175], "lot": ["B"]}, **dict.fromkeys(reading)))
found["amend"] = list(study.amend(problem | {"epsilon": 1.0}, drop_outside=False).changed)
found["report"] = study.report("report.html", delta=0.05, stopping=None, **solving).runs
found["export"] = study.export().splitlines()[0]

print(json.dumps(found, indent=1))
