"""Every question, and which of them a problem asks."""

from pmca_sdp.problem.problem import Problem
from pmca_sdp.questions.best import Best
from pmca_sdp.questions.question import Question

#: The first that applies is the problem's.
QUESTIONS: list[type[Question]] = [Best]


def asked_by(problem: Problem) -> type[Question]:
    """The problem's kind of question."""
    return next(kind for kind in QUESTIONS if kind.applies(problem))
