"""The evidence for τ*, from a result's design and witness."""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np

from pmca_sdp.designs.checking import Checker
from pmca_sdp.designs.proving import claims, precise, relations
from pmca_sdp.designs.proving.pieces import Exact, Focus
from pmca_sdp.designs.proving.precise import Decimals, centres, floats, short, times
from pmca_sdp.designs.proving.statement import Json, ratio
from pmca_sdp.problem.arrays import Array
from pmca_sdp.problem.errors import ProofError
from pmca_sdp.problem.options import Options
from pmca_sdp.proof import checker
from pmca_sdp.proof.checker import Matrix
from pmca_sdp.results.allocations import PlainResult
from pmca_sdp.results.records import Witness

# A singular design shares this much of its weight with arms that span the features.
_SPANNING = 1e-8


class Placed:
    """Settings as cells of a set: their evidence, their centres, and their features."""

    def __init__(self, exact: Exact, settings: Array, what: str, stated: Json) -> None:
        self.entries = [exact.entry(setting, what) for setting in settings]
        self.cells = list(map(exact.union.point, self.entries))
        self.lifted = [cell.lifted(list(map(tuple, stated["features"]))) for cell in self.cells]
        self.points = centres(self.cells).reshape(-1, settings.shape[1])
        self.features = centres(self.lifted).reshape(-1, len(stated["features"]))


