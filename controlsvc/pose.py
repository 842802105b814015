"""A rigid pose, and the checks for vectors that users hand in."""

import math
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from controlsvc.errors import InvalidInput, shown

if TYPE_CHECKING:
    from typing_extensions import Self

Array: TypeAlias = NDArray[np.float64]

# Rounded quaternions pass; a rotation vector or angles in the wrong slot rarely do.
QUATERNION_NORM_TOLERANCE = 0.05


def as_vector(name: str, values: ArrayLike, length: int) -> Array:
    """A new (length,) array of finite floats, or InvalidInput that names the argument."""
    try:
        vector = np.array(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InvalidInput(f"{name} must be {length} numbers, not {shown(values)}.") from None
    if vector.shape != (length,):
        raise InvalidInput(
            f"{name} must be {length} numbers, but has shape {vector.shape}.", code="wrong_length"
        )
    if not np.isfinite(vector).all():
        raise InvalidInput(
            f"{name} must be finite, not {shown(vector.tolist())}.", code="not_finite"
        )
    return vector


def check_quaternion(name: str, quat_xyzw: Any) -> float:
    """The norm of a quaternion, or InvalidInput unless it is close to 1."""
    norm = math.hypot(*quat_xyzw)
    if not abs(norm - 1.0) <= QUATERNION_NORM_TOLERANCE:
        raise InvalidInput(
            f"{name} has length {norm:.3g}. Give a unit quaternion as x, y, z, w; "
            "no rotation is 0, 0, 0, 1.",
            code="bad_quaternion",
        )
    return norm


class Pose:
    """Where a frame is in its parent: `position` (3,) [m] and unit `quat_xyzw` (4,). Immutable.

    `a @ b` is the pose `b`, given in frame `a`, in a's parent.
    """

    __slots__ = ("position", "quat_xyzw")
    position: Array
    quat_xyzw: Array

    def __init__(
        self, *, position: ArrayLike = (0, 0, 0), quat_xyzw: ArrayLike = (0, 0, 0, 1)
    ) -> None:
        quaternion = as_vector("quat_xyzw", quat_xyzw, 4)
        norm = check_quaternion("quat_xyzw", quaternion)
        if abs(norm - 1.0) > 1e-15:  # a unit quaternion keeps its bits, so a copy compares equal
            quaternion /= norm
        self.__setstate__((as_vector("position", position, 3), quaternion))

    @classmethod
    def from_rotation_vector(
        cls, *, position: ArrayLike = (0, 0, 0), rotation_vector: ArrayLike
    ) -> "Self":
        """A pose turned about `rotation_vector` (3,) by its length [rad]."""
        vector = as_vector("rotation_vector", rotation_vector, 3)
        half = math.hypot(*vector) / 2
        scale = math.sin(half) / (2 * half) if half else 0.5
        return cls(position=position, quat_xyzw=[*(scale * vector), math.cos(half)])

    @classmethod
    def from_matrix(cls, matrix: ArrayLike) -> "Self":
        """The pose of a (4, 4) homogeneous transform."""
        m = np.asarray(matrix, dtype=np.float64)
        if m.shape != (4, 4):
            raise InvalidInput(f"matrix must be 4 by 4, but has shape {m.shape}.")
        r = m[:3, :3]
        if not (np.allclose(r @ r.T, np.eye(3), atol=1e-3) and np.linalg.det(r) > 0):
            raise InvalidInput("The upper left 3 by 3 of matrix must be a rotation.")
        # This is 4 q qᵀ. Any row is a multiple of q; the largest loses the fewest digits.
        outer = np.empty((4, 4))
        outer[:3, :3] = r + r.T + (1 - np.trace(r)) * np.eye(3)
        outer[3, :3] = outer[:3, 3] = r[2, 1] - r[1, 2], r[0, 2] - r[2, 0], r[1, 0] - r[0, 1]
        outer[3, 3] = 1 + np.trace(r)
        row = outer[np.argmax(np.diag(outer))]
        return cls(position=m[:3, 3], quat_xyzw=row / np.linalg.norm(row))

    @property
    def rotation(self) -> Array:
        """(3, 3): the frame's axes, as columns, in its parent's."""
        x, y, z, w = self.quat_xyzw.tolist()
        return np.array(
            [
                [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
                [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
                [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
            ]
        )

    @property
    def matrix(self) -> Array:
        """(4, 4): the homogeneous transform."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.rotation, self.position
        return matrix

    @property
    def rotation_vector(self) -> Array:
        """(3,): the axis times the angle [rad], the short way round."""
        x, y, z, w = self.quat_xyzw.tolist()
        sine = math.hypot(x, y, z)
        scale = 2 * math.atan2(sine, abs(w)) / sine if sine else 2.0
        return math.copysign(scale, w) * self.quat_xyzw[:3]

    def inverse(self) -> "Pose":
        """The parent's pose in this frame."""
        return Pose(
            position=-self.position @ self.rotation, quat_xyzw=self.quat_xyzw * (-1, -1, -1, 1)
        )

    def distance_to(self, other: "Pose") -> float:
        """[m] between the two origins."""
        return math.dist(self.position, other.position)

    def angle_to(self, other: "Pose") -> float:
        """[rad] between the two orientations, from 0 to π."""
        a, b = self.quat_xyzw, other.quat_xyzw
        near, far = sorted((math.hypot(*(a - b)), math.hypot(*(a + b))))
        return 4 * math.atan2(near, far)

    def __matmul__(self, other: "Pose") -> "Pose":
        ax, ay, az, aw = self.quat_xyzw.tolist()
        bx, by, bz, bw = other.quat_xyzw.tolist()
        product = (
            aw * bx + ax * bw + ay * bz - az * by,
            aw * by - ax * bz + ay * bw + az * bx,
            aw * bz + ax * by - ay * bx + az * bw,
            aw * bw - ax * bx - ay * by - az * bz,
        )
        return Pose(position=self.position + self.rotation @ other.position, quat_xyzw=product)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pose) and self._numbers() == other._numbers()

    def __hash__(self) -> int:
        return hash(self._numbers())

    def __repr__(self) -> str:
        return f"Pose(position={self.position.tolist()}, quat_xyzw={self.quat_xyzw.tolist()})"

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A Pose is immutable; make a new one.")

    def __getstate__(self) -> tuple[Array, Array]:
        return self.position, self.quat_xyzw

    def __setstate__(self, state: tuple[Array, Array]) -> None:
        for name, array in zip(self.__slots__, state, strict=True):
            array.flags.writeable = False
            object.__setattr__(self, name, array)

    def _numbers(self) -> tuple[float, ...]:
        return (*self.position.tolist(), *self.quat_xyzw.tolist())
