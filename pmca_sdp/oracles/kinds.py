"""The oracle that serves each kind of set."""

from functools import singledispatch

from pmca_sdp.oracles.ball.cuts import CutBallOracle
from pmca_sdp.oracles.ball.oracle import BallOracle
from pmca_sdp.oracles.oracle import Oracle
from pmca_sdp.oracles.pieces.hull import HullOracle
from pmca_sdp.oracles.pieces.lattice import LatticeOracle
from pmca_sdp.oracles.pieces.union import UnionOracle
from pmca_sdp.oracles.region.oracle import CuboidOracle, RegionOracle
from pmca_sdp.oracles.scan import Scan
from pmca_sdp.sets.ball import Ball
from pmca_sdp.sets.finite import Finite
from pmca_sdp.sets.geometry import Geometry
from pmca_sdp.sets.pieces.hull import Hull
from pmca_sdp.sets.pieces.lattice import Lattice
from pmca_sdp.sets.pieces.union import Union
from pmca_sdp.sets.region.boxes import Cuboid
from pmca_sdp.sets.region.cut_ball import CutBall
from pmca_sdp.sets.region.region import Region


@singledispatch
def oracle_of(geometry: Geometry) -> Oracle:
    """The oracle of a prepared set."""
    raise NotImplementedError(f"no oracle is registered for {type(geometry).__name__}")


oracle_of.register(Finite, Scan)
oracle_of.register(Ball, BallOracle)
oracle_of.register(Region, RegionOracle)
oracle_of.register(Cuboid, CuboidOracle)
oracle_of.register(CutBall, CutBallOracle)
oracle_of.register(Union, lambda union: UnionOracle(union, oracle_of))
oracle_of.register(Lattice, lambda lattice: LatticeOracle(lattice, oracle_of))
oracle_of.register(Hull, lambda hull: HullOracle(hull, oracle_of))