class Allocation:
    """The search for one result's evidence. Its settings are the model's variables."""

    def __init__(self, result: PlainResult, stated: Json, options: Options) -> None:
        self.result, self.stated, self.options = result, stated, options
        problem = result.problem
        self.floating = Checker.of(problem, options)
        basis = [(), *problem.arms.terms.monomials]
        self.arms = self.targets = Exact(problem.arms, stated["arms"], basis, options)
        if "targets" in stated:
            self.targets = Exact(problem.targets, stated["targets"], basis, options)
        self.relations = self._relations()
        self.zeta = Placed(self.targets, result._settings[None], "ζ", stated)
        self.theorem = checker.Allocation(stated, self.zeta.lifted[0])
        self.settings, self.roots = self._spanning()
        self.design = Placed(self.arms, self.settings, "a point of the design", stated)
        self.R = self._whitening()
        self.whiten = precise.of_matrix(self.R, len(basis) - 1)
        own = (
            w for w in result.witnesses if np.array_equal(w.zeta, result._settings) and len(w.nu)
        )
        self.witness = next(own, None)
        rivals = result._settings[None][:0] if self.witness is None else self.witness.challengers
        self.challengers = Placed(self.targets, rivals, "a challenger", stated)

    def proof(self) -> tuple[Json, Json]:
        """The claim and its evidence."""
        least, margin = self._margin()
        upper, above = self._upper(least)
        evidence = {"zeta": self.zeta.entries[0], "margin": margin, "upper": above}
        lower = Fraction(0)
        if self.witness is not None and upper > 0:
            lower, evidence["lower"] = self._lower(self.witness)
        facts = {"arms": self.arms.steps}
        if "targets" in self.stated:
            facts["targets"] = self.targets.steps
        zeta = claims.stated_point("zeta", self.result._settings, self.zeta.cells[0])
        return claims.interval(lower, upper) | zeta, facts | evidence

    def _relations(self) -> list[list[int]]:
        count, rank = len(self.stated["features"]), self.floating.space.rank
        found = relations.find(self.arms, self.targets, count) if rank < count else []
        if count - len(found) > rank:
            raise ProofError(
                "rank",
                f"the features span {rank} dimensions to within rounding, but only "
                f"{count - len(found)} or fewer could be shown in the numbers as typed, which may "
                "state another problem; type exact decimals, or state the equality that they obey",
            )
        return found

    def _spanning(self) -> tuple[Array, list[Fraction]]:
        """The design's settings and the roots of its weights, with more if it is singular."""
        arms, used = self.floating.space.arms, self.result.weights > 0
        settings, weights = self.result.points[used], self.result.weights[used]
        rows = self.floating.space.of_settings(settings) * np.sqrt(weights)[:, None]
        if np.linalg.matrix_rank(rows, rtol=math.sqrt(_SPANNING) / 100) < rows.shape[1]:
            more = arms.geometry.members(arms.basis())[0]
            settings = np.vstack([settings, more])
            weights = np.append(weights, np.full(len(more), _SPANNING / len(more)))
        return settings, [short(math.sqrt(weight)) for weight in weights / weights.sum()]

    def _whitening(self) -> Matrix:
        """R, on the features that no relation ends with."""
        features = self.design.features
        kept = np.setdiff1d(range(features.shape[1]), [len(row) - 2 for row in self.relations])
        rows = features[:, kept] * precise.decimals(self.roots)[:, None]
        # Reversing the order of the features makes R lower triangular, with short rows.
        factor = precise.root(times(rows.T, rows)[::-1, ::-1])
        if factor is None:
            raise ProofError("rank", "the design does not span the features in exact arithmetic")
        whiten = np.zeros((len(kept), features.shape[1]), object)
        whiten[:, kept] = precise.inverse(factor[::-1, ::-1].T)
        return precise.rounded(whiten, self._grain / len(kept))

    @property
    def _grain(self) -> Decimal:
        """A change in a row that hardly moves its product with the features."""
        return Decimal("1e-11") / Decimal(np.abs(self.design.features).max(axis=0).sum())

    def _denominators(self, features: Decimals) -> Decimals:
        (theta,) = precise.of_matrix(self.theorem.theta, features.shape[1])
        epsilon = Decimal(self.theorem.epsilon.numerator) / self.theorem.epsilon.denominator
        return np.asarray(epsilon + (self.zeta.features - features) @ theta)

    def _focus(self, power: int) -> Focus | None:
        """Where a claim on the targets is tight, if its terms go as a power of the denominator."""
        placed = [self.zeta, self.challengers] + [self.design] * (self.arms is self.targets)
        sizes = floats(self._denominators(np.vstack([each.features for each in placed])))
        points = np.vstack([each.points for each in placed])
        return Focus(points, (sizes / sizes.max()) ** power) if sizes.min() > 0 else None

    def _margin(self) -> tuple[Fraction, Json]:
        response, best = self.floating.question.response, self.floating.question.top
        shortfall = best.value - float(response(response.locate(self.result._settings)[0]))
        room = max(0.0, response.epsilon - max(shortfall, 0.0))
        least, nodes = claims.first_proved(
            "that ζ is ε-optimal",
            (short(float(f"{room / share:.2g}")) for share in (2, 100)),
            lambda least: self.targets.nodes(self.theorem.margin_claim(least), self._focus(1)),
            self.options,
        )
        return least, {"least": ratio(least), "nodes": nodes}

    def _upper(self, least: Fraction) -> tuple[Fraction, Json]:
        rivals, focus = self.challengers.features, self._focus(2)
        sizes = floats(self._denominators(rivals))
        images = floats(times(self.whiten, (self.zeta.features - rivals).T))
        seen = float(((images**2).sum(axis=0)[sizes > 0] / sizes[sizes > 0] ** 2).max(initial=0.0))
        bound = self.result.upper
        size = seen or (bound if math.isfinite(bound) else 0.0)
        u, nodes = claims.first_proved(
            "the upper bound",
            (short(math.sqrt(c)) for c in claims.ceilings(seen, bound, size, self.options.tol)),
            lambda u: self.targets.nodes(self.theorem.score_claim(self.R, u), focus),
            self.options,
        )
        weights = list(map(ratio, self.roots))
        evidence = {"points": self.design.entries, "weights": weights, "R": self.R._asdict()}
        evidence["relations"] = Matrix(self.relations, 1)._asdict()
        if self.relations:
            evidence["on targets"] = relations.nodes(self.targets, self.relations)
            evidence["on arms"] = relations.nodes(self.arms, [[0, *r[1:]] for r in self.relations])
        upper = self.theorem.upper_bound(self.R, u, least, self.design.lifted, weights)
        return upper, evidence | {"u": ratio(u), "nodes": nodes}

    def _lower(self, witness: Witness) -> tuple[Fraction, Json]:
        # A witness's floats can cancel in the user's features, so it is carried over by its values.
        space = self.floating.space
        white = floats(times(self.whiten, self.design.features.T)).T
        located = space.arms(space.arms.geometry.locate(self.settings)[0])
        h = space.of_witness(witness) * np.sqrt(np.abs(witness.nu))[:, None]
        h = h @ np.linalg.lstsq(white, located)[0].T
        h /= math.sqrt(((white @ h.T) ** 2).sum(axis=1).max()) or 1.0
        H = precise.rounded(times(self.whiten.T, precise.decimals(h.T)).T, self._grain / len(h))
        rivals = self.challengers.features
        tops = (precise.of_matrix(H, rivals.shape[1]) * (self.zeta.features - rivals)).sum(axis=1)
        pairs = list(zip(tops, self._denominators(rivals), strict=True))
        weights = [ratio(short(top / size**2 if size > 0 else 0.0)) for top, size in pairs]
        # The dearest point of the design now costs 1.
        earned = float(sum((top / size) ** 2 for top, size in pairs if size > 0))
        bound = earned / self.result.lower if self.result.lower > 0 else math.inf
        focus = Focus(self.design.points, np.ones(len(white)))
        s, nodes = claims.first_proved(
            "the lower bound",
            (short(math.sqrt(c)) for c in claims.ceilings(1.0, bound, 1.0, self.options.tol)),
            lambda s: self.arms.nodes(Matrix.of([s * H.over], *([0, *r] for r in H.rows)), focus),
            self.options,
        )
        evidence = {"points": self.challengers.entries, "weights": weights, "H": H._asdict()}
        lower = (
            self.theorem.lower_bound(H, s, self.challengers.lifted, weights)
            if earned
            else Fraction(0)
        )
        return lower, evidence | {"s": ratio(s), "nodes": nodes}
