"""Run every script. The exit status is 1 if any of them disagrees with the theory."""

import sys

from validation import (
    certificates,
    convergence,
    corrections,
    dinkelbach,
    discretisation,
    estimate,
    experiments,
    exponent,
    families,
    misfit,
    projection,
    questions,
    recommendation,
    screening,
    shapes,
    specifications,
    stopping,
    ties,
)
from validation.support.bench import Script, main

SCRIPTS: dict[str, Script] = {
    "convergence": convergence.validate,
    "exponent": exponent.validate,
    "recommendation": recommendation.validate,
    "projection": projection.validate,
    "dinkelbach": dinkelbach.validate,
    "discretisation": discretisation.validate,
    "experiments": experiments.validate,
    "corrections": corrections.validate,
    "stopping": stopping.validate,
    "ties": ties.validate,
    "questions": questions.validate,
    "estimate": estimate.validate,
    "misfit": misfit.validate,
    "shapes": shapes.validate,
    "families": families.validate,
    "screening": screening.validate,
    "specifications": specifications.validate,
    "certificates": certificates.validate,
}

if __name__ == "__main__":
    sys.exit(main(SCRIPTS))
