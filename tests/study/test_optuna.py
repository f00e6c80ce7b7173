"""Real Optuna studies under our sampler."""

import pickle

import numpy as np
import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

import pmca_sdp as pm
from pmca_sdp.optuna import Sampler
from pmca_sdp.optuna.trials import BATCH

optuna.logging.set_verbosity(optuna.logging.ERROR)
KEYS = {"epsilon": 0.5}


def mean(temp, time):
    return 80 - 0.01 * (temp - 180) ** 2 - 0.02 * (time - 22) ** 2


def noise(trial):
    return np.random.default_rng(trial.number).normal(0, 0.5)


def reactor(trial):
    temp, time = trial.suggest_float("temp", 150, 200), trial.suggest_float("time", 10, 40)
    return mean(temp, time) + noise(trial)


def study_of(problem=KEYS, direction="maximize", storage=None, pruner=None, **keys):
    return optuna.create_study(
        storage=storage,
        sampler=Sampler(problem, **keys),
        pruner=pruner,
        study_name="s",
        direction=direction,
        load_if_exists=True,
    )


def assert_stopped_well(study, most=150):
    assert len(study.trials) < most
    assert study.user_attrs["pmca_verdict"] == "stop"
    assert mean(**study.sampler.best_params(study)) > 79.5


def test_a_study_in_sqlite_stops_after_a_resume_as_it_would_have_without(tmp_path):
    whole = study_of()
    whole.optimize(reactor, n_trials=150)
    storage = f"sqlite:///{tmp_path / 'optuna.db'}"
    for count in (5, 9, 150):
        study = study_of(storage=storage)
        study.optimize(reactor, n_trials=count)
    assert_stopped_well(study)
    assert study.sampler.status(study).verdict == "stop"
    assert [t.params for t in study.trials] == [t.params for t in whole.trials]
    # Another worker, or the same script run again, learns of the stop after one trial.
    again = study_of(storage=storage)
    again.optimize(reactor, n_trials=150)
    assert len(again.trials) == len(whole.trials) + 1


def test_failed_pruned_and_abandoned_trials_do_not_hold_the_stop_back():
    def fragile(trial):
        value = reactor(trial)
        if trial.number % 7 == 0 or (trial.params["temp"] < 151 and trial.params["time"] < 11):
            raise OSError
        if trial.number % 11 == 0:
            raise optuna.TrialPruned
        return -np.inf if trial.number == 5 else value

    study = study_of(pruner=optuna.pruners.HyperbandPruner(max_resource=9))
    study.optimize(fragile, n_trials=8, catch=OSError)
    reactor(study.ask())
    study.optimize(fragile, n_trials=150, catch=OSError)
    assert_stopped_well(study)
    results = [t for t in study.trials if t.state == TrialState.COMPLETE and t.value > -np.inf]
    assert study.sampler.status(study).runs == len(results) > len(study.trials) / 2


def test_trials_that_run_at_once_share_batches_and_plan_around_each_other():
    space = {"temp": FloatDistribution(150, 200), "time": FloatDistribution(10, 40)}
    study = study_of(search_space=space)
    trials = [study.ask(space) for _ in range(14)]
    assert sum(BATCH in t.system_attrs for t in study.trials) == 2
    assert len({tuple(t.params.values()) for t in trials}) >= 9
    for trial in reversed(trials):
        study.tell(trial, reactor(trial))
    study.optimize(reactor, n_trials=150, n_jobs=3)
    # Threads make this study random, and a stop may miss by ε once in twenty times.
    assert len(study.trials) < 150
    assert mean(**study.sampler.best_params(study)) > 78.5


def test_every_kind_of_distribution_becomes_a_factor():
    def loss(trial):
        rate = trial.suggest_float("rate", 1e-4, 1e-1, log=True)
        drop = trial.suggest_float("drop", 0, 0.5, step=0.1)
        layers = trial.suggest_int("layers", 1, 7, step=2)
        norm = trial.suggest_categorical("norm", [None, True, "1", 1.5])
        trial.suggest_int("fixed", 3, 3)
        bowl = (np.log10(rate) + 2.5) ** 2 + 30 * (drop - 0.3) ** 2 + (layers - 5) ** 2 / 4
        return bowl + (norm is not None) + noise(trial) / 10

    keys = {"epsilon": 0.2, "trust_model": True}
    study = study_of(keys, "minimize")
    study.sampler = pickle.loads(pickle.dumps(study.sampler))
    study.optimize(loss, n_trials=150)
    best = study.sampler.best_params(study)
    assert study.user_attrs["pmca_verdict"] == "stop"
    assert abs(np.log10(best.pop("rate")) + 2.5) < 0.2
    assert best == {"drop": 0.3, "layers": 5, "norm": None, "fixed": 3}


def test_a_declared_problem_brings_its_constraints_limits_and_budget(caplog):
    factors = {"temp": {"lower": 150, "upper": 200}, "time": {"lower": 10, "upper": 40}}
    arms = {"features": "quadratic", "factors": factors, "constraints": ["temp + 2*time <= 240"]}
    problem = {"epsilon": 0.01, "arms": arms, "limits": {"haze": {"upper": 5}}, "budget": 16}

    def both(trial):
        value = reactor(trial)
        trial.set_user_attr("haze", (trial.params["temp"] - 150) / 5 - noise(trial))
        return value

    study = study_of(problem)
    study.optimize(both, n_trials=50)
    assert (len(study.trials), study.user_attrs["pmca_verdict"]) == (16, "budget spent")
    assert "best setting found" in caplog.text
    assert all(t.params["temp"] + 2 * t.params["time"] <= 240 + 1e-9 for t in study.trials)
    assert study.sampler.best_params(study)["temp"] < 176
    with pytest.raises(pm.InputError, match=r'set_user_attr\("haze"'):
        study_of(problem).optimize(reactor, n_trials=50)


@pytest.mark.parametrize(
    ("problem", "later", "cause"),
    [
        (KEYS, {"temp": FloatDistribution(150, 300)}, "but was from"),
        (KEYS, {"other": CategoricalDistribution("ab")}, "not one of the factors"),
        ("reactor", {"temp": IntDistribution(300, 400)}, "the same range, step or levels"),
    ],
)
def test_an_objective_that_leaves_the_factors_is_refused(problem, later, cause):
    study = study_of(problem)
    study.optimize(reactor, n_trials=2)
    with pytest.raises(pm.InputError, match=cause):
        study.ask(later)


def test_bad_problems_are_refused_before_any_trial():
    for problem, cause in [
        ({}, "epsilon: is required"),
        ({"epsilon": 1, "epsilom": 1}, "did you mean"),
        (KEYS | {"arms": {"constraints": ["temp <= 3"]}}, "search_space"),
    ]:
        with pytest.raises(pm.InputError, match=cause):
            Sampler(problem)
    with pytest.raises(pm.InputError, match="direction"):
        study_of(KEYS | {"goal": "minimize"}).optimize(reactor, n_trials=1)
    with pytest.raises(pm.PmcaError, match="not known yet"):
        (study := study_of()).sampler.best_params(study)
