"""Each threshold that decides a result, once. docs/certificates.md lists them for users.

Lengths are shares of the set's size. Thresholds that only steer a search stay beside that search.
"""

#: A point this near the prepared set, besides `ROUNDINGS` times the set's own rounding, is in it.
ON_THE_SET = 1e-13
#: A direction or a distance counts only beyond this many times its rounding.
ROUNDINGS = 16.0
#: A margin, or a design's singular value, counts only beyond this many times its error bound.
CLEAR = 8.0
#: A design surely misses a part of a direction that is this many times its error bound.
PLAINLY = 1e3
#: A listed point, or a choice of levels, meets a constraint that it misses by this relative error.
LISTED_ROUNDING = 2.0**-47
#: A setting that a user typed, or a user's rule gave, may miss the set by this much.
TYPED_SETTING = 1e-6
#: A design typed to three or four digits may miss it by this much, and is scored as given.
TYPED_DESIGN = 2e-3
#: Two runs are at the same setting within this share of each range. Typing it to two digits, or
#: moving it onto an equality, may shift a run so far.
SAME_SETTING = 0.02
#: Within this, a table's row with a run's number is that run, made a little off its plan.
ABOUT_A_SETTING = 0.15
#: A study warns of a run that misses the arms by more than this.
OUTSIDE_RUN = 2e-4
#: It takes a run that is this share of a factor's range outside for a slip: half, and a rounding.
FAR_OUTSIDE = 0.5 + 1e-9
#: Where features or costs are listed point by point, a setting this near a point is that point.
LISTED = 1e-4
#: In the search for counterexamples, a setting stands for any this near.
BLUR = 1e-9
#: Vertices this near each other are one.
SAME_VERTEX = 1e-11
#: Weights must sum to 1 within this.
WEIGHT_SUM = 1e-11
#: A direction of the features this much thinner than their widest leaves their rank in doubt.
DOUBTFUL_RANK = 1e-10
#: Listed features show a direction clearly above the first share, and not below the second.
CLEAR_DIRECTION, LOST_DIRECTION = 1e-8, 1e-13
#: Under a prior, directions that move no response by this share of ε or σ may be left out.
NO_EFFECT = 1e-4
#: A form that is proved below this share of its size on a set vanishes there.
VANISHING = 1e-9
#: Runs do not measure a direction that they see this much less than all others together.
UNMEASURED = 1e-9
#: Residuals below this share of the responses are an exact fit, which says nothing of σ.
EXACT_FIT = 1e-12
#: A part of the residuals' sum of squares below this share of it is rounding.
NO_SCATTER = 1e-20
#: A misfit matters to a study once it is this share of ε.
MATTERS = 0.25
#: A budget pays for runs that exceed it by this share, which is the rounding of their sum.
BUDGET_ROUNDING = 1e-9
#: Below this many times the response's rounding, ε leaves ζ to be told from each corner.
SMALL_EPSILON = 1e8
#: A search serves a recommendation only while its margin is this share of ε.
WORKING_MARGIN = 0.01
#: Claims are this share of `tol` wider than what was proved, so that `verify` can prove them too.
CLAIM_ROOM = 1 / 40


def greedy_shortfall(epsilon: float, variation: float) -> float:
    """How far ζ may fall short of the best response and still count as the best."""
    return max(1e-6 * epsilon, 1e-7 * variation)


#: The guarded rule waits for this many runs more than the model has coefficients.
SPARE_RUNS = 5
#: Answers come from the terms while they hold this weight against the smooth alternative. Runs that
#: favour neither leave exactly half.
TERMS_LEAD = 0.5 - 1e-9
#: While they hold this much, the stopping rule must be met under them.
TERMS_COUNT = 0.05
