"""Every model, and which of them a problem has."""

from pmca_sdp.models.least_squares import LeastSquares
from pmca_sdp.models.model import Model
from pmca_sdp.models.surface import Surface

#: The first that applies is the problem's.
MODELS: list[type[Model]] = [LeastSquares]


def model_of(surface: Surface) -> Model:
    """The model of a surface's problem."""
    return next(kind for kind in MODELS if kind.applies(surface.problem))(surface)
