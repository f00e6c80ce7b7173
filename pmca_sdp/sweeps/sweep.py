"""Carrying out a plan: solve its problems, then make the runs that are not stored yet."""

from collections import Counter
from collections.abc import Callable

from pmca_sdp.formats.problem.loading import notes_of
from pmca_sdp.formats.tables.table import write_csv
from pmca_sdp.formats.wording import within
from pmca_sdp.problem.problem import measures_the_goal
from pmca_sdp.sweeps.plan import Agenda, Key, Truth, as_text, find_truth
from pmca_sdp.sweeps.results import Results
from pmca_sdp.sweeps.runs import Task, Trial, perform
from pmca_sdp.sweeps.store import TABLE, Folder, scored_on_distributions
from pmca_sdp.sweeps.workers import IN_PROCESS, Workers


def sweep(
    plan: Agenda,
    workers: Workers,
    store: Folder | None = None,
    *,
    note: Callable[[str], None] = lambda text: None,
    progress: Callable[[int], None] = lambda finished: None,
) -> Results:
    """Every run of the plan. With a `store`, each is saved as it ends, and the table at the end.

    `note` hears what a user should know, and `progress` the number of runs that are finished.
    """
    runs: dict[Key, Trial] = {}
    truths = {} if store is None else dict(store.truths)
    if store is not None:
        runs, others = store.finished()
        if runs:
            note(f"Reusing {len(runs):,} of {len(plan):,} runs from {store.folder}.")
        if (made := _releases(plan, runs)) is not None:
            note(made)
        if others:
            note(
                f"Runs in {store.folder} with other policies or seeds: {others:,}. They are "
                "kept, but left out of the table and the plots."
            )
    reused = len(runs)

    def solve(label: str) -> tuple[str, Truth]:
        with within(label):
            return label, find_truth(plan.problems[label])

    unsolved = [label for label in plan.problems if label not in truths]
    IN_PROCESS.run(solve, unsolved, lambda found: truths.update([found]), lambda: progress(reused))
    for label, problem in plan.problems.items():
        for text in notes_of(problem):
            note(f"{label}: {text}")
        if any(entry.noise.given is None for entry in plan.entries.values()):
            if problem.noise_sd is None and measures_the_goal(problem):
                note(f"{label}: gives no noise_sd, so noise_sd = 1 is assumed.")
            for name in (name for name, limit in problem.limits.items() if limit.noise_sd is None):
                note(f"{label}: gives no noise_sd for {name}, so noise_sd = 1 is assumed.")
        if (truth := truths[label]).status != "optimal":
            note(
                f"{label}: τ* is only known to lie between {truth.lower:.6g} and {truth.tau:.6g}; "
                "the ratios use the upper end."
            )
    if store is not None:
        store.begin(truths)

    def keep(run: Trial) -> None:
        if store is not None:
            store.save(run)
        runs[run.key] = run

    texts = {label: as_text(problem) for label, problem in plan.problems.items()}
    # Seed by seed, so that a policy or a problem that cannot run is found at once.
    missing = sorted((key for key in plan.runs() if key not in runs), key=lambda key: key.seed)
    tasks = (
        Task(key, texts[key.problem], plan.entries[key.policy], plan.protocol) for key in missing
    )
    workers.run(perform, tasks, keep, lambda: progress(len(runs)))
    results = Results(plan, {label: truths[label] for label in plan.problems}, runs, reused)
    if store is not None:
        write_csv(store.folder / TABLE, results.columns(), results.rows())
    return results


def _releases(plan: Agenda, stored: dict[Key, Trial]) -> str | None:
    """What to say if another release made some of the plan's runs."""
    protocol, counts = plan.protocol, Counter(run.version for run in stored.values())
    counts += Counter({protocol.version: len(plan) - len(stored)})
    if set(counts) == {protocol.version}:
        return None
    if len(counts) > 1:
        shares = ", ".join(f"{count:,} by {version}" for version, count in sorted(counts.items()))
        return (
            f"The runs are made by different releases of pmca-sdp: {shares}. The summary and the "
            "plots pool them, and the table's column `version` tells them apart."
        )
    (version,) = counts
    rule = "" if protocol.delta is None else f", and stopped by its `{protocol.stopping}` rule"
    made = f"They were made by pmca-sdp {version}{rule}; {protocol.version} may give other results."
    if scored_on_distributions(version):
        made += (
            " That release scored built-in policies on their sampling distributions, which "
            "flatters those that draw at random beside your own; a new folder scores all alike."
        )
    return made
