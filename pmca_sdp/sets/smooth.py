"""Sets that are one system of smooth sides."""

from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.system import System


class Smooth(Geometry):
    """The points of a `system`."""

    system: System
