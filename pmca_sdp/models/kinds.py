"""Every model, and which of them a response has."""

from pmca_sdp.models.least_squares import LeastSquares
from pmca_sdp.models.linked import Linked
from pmca_sdp.models.model import Model
from pmca_sdp.models.random_blocks import RandomBlocks
from pmca_sdp.models.surface import Surface
from pmca_sdp.problem.algebra.links import Link

#: The Gaussian models. The first that applies is the problem's.
MODELS: list[type[Model]] = [RandomBlocks, LeastSquares]


def model_of(surface: Surface, link: Link | None = None) -> Model:
    """The model of a surface's problem, for a response with this link."""
    model = next(kind for kind in MODELS if kind.applies(surface.problem))(surface)
    return Linked(model, link) if link is not None and link.bends else model
