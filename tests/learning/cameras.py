"""Checks of a scene's images, for a process whose MUJOCO_GL is set."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from controlsvc import Pose
from controlsvc.errors import InvalidInput
from controlsvc.testing import Lockstep
from tests.learning.runs import wander
from tests.service.live import fails_with

# The camera of table.xml, with MuJoCo's default of 45° from top to bottom.
EYE, RIGHT, UP = np.array([[0.85, 0, 0.45], [0, 1, 0], [-0.5, 0, 0.866]])


def projected(point, width, height):
    way = point - EYE
    scale = height / 2 / np.tan(np.pi / 8) / (way @ np.cross(UP, RIGHT))
    return (height - 1) / 2 - scale * (way @ UP), (width - 1) / 2 + scale * (way @ RIGHT)


def red_spot(image):
    red, green, _ = image.astype(int).transpose(2, 0, 1)
    return np.argwhere(red > 2 * green + 20).mean(axis=0)


def sees():
    arm, blind = (Lockstep("yam", scene="table.xml") for _ in range(2))
    home = arm.describe().home
    for seed, place, size in (
        (None, [0.3, 0.15, 0.01], (160, 120)),
        (1, [0.4, -0.1, 0.01], (700, 500)),
    ):
        for each in arm, blind:
            each.reset(home, seed)
            each.plant.scene.body("cube").pose = Pose(position=place)
        image = arm.image("front", *size)
        assert image.shape == (size[1], size[0], 3)
        assert red_spot(image) == pytest.approx(projected(np.array(place), *size), abs=1.5)
        assert wander(arm, 2) == wander(blind, 2)
    for bad in ("back",), (None, 0, 10), (None, 10, 10**6):
        with pytest.raises(InvalidInput):
            arm.image(*bad)

    with gymnasium.make("controlsvc.gym:Lift-v0", camera="front", render_mode="rgb_array") as env:
        check_env(env.unwrapped)
        seen = env.reset(seed=1)[0]
        assert red_spot(seen["image"]) == pytest.approx(
            projected(seen["cube"][:3], 128, 96), abs=1.5
        )
    assert np.array_equal(arm.image(None, 700, 500), arm.image("front", 700, 500))
    assert red_spot(arm.image(None, 700, 500)) == pytest.approx(red_spot(image), abs=1)
    arm.close()
    with Lockstep("yam", scene="peg.xml") as arm:  # which has no camera
        assert arm.image().std() > 5


def cannot_see():
    with fails_with("cannot_render"):
        Lockstep("yam", scene="table.xml").image()
    with fails_with("bad_scene"):
        Lockstep("yam").image()
