"""One run of a sweep: what a worker is sent, and what it sends back."""

import json
import traceback
from dataclasses import dataclass

from pmca_sdp.formats.problem.loading import load_problem
from pmca_sdp.online.simulation import simulate
from pmca_sdp.problem.errors import InputError, InternalError, PmcaError
from pmca_sdp.problem.problem import asks_for_the_best, goal_sign, true_reward
from pmca_sdp.problem.release import VERSION
from pmca_sdp.sweeps.entries import Entry
from pmca_sdp.sweeps.plan import Key, Protocol
from pmca_sdp.sweeps.policies import describe


@dataclass(frozen=True)
class Task:
    """All that decides a run. It refers to no file, so any worker gives the same answer."""

    key: Key
    problem: str
    entry: Entry
    protocol: Protocol


@dataclass(frozen=True)
class Trial:
    """A finished run, measured at each of its `rounds` as a `Simulation` is."""

    key: Key
    rounds: tuple[int, ...]
    #: Γ* of the runs that were made, which is all that can be known of a user's policy.
    gamma: tuple[float, ...]
    log_error: tuple[float, ...]
    #: The true response at the recommendation, as `Truth.best` counts it; NaN if there is none.
    response: tuple[float, ...]
    stopped: bool
    #: The release that made it.
    version: str
    #: Whether its last answer is right. A run of format 1 or 2 leaves that to `response`.
    correct: bool | None = None


def perform(task: Task) -> Trial:
    """Simulate one run. Any failure is a `PmcaError` that names the run."""
    protocol, entry = task.protocol, task.entry
    if protocol.version != VERSION:
        raise InputError(
            f"a worker has pmca-sdp {VERSION}, but the sweep has {protocol.version}; "
            "install the same release on every machine"
        )
    try:
        # The problem is loaded anew, so that no run sees what another left in a cache.
        problem = load_problem(json.loads(task.problem))
        run = simulate(
            problem,
            policy=entry.policy.build(),
            rounds=protocol.rounds,
            seed=task.key.seed,
            delta=entry.delta.given,
            stopping=entry.stopping.build(),
            noise=entry.noise.build(),
        )
    except InputError as error:
        raise InputError(f"{task.key}: {error}") from error
    except (Exception, SystemExit) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        named = all(isinstance(each.given, str | float | None) for each in entry.listed)
        ours = entry.policy.is_built_in and named and not isinstance(error, MemoryError)
        raise (InternalError if ours else PmcaError)(
            f"{task.key}: {describe(error)} ({place.filename}, line {place.lineno})"
        ) from error
    responses = -run.regret
    if asks_for_the_best(problem):
        encoded = problem.arms.factors.encode(run.recommendations)
        responses = goal_sign(problem) * problem._link.mean(true_reward(problem)(encoded))
    series = run.checkpoints, run.gamma_played, run.log_error, responses
    rounds, gamma, log_error, response = (tuple(each.tolist()) for each in series)
    stopped = run.stopped_at is not None
    return Trial(task.key, rounds, gamma, log_error, response, stopped, VERSION, run.correct)
