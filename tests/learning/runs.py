"""Runs of a lockstep arm that are compared bit for bit."""

from contextlib import suppress

import numpy as np

from controlsvc import Pose
from controlsvc.errors import Refused


def fingerprint(arm):
    """All that the controller gives out, and the truth."""
    plant = arm.plant
    parts = [arm.controller.record, plant.table, plant.link_q, np.array(arm.now())]
    if hasattr(plant, "scene"):
        parts += [plant.data.qpos, plant.data.qvel]
    return b"".join(part.tobytes() for part in parts)


def tools(arm):
    return [arm.group(name) for name in arm.describe().groups] or [arm]


def wander(arm, steps=6):
    """Stream each tool and its gripper. Returns a fingerprint after each step."""
    prints, starts = [], [tool.state().pose for tool in tools(arm)]
    for step in range(steps):
        for tool, start in zip(tools(arm), starts, strict=True):
            shift = 0.01 * np.sin(0.5 * step * np.arange(1, 4))
            with suppress(Refused):
                tool.servo(Pose(position=start.position + shift, quat_xyzw=start.quat_xyzw))
                tool.gripper(0.01 * (step % 4), 5.0)
        arm.sleep(0.05)
        prints.append(fingerprint(arm))
    return prints


def work(arm):
    """From a new arm: switch on, move the joints and the tools, and stream."""
    arm.enable()
    arm.move_joints(arm.describe().home, 2.0, wait=False)
    arm.sleep(0.3)
    for tool in tools(arm):
        tool.move_to(Pose(position=[0, 0, 0.01]), relative_to="base", wait=False)
    arm.sleep(0.1)
    return [fingerprint(arm), *wander(arm)]
