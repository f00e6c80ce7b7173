"""What the questions with limits share."""

from functools import cached_property
from typing import Self

from pmca_sdp.oracles.forms import check_predictable
from pmca_sdp.oracles.whitening import Space
from pmca_sdp.problem.problem import Problem, measures_the_goal
from pmca_sdp.questions.question import Question
from pmca_sdp.questions.response import Response
from pmca_sdp.questions.specification import Specification


class Limited(Question):
    """A limit is on a response's own level, so the targets' features must all be measurable."""

    @classmethod
    def check(cls, problem: Problem, space: Space) -> None:
        check_predictable(problem, space)

    @classmethod
    def true_response(cls, problem: Problem, space: Space) -> Response:
        cls.check(problem, space)
        measured = measures_the_goal(problem)
        return Response.of(problem, space) if measured else Response.flat(space, problem.epsilon)

    @cached_property
    def specification(self) -> Specification:
        """The limits, by default under their true responses."""
        return Specification.of(self.problem, self.response.targets)

    def under(self, specification: Specification) -> Self:
        """Take other responses for the limits."""
        self.specification = specification
        return self
