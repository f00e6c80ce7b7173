"""What programs may rely on. Entries here may be added, and never changed or removed."""

import json
import pydoc
from pathlib import Path

import pytest
import typer

import pmca_sdp as pm
from pmca_sdp.cli.app import app, run

CALLS = (
    "arm_set load_problem load_result solve verify prove check reference evaluate design "
    "robust RobustPlan "
    "maximize minimize maximize_quadratic maximize_ratio "
    "simulate PMCA Anytime Learner Study compare"
)

#: Exported for annotations.
TYPES = (
    "ArmSet Batch Effects ErrorProbability Evaluation Maximum Problem Ranges Receipt Result "
    "Simulation "
    "State "
    "StudyStatus Verification Witness Proof Check Runs Plan Amendment Estimates Comparison"
)

LIMITS = "--json --tol --time-limit --solver"
COMMANDS = {
    "examples": "name --json",
    "solve": f"problem --method --out --runs --no-repeats --sheet --seed --plot {LIMITS}",
    "design": "problem --criterion --c --method --out --runs --no-repeats --sheet --seed "
    f"--existing --worksheet --encoding --percent --plot {LIMITS}",
    "robust": f"problem --method --out --runs --no-repeats --sheet --seed --plot {LIMITS}",
    "reference": f"problem --size --seed --out {LIMITS}",
    "maximize": f"arms formula --method --multipliers --out {LIMITS}",
    "minimize": f"arms formula --method --multipliers --out {LIMITS}",
    "verify": f"result {LIMITS}",
    "prove": f"source --out {LIMITS}",
    "check": "proof --source --json",
    "evaluate": f"problem design --criterion --c --worksheet --encoding --percent --plot {LIMITS}",
    "simulate": "problems --policy --rounds --seeds --delta --stopping --jobs --scheduler --out "
    "--json",
    "study new": "study problem --from --response --epsilon --goal --factors --block --trials "
    "--worksheet --encoding --percent --json --time-limit",
    "study ask": "study -n --sheet --delta --stopping --json --time-limit",
    "study tell": "study table --replace --append --allow-outside --replicates "
    "--worksheet --encoding --percent --json",
    "study withdraw": "study runs --json",
    "study status": f"study --delta --stopping --plot {LIMITS}",
    "study amend": "study problem --epsilon --drop-outside --json --time-limit",
    "study predict": "study where --worksheet --encoding --percent --delta --json",
    "study effects": "study --response --plot --json",
    "study ranges": "study --delta --stopping --plot --json --time-limit",
    "study report": f"study --out --delta --stopping {LIMITS}",
    "study export": "study",
}

MAXIMUM = "format goal objective arms status value bound tol route reason point iterates"
RESULT = "format problem status tol route reason tau lower upper zeta points weights witnesses"
#: In order, since each command reads what the one before it wrote.
JSON_KEYS = {
    "solve arc --out r.json": RESULT,
    "solve arc --runs 4 --sheet d.csv": f"{RESULT} runs",
    "reference arc --size 100": RESULT,
    "maximize arc x1*x2": MAXIMUM,
    "minimize arc x1*x2 --multipliers": f"{MAXIMUM} relaxation multipliers moments",
    "verify r.json": "verdict reason lower upper",
    "prove r.json --out p.json": "format problem claim evidence",
    "check p.json": "verdict reason statement",
    "evaluate arc d.csv": "event lower upper status zeta challenger efficiency "
    "criterion sampled "
    "route reason",
    "evaluate arc d.csv --criterion G": "event lower upper status zeta challenger efficiency "
    "criterion "
    "sampled route reason",
    "design arc --runs 4": "format problem criterion c existing status value lower upper tol "
    "route reason sampled points weights moments witness runs",
    "simulate arc --rounds 5 --seeds 2": "format rounds delta stopping version seeds runs reused "
    "table problems summary",
    "study new s.db reactor": "study problem",
    "study ask s.db": "runs points warnings",
    "study tell s.db told.csv": "added replaced repeated pending warnings",
    "study withdraw s.db 2": "withdrawn",
    "study status s.db": "runs estimable best predicted noise_sd error_lower error_upper stop "
    "warnings pending more_runs verdict stopping error_estimate shortfall predicted_lower "
    "predicted_upper on_bounds region more_cost constraints limits optima top nearest_miss "
    "conflict model terms_weight averaged_risk block_sd dispersion",
    "study amend s.db reactor": "changed withdrawn warnings",
}


def test_the_names():
    expected = {*CALLS.split(), *TYPES.split(), "InputError", "PmcaError", "ProofError"}
    assert set(pm.__all__) == expected
    assert issubclass(pm.InputError, pm.PmcaError)
    assert issubclass(pm.InputError, ValueError)


@pytest.mark.parametrize("name", CALLS.split())
def test_help_shows_the_names_of_types_and_not_their_expansions(name):
    shown = pydoc.render_doc(getattr(pm, name), renderer=pydoc.plaintext)
    assert "collections.abc" not in shown
    assert "numpy._typing" not in shown


def test_the_attributes_of_results():
    best, learner = pm.solve("arc"), pm.Learner("arc")
    for _ in range(2):
        learner.tell(learner.ask(), 1.0)
    expected = [
        (best, "problem status tol tau lower upper zeta points weights witnesses save to_dict"),
        (best.witnesses[0], "zeta challengers nu h"),
        (best.problem, "epsilon theta goal noise_sd prior recommendation response block to_dict"),
        (best.problem, "cost noise_scale stopping budget"),
        (best, "indices route reason"),
        (best.problem.arms, "sample __contains__"),
        (
            pm.maximize("x1", "arc"),
            "goal tol route reason lower upper relaxation multipliers moments save to_dict",
        ),
        (best.round(3), "points counts lower upper efficiency route reason"),
        (
            pm.design("arc"),
            "problem criterion c existing status value lower upper tol sampled points weights "
            "indices save to_dict",
        ),
        (best.problem.targets, "kind dim variables features points notes to_dict"),
        (pm.verify(best), "verdict reason lower upper"),
        (pm.prove(best), "lower upper statement save to_dict"),
        (pm.check({}), "verdict reason statement"),
        (pm.evaluate("arc", best.points), "lower upper status zeta challenger efficiency"),
        (pm.maximize_quadratic("arc", None, [1, 0]), "point value bound status iterates"),
        (learner.error_probability(), "lower upper log_lower log_upper estimate standard_error"),
        (
            learner.state,
            "round runs mean covariance noise_sd zeta challenger error_probability "
            "information features",
        ),
        (
            pm.simulate("arc", rounds=3),
            "points rewards recommendation stopped_at checkpoints gamma log_error "
            "recommendations noise_sd regret gamma_played",
        ),
    ]
    for result, names in expected:
        assert [name for name in names.split() if not hasattr(result, name)] == []


def test_the_commands_and_their_flags():
    def leaves(command, words):
        if not hasattr(command, "commands"):
            yield " ".join(words), " ".join(o for p in command.params for o in p.opts)
        for name, child in getattr(command, "commands", {}).items():
            yield from leaves(child, [*words, name])

    assert dict(leaves(typer.main.get_command(app), [])) == COMMANDS


def test_the_json_keys(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("told.csv").write_text("run,response\n1,70\n")
    for line, keys in JSON_KEYS.items():
        assert run([*line.split(), "--json"]) == 0
        assert set(json.loads(capsys.readouterr().out)) == set(keys.split()), line
    assert set(json.loads(Path("r.json").read_text())["witnesses"][0]) == {
        "zeta",
        "challengers",
        "nu",
        "h",
    }
