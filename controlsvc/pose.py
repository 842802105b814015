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
    if not all(map(math.isfinite, vector.tolist())):  # for so few, quicker than numpy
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


def quaternion_of(rotation: Array) -> list[float]:
    """x, y, z and w of a (3, 3) that is known to be a rotation."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation.tolist()
    # This is 4 q qᵀ. Any row is a multiple of q; the largest loses the fewest digits.
    outer = (
        (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
        (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
    )
    diagonal = [outer[i][i] for i in range(4)]
    row = outer[diagonal.index(max(diagonal))]
    norm = math.hypot(*row)
    return [part / norm for part in row]


def _checked_rotation(matrix: Array) -> Array:
    if not (np.allclose(matrix @ matrix.T, np.eye(3), atol=1e-3) and np.linalg.det(matrix) > 0):
        raise InvalidInput("The upper left 3 by 3 of matrix must be a rotation.")
    return matrix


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
        norm = check_quaternion("quat_xyzw", quaternion.tolist())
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
        return cls(position=m[:3, 3], quat_xyzw=quaternion_of(_checked_rotation(m[:3, :3])))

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
        x, y, z, w = self.quat_xyzw.tolist()
        return Pose(position=-self.position.dot(self.rotation), quat_xyzw=(-x, -y, -z, w))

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
        return Pose(position=self.position + self.rotation.dot(other.position), quat_xyzw=product)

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
        position, quaternion = state
        position.setflags(write=False)
        quaternion.setflags(write=False)
        object.__setattr__(self, "position", position)
        object.__setattr__(self, "quat_xyzw", quaternion)

    def _numbers(self) -> tuple[float, ...]:
        return (*self.position.tolist(), *self.quat_xyzw.tolist())


def unchecked_pose(position: Array, quat_xyzw: Array) -> Pose:
    """It takes the two arrays as they are, and makes them read-only."""
    pose = Pose.__new__(Pose)
    pose.__setstate__((position, quat_xyzw))
    return pose
