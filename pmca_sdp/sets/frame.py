"""The change from the user's units x to a set's own coordinates u, and back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmca_sdp.numerics.rounding import (
    EPS,
    norm2,
    power_of_two,
    rounding_bound,
    split_gain,
    split_product,
    two_sum,
)
from pmca_sdp.problem.algebra.quadratic import Quadratic
from pmca_sdp.problem.arrays import Array

# Above this condition number, changes of coordinates are worth their extra precision.
_WELL_CONDITIONED = 16.0
#: No frame is narrower than this in any variable, so that fourth powers do not underflow.
NARROWEST = 1e-70

#: The lowest and the highest corner.
Box = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Frame:
    """x = origin + axes·u, with u of order one on the set.

    `inverse` is a left inverse of `axes`. Where equalities were eliminated, u is shorter than x,
    and each coordinate of x may lie off the frame's plane by its entry of `plane_error`.
    """

    origin: Array
    axes: Array
    inverse: Array
    plane_error: Array

    @staticmethod
    def diagonal(origin: Array, scale: Array) -> "Frame":
        """Shift and scale each variable."""
        return Frame(origin, np.diag(scale), np.diag(1 / scale), np.zeros_like(origin))

    @staticmethod
    def around(box: Box) -> "Frame":
        """The frame whose unit box just holds a finite `box`."""
        center = (box[0] + box[1]) / 2
        half = np.maximum(box[1] - center, center - box[0]) * (1 + 4 * EPS)
        return Frame.diagonal(center, np.maximum(half, EPS * np.abs(center) + NARROWEST))

    @property
    def dim(self) -> int:
        """The length of u."""
        return int(self.axes.shape[1])

    @cached_property
    def chart(self) -> Array:
        """The matrix that takes (1, u) to (1, x)."""
        return homogeneous(self.origin, self.axes)

    @cached_property
    def widths(self) -> Array:
        """How far each variable moves when u moves by one."""
        widths: Array = np.linalg.norm(self.axes, axis=1)
        return widths

    @cached_property
    def reach(self) -> Array:
        """How far each variable moves within the unit box."""
        reach: Array = np.abs(self.axes).sum(axis=1)
        return reach

    def hull(self, box: Box) -> Box:
        """A box in the user's units that holds the set's part of a box in u."""
        center = self.to_user((box[0] + box[1]) / 2)
        half = np.abs(self.axes) @ (box[1] - box[0]) / 2 + self.plane_error
        half += rounding_bound(self.dim) * self.reach + 2 * EPS * np.abs(self.origin)
        return center - half, center + half

    @cached_property
    def condition(self) -> float:
        """The condition number of the axes, once each variable is scaled."""
        scale = power_of_two(self.widths)
        return max(1.0, norm2(self.axes / scale[:, None]) * norm2(self.inverse * scale))

    @cached_property
    def resolution(self) -> float:
        """How far u can move when x is rounded to floating point."""
        sizes = EPS * (np.abs(self.origin) + self.widths) + self.plane_error
        return rounding_bound(self.dim) + 2 * float(np.linalg.norm(self.inverse * sizes))

    def then(self, shift: Array, axes: Array, inverse: Array) -> "Frame":
        """The frame of w, where u = shift + axes·w."""
        origin, plane_error = self.origin + self.axes @ shift, self.plane_error
        if axes.shape[1] < len(self.origin):
            sizes = np.abs(self.origin) + np.abs(self.axes) @ (np.abs(shift) + np.abs(axes).sum(1))
            plane_error = plane_error + 2 * EPS * sizes
        scale = np.diag(self.axes)
        if np.count_nonzero(self.axes) == np.count_nonzero(scale) == len(origin):
            # A first frame is diagonal, and in many dimensions two full products are dear.
            return Frame(
                origin, scale[:, None] * axes, inverse * np.diag(self.inverse), plane_error
            )
        return Frame(origin, self.axes @ axes, inverse @ self.inverse, plane_error)

    def to_user(self, points: Array) -> Array:
        """x for a point u, or for each row."""
        return self.origin + points @ self.axes.T

    def from_user(self, points: Array) -> tuple[Array, Array, float]:
        """u for each row x, the part of each x off the plane, and the rounding error in u."""
        if self.dim == len(self.origin) and self.condition <= _WELL_CONDITIONED:
            u = (points - self.origin) @ self.inverse.T
            return u, np.zeros((len(u), 1)), rounding_bound(self.dim) * self.condition
        shifted, lost = two_sum(points, -self.origin)
        u = shifted @ self.inverse.T
        for _ in range(2):
            head, rest = split_product(u, self.axes.T)
            residual = ((shifted - head) - rest) + lost
            step = residual @ self.inverse.T
            u += step
            if np.abs(step).max(initial=0.0) < 1e-8:
                break
        error = rounding_bound(self.dim) * (1 + self.condition * split_gain(self.dim))
        return u, residual - step @ self.axes.T, error

    def pull_linear(self, slopes: Array, constants: Array, origins: Array) -> tuple[Array, Array]:
        """Rows r with r·(1, u) = slope·(x − origin) + constant, and a bound on each one's error."""
        shift, lost = two_sum(self.origin, -origins)
        head, rest = split_product(slopes, np.hstack([self.origin[:, None], self.axes]))
        moved = origins.any(axis=1)
        for k in np.flatnonzero(moved):
            exact, small = split_product(slopes[k : k + 1], shift[k][:, None])
            head[k, 0], rest[k, 0] = exact[0, 0], small[0, 0] + slopes[k] @ lost[k]
        head[:, 0] += constants
        rows = head + rest
        terms = np.einsum("ij,ij->i", np.abs(slopes), np.abs(shift) + self.widths)
        size = len(self.origin)
        errors = (
            2 * EPS * np.linalg.norm(rows, axis=1) + rounding_bound(size) * split_gain(size) * terms
        )
        return rows, errors + np.abs(slopes) @ self.plane_error

    def pull(self, function: Quadratic) -> tuple[Array, float]:
        """The symmetric G with zᵀGz = function(x) for z = (1, u), and its error per ‖z‖²."""
        if function.A is None:
            rows, errors = self.pull_linear(
                function.b[None], np.array([function.c]), function.origin[None]
            )
            gram = np.zeros((self.dim + 1, self.dim + 1))
            gram[0] = rows[0] / 2
            return gram + gram.T, float(errors[0])

        shift, lost = two_sum(self.origin, -function.origin)
        size = len(shift) + 1
        # Scaling each variable by a power of two is exact, and makes the norms below meaningful.
        scale = np.append(1.0, power_of_two(np.abs(shift) + self.widths))
        chart = homogeneous(shift, self.axes) / scale[:, None]
        matrix = np.block([[function.c, function.b / 2], [function.b[:, None] / 2, function.A]])
        matrix *= scale * scale[:, None]
        slope = np.abs(function.b) + 2 * np.abs(function.A) @ (np.abs(shift) + self.widths)
        error = float(slope @ self.plane_error)
        terms = norm2(matrix) * norm2(chart) ** 2
        if size > 400:
            from scipy.sparse import csr_array

            moves = csr_array(chart.T) if np.count_nonzero(chart) <= 2 * size else chart.T
            gram = moves @ (moves @ matrix).T
            if terms <= _WELL_CONDITIONED**3 * float(np.abs(gram).max()):
                return (gram + gram.T) / 2, error + rounding_bound(size) * terms

        head, rest = split_product(matrix, chart)
        correction = np.append(0.0, lost) / scale
        rest[:, 0] += matrix @ correction
        gram, small = split_product(chart.T, head)
        small += chart.T @ rest
        small[0] += correction @ head
        gram += small
        error += (
            2 * EPS * float(np.linalg.norm(gram)) + rounding_bound(size) * split_gain(size) * terms
        )
        return (gram + gram.T) / 2, error


def homogeneous(shift: Array, axes: Array) -> Array:
    """The matrix that takes (1, w) to (1, shift + axes·w)."""
    chart = np.zeros((len(shift) + 1, axes.shape[1] + 1))
    chart[0, 0], chart[1:, 0], chart[1:, 1:] = 1.0, shift, axes
    return chart
