"""Random sequences of ask, tell, withdraw and amend, against a plain list of the true runs.

After each step the study holds exactly those runs, or the step was refused and changed nothing.
"""

import copy
import random
from collections import Counter

import pytest
from laboratory import ARMS, GRID, PROBLEM, create, exported, save

import pmca_sdp as pm
from pmca_sdp.study.records import Run

SHOWN = ("run", "temp", "time", "yield")


class Laboratory:
    """People who keep tables, and know which run each row is. A row's dict is its identity."""

    def __init__(self, folder, seed, digits):
        self.folder, self.rng, self.digits = folder, random.Random(seed), digits
        self.study, self.tables, self.events = create(folder, f"{seed}.db"), [], Counter()
        self.settings = self.rng.choice([GRID[:2], GRID, None])
        self.log = []

    def setting(self):
        if self.settings:
            return self.rng.choice(self.settings)
        return self.rng.randint(150, 200), self.rng.randint(10, 40)

    def response(self):
        return round(self.rng.gauss(80, 2), self.digits)

    def extend(self, table, count):
        for _ in range(count):
            number, (temp, time) = len(table["rows"]) + 1, self.setting()
            if table["kind"] == "same design":
                temp, time = GRID[number % 9]
            row = {"temp": temp, "time": time, "yield": self.response(), "out": False}
            label = {"bare": None, "named": f"A{number}"}.get(table["kind"], number)
            table["rows"].append(row | {"run": label})

    def new(self):
        table = {"kind": self.rng.choice(["bare", "own", "same design", "named"]), "rows": []}
        self.extend(table, self.rng.randint(1, 7))
        self.tables.append(table)
        if self.reads_as_another(table) or self.rng.random() < 0.3:
            return self.tell(table, append=True)
        return self.tell(table) or self.tell(table, append=True)

    def reads_as_another(self, table):
        """Whether, by chance, rules 1 and 2 make a row another table's run."""
        others = [old for old in self.tables if old is not table]
        named = {(str(row["run"]), values(row)) for row in table["rows"] if row["yield"]}
        stored = {(row["run"], values(row)) for row in exported(self.study)}
        mine = table.get("told", set())
        return any(
            counts(old["rows"], False) <= counts(table["rows"])
            and counts(old["rows"]) & counts(table["rows"])
            for old in others
        ) or bool((named & stored) - mine)

    def ask(self):
        """The study's own sheet. Choosing its settings well would only take time."""
        first = max((int(row["run"]) for row in exported(self.study)), default=0) + 1
        settings, shift = [self.setting() for _ in range(5)], self.rng.choice([0.25, 0.75])
        rows = [{"temp": temp, "time": time + shift} for temp, time in settings]
        names = self.study.problem.arms.variables
        runs = [Run(k, tuple(map(row.get, names))) for k, row in enumerate(rows, first)]
        with self.study._store.transaction(write=True) as stored:
            stored.record("ask", runs, "yield")
        for number, row in enumerate(rows, first):
            row |= {"run": number, "yield": None, "out": False}
        self.tables.append({"kind": "sheet", "rows": rows})
        return self.judge()

    def grow(self, table):
        if table["kind"] != "sheet":
            self.extend(table, self.rng.randint(1, 3))
            return None if self.reads_as_another(table) else self.tell(table)
        for row in [row for row in table["rows"] if row["yield"] is None][:2]:
            row["yield"] = self.response()
        outcome = self.tell(table, shown=self.rng.choice([SHOWN, ("run", "yield")]))
        assert outcome or self.shares_numbers(table), self.log
        return outcome

    def shares_numbers(self, table):
        numbers = {str(row["run"]) for row in table["rows"]}
        return any(row.get("run_as_told") in numbers for row in exported(self.study))

    def again(self, table):
        return self.tell(table)

    def correct(self, table):
        rows = [row for row in table["rows"] if row["yield"] is not None and not row["out"]]
        if not rows:
            return "idle"
        row = self.rng.choice(rows)
        if self.rng.random() < 0.7:
            row["yield"] = round(row["yield"] + self.rng.choice([-3, 2, 20]), self.digits)
        else:
            row["time"] = 10 + (row["time"] + 3) % 30
        twins = sum(counts(other["rows"])[values(row)] for other in self.tables)
        if self.reads_as_another(table) or (twins > 1 and not row["run"]):
            return None
        if row["run"] and self.rng.random() < 0.3:
            alone = {"rows": [row]}
            return None if self.reads_as_another(alone) else self.tell(alone, replace=True)
        # Without a flag or another row to know its table by, a changed row is a new run.
        if len(rows) > 1 and self.rng.random() < 0.3 and (outcome := self.tell(table)):
            return outcome
        return self.tell(table, replace=True)

    def withdraw(self, table):
        row = self.rng.choice(table["rows"])
        twins = [r for other in self.tables for r in other["rows"] if values(r) == values(row)]
        if len(twins) > 1 or row["yield"] is None:
            return "idle"
        row["out"] = True
        self.study.withdraw(
            *(int(r["run"]) for r in exported(self.study) if values(r) == values(row))
        )
        return self.judge()

    def amend(self):
        """Another ε, and the factors in either order."""
        order = self.rng.choice([1, -1])
        arms = ARMS | {key: ARMS[key][::order] for key in ("variables", "lower", "upper")}
        self.study.amend(PROBLEM | {"epsilon": self.rng.choice([0.3, 0.7]), "arms": arms})
        return self.judge()

    def export(self):
        (path := self.folder / "export.csv").write_text(self.study.export(), encoding="utf-8")
        receipt = self.study.tell(path)
        assert (receipt.warnings, self.study.export()) == ((), path.read_text(encoding="utf-8"))
        return "right"

    def tell(self, table, shown=SHOWN, **options):
        """Tell a table in any order, from Python or from a file whose name means nothing."""
        rows = [{key: row[key] for key in shown} for row in table["rows"]]
        if self.rng.random() < 0.5:
            self.rng.shuffle(rows)
        name, before = self.rng.choice([None, "runs.csv", "copy.csv"]), self.study.export()
        self.log.append((rows, options))
        try:
            self.study.tell(save(self.folder / name, rows) if name else rows, **options)
        except pm.InputError:
            assert self.study.export() == before
            return None
        table["told"] = {(str(row["run"]), values(row)) for row in table["rows"]}
        return self.judge()

    def judge(self):
        rows = exported(self.study)
        found = Counter(values(r) for r in rows if r["run_status"] == "done")
        true = sum((counts(table["rows"], False) for table in self.tables), Counter())
        assert found == true, self.log
        waiting = sum(row["yield"] is None for table in self.tables for row in table["rows"])
        if sum(row["run_status"] == "pending" for row in rows) != waiting:
            # By rule 1, a row of another table has the number and the setting of a pending run.
            return "overtaken"
        return "right"

    def work(self, steps):
        for _ in range(steps):
            before = copy.deepcopy(self.tables)
            step = self.rng.choice([self.new, self.new, self.ask])
            if self.tables and self.rng.random() < 0.7:
                on_table = [self.grow, self.grow, self.correct, self.again, self.withdraw]
                step = self.rng.choice([*on_table, self.export, self.amend])
                outcome = step(*[self.rng.choice(self.tables)] * (step in on_table))
            else:
                outcome = step()
            self.events[step.__name__, outcome or "refused"] += 1
            if outcome == "overtaken":
                break
            if outcome is None:
                self.tables = before
        return self.events


def values(row):
    return float(row["temp"]), float(row["time"]), float(row["yield"] or 0)


def counts(rows, withdrawn_too=True):
    return Counter(
        values(row) for row in rows if row["yield"] and (withdrawn_too or not row["out"])
    )


@pytest.mark.parametrize("digits", [0, 1, 6])
def test_a_study_holds_the_true_runs_or_refuses(tmp_path, digits):
    events = sum((Laboratory(tmp_path, k, digits).work(14) for k in range(12)), Counter())
    refused = sum(count for (_, outcome), count in events.items() if outcome == "refused")
    assert refused < 0.15 * events.total()
    steps = ("new", "ask", "grow", "correct", "again", "withdraw", "amend", "export")
    assert all(events[step, "right"] for step in steps)
