"""Every question, and which of them a problem asks."""

from pmca_sdp.problem.problem import Problem
from pmca_sdp.questions.best import Best
from pmca_sdp.questions.feasible import Feasible
from pmca_sdp.questions.limits import BestWithinLimits
from pmca_sdp.questions.question import Question
from pmca_sdp.questions.region import WhereKept
from pmca_sdp.questions.top import Top

#: The first that applies is the problem's.
QUESTIONS: list[type[Question]] = [Best, BestWithinLimits, Feasible, WhereKept, Top]


def asked_by(problem: Problem) -> type[Question]:
    """The problem's kind of question."""
    return next(kind for kind in QUESTIONS if kind.applies(problem))
