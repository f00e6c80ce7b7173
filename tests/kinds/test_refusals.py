"""A declaration that cannot be taken is refused with its key and the cause."""

import pytest

import pmca_sdp as pm

TEMP = {"lower": 150, "upper": 200}
CONC = {"lower": 0.01, "upper": 10, "scale": "log"}
SALT = {"levels": ["Na", "K"]}
DISC = {"kind": "ball", "dim": 2}


def declared(**keys):
    return {"factors": {"temp": TEMP, "conc": CONC, "salt": SALT}, "features": "affine"} | keys


def factor(**keys):
    return {"factors": {"x": keys}}


@pytest.mark.parametrize(
    ("arms", "message"),
    [
        (declared(features=["1", "tmp^2"]), r"features\[1\] \(tmp\^2\).*did you mean `temp`"),
        (declared(features=["quadratc"]), r"features\[0\].*did you mean `quadratic`"),
        (declared(features=["temp^5"]), r"features\[0\].*degree"),
        (declared(features=["affine", "-temp^2"]), r"features\[1\].*not among the terms"),
        (declared(features=["temp + 1"]), r"features\[0\].*term"),
        (declared(features=["salt[Li]"]), r"features\[0\].*Li"),
        (declared(features=["1"]), "features: has no term that varies"),
        (declared(features=lambda x: x), "features: .*needs a finite set"),
        (declared(constraints=["conc <= 5"]), r"constraints\[0\].*log10\(conc\)"),
        (declared(constraints=["log10(temp) <= 2"]), r"constraints\[0\].*scale"),
        (declared(constraints=["salt <= 1"]), r"constraints\[0\].*salt\[K\]"),
        (declared(constraints=["temp^3 <= 1e7"]), r"constraints\[0\].*degree"),
        (factor(**TEMP, step=60), r"factors\.x\.step: 60 leaves one level"),
        (factor(**TEMP, step=0), r"factors\.x\.step: .*positive"),
        (factor(lower=0, upper=1, scale="log"), r"factors\.x\.lower: a log scale cannot reach"),
        (factor(levels=[0, 1], scale="log"), r"factors\.x\.levels: a log scale cannot reach"),
        (factor(levels=[1, 2, 1]), r"factors\.x\.levels: 1 is given twice"),
        (factor(levels=["Pd", "pd "]), r"factors\.x\.levels: .*are one level"),
        (factor(levels=["Pd"]), r"factors\.x\.levels: has one level"),
        (factor(levels=[1, 2], step=1), r"factors\.x\.step: `levels` lists every value"),
        (factor(lower=1), r"factors\.x: needs `lower` and `upper`"),
        (factor(**TEMP, stp=5), r"factors\.x\.stp.*did you mean `step`"),
        (declared(mixture={"components": ["temp", "salt"]}), r"mixture\.components: `salt`"),
        (declared(mixture={"components": ["wax", "tmp"]}), r"mixture\.components: `tmp`.*`temp`"),
        (
            factor(**TEMP, step=10) | {"constraints": ["151 <= x <= 159"]},
            r"\[0\].*leaves no level of x",
        ),
        (
            {
                "factors": {"a": {"step": 0.3}, "b": {"step": 0.3}},
                "mixture": {"components": ["a", "b"]},
            },
            "arms.*empty",
        ),
        ({"kind": "polytope", "A": [[1, 0], [0, 1]], "b": [1, 1]}, "arms.*unbounded"),
        ({"kind": "polytope", "A": [[1, 0]], "b": [1, 1]}, r"arms\.b"),
        ({"kind": "polytope", "A": [[1]], "b": [1], "vertices": [[0]]}, "arms.*`vertices`"),
        (DISC | {"norm": 3}, r"arms\.norm"),
        ({"kind": "union", "pieces": []}, r"arms\.pieces: is empty"),
        ({"kind": "union", "pieces": [DISC, DISC | {"dim": 3}]}, r"pieces\[1\]"),
    ],
)
def test_a_set(arms, message):
    with pytest.raises(pm.InputError, match=message):
        pm.Learner({"epsilon": 0.1, "arms": arms})


@pytest.mark.parametrize("key", ["cost", "noise_scale"])
@pytest.mark.parametrize(
    ("arms", "given", "message"),
    [
        (declared(), "temp - 160", r".*positive.*is -10 at \(150, "),
        (declared(), "temp - 150", ".*positive"),
        (declared(), "1 - salt[K]", r".*positive.*K\)"),
        (declared(), 0, ".*positive"),
        (declared(), "1 + conc", r".*log10\(conc\)"),
        (declared(), [1, 2], ": a list needs a finite set"),
        (DISC, "(x1 - 0.3)^2 + x2^2 - 1e-6", ".*positive"),
        ({"kind": "finite", "points": [[1], [2]]}, [1, -2], r"\[1\]: must be positive"),
        ({"kind": "finite", "points": [[1], [2]]}, [1], ": has length 1"),
    ],
)
def test_a_cost_or_a_scale_of_noise(key, arms, given, message, tmp_path):
    theta = [1] * len(pm.arm_set(arms).terms)
    problem = {"epsilon": 0.1, "theta": theta, "arms": {"features": "linear"} | arms, key: given}
    for call in (pm.solve, pm.Learner, lambda p: pm.Study.create(tmp_path / "study.db", p)):
        with pytest.raises(pm.InputError, match=f"^{key}{message}"):
            call(problem)
    assert not list(tmp_path.iterdir())


def test_a_cost_need_only_be_positive_at_the_levels():
    arms = factor(levels=[-1, 1, 2])
    best = pm.solve({"epsilon": 0.5, "theta": [1], "cost": "x^2 - 0.5", "arms": arms})
    # A run at ±1 gives information 2 for each unit of cost, and the hardest gap is 3 in 3.5.
    assert best.tau == pytest.approx((3 / 3.5) ** 2 / 2, rel=1e-6)
