"""`Pose` against scipy's rotations."""

import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from controlsvc import ControlError, Pose


def random_poses(count):
    random = np.random.default_rng(0)
    half_turns = Rotation.from_rotvec(np.pi * np.eye(3))
    for turn in (
        *half_turns,
        Rotation.identity(),
        *Rotation.from_quat(random.normal(size=(count, 4))),
    ):
        yield Pose(position=random.normal(size=3), quat_xyzw=turn.as_quat()), turn


def test_conversions():
    for pose, turn in random_poses(50):
        assert pose.rotation == pytest.approx(turn.as_matrix(), abs=1e-12)
        assert Pose.from_matrix(pose.matrix).matrix == pytest.approx(pose.matrix, abs=1e-12)
        assert np.linalg.norm(pose.rotation_vector) == pytest.approx(turn.magnitude(), abs=1e-12)
        again = Pose.from_rotation_vector(rotation_vector=pose.rotation_vector)
        assert again.rotation == pytest.approx(turn.as_matrix(), abs=1e-12)


def test_products_inverses_and_angles():
    poses = list(random_poses(20))
    for (a, first), (b, second) in zip(poses, reversed(poses), strict=True):
        assert (a @ b.inverse()).matrix == pytest.approx(a.matrix @ np.linalg.inv(b.matrix))
        flipped = Pose(quat_xyzw=-b.quat_xyzw)
        assert a.angle_to(flipped) == pytest.approx((first.inv() * second).magnitude(), abs=1e-12)


def test_a_pose_cannot_be_changed_and_survives_pickling():
    position = np.ones(3)
    pose = Pose(position=position)
    position[0] = 5.0
    with pytest.raises(AttributeError):
        pose.position = position
    with pytest.raises(ValueError, match="read-only"):
        pose.position[0] = 5.0
    assert {pickle.loads(pickle.dumps(pose))} == {Pose(position=(1, 1, 1))}


@pytest.mark.parametrize(
    "arguments",
    [{"position": (1, 2)}, {"position": (0, np.nan, 0)}, {"quat_xyzw": (0, 0, 0, 0)}],
)
def test_bad_numbers_are_named(arguments):
    with pytest.raises(ControlError, match=next(iter(arguments))):
        Pose(**arguments)
