"""Stops in each posture of a tour, and reads the force sensor there."""

from collections.abc import Callable

import numpy as np

from controlsvc.client.arm import Arm
from controlsvc.commissioning.excitation import Tour, on_springs, reach
from controlsvc.commissioning.sensor_fit import StillPose
from controlsvc.config.schema import Robot
from controlsvc.errors import MoveFailed, Refused
from controlsvc.pose import Array
from controlsvc.protocol.state import fault_text

_SETTLING_S, _READING_S = 0.6, 0.4
_READINGS = 40


def read_in_poses(
    arm: Arm, robot: Robot, tour: Tour, report: Callable[[str], None]
) -> list[StillPose]:
    """Make the tour, and leave the arm where it was found; switched off, if it was and can be.

    `arm` and `robot` are the tour's group alone.
    """
    found, poses = arm.state(), []
    # A joint that lies on its stop can read a hair beyond it.
    start = found.q.clip(robot.per_joint("lower"), robot.per_joint("upper"))
    arm.enable()
    with on_springs(arm, tour):
        for number, goal in enumerate(tour.postures, start=1):
            report(f"Measuring, pose {number} of {len(tour.postures)}")
            _go(arm, tour, goal)
            poses.append(_read_here(arm))
        report("Moving back")
        try:
            _go(arm, tour, tour.postures[0])
            _go(arm, tour, start)
            if found.mode == "disabled":
                arm.sleep(_SETTLING_S)
                arm.disable()
        except (Refused, MoveFailed) as error:  # the measurements are whole, and worth keeping
            report(f"The arm is still on. {error.message}")
    return poses


def _go(arm: Arm, tour: Tour, goal: Array) -> None:
    try:
        reach(arm, tour, goal)
    except MoveFailed as error:
        if error.code != "blocked":
            raise
        reach(arm, tour, arm.state().q)  # slacken the springs, which do not oppose friction
        arm.set_joint_impedance(None)
        reach(arm, tour, goal)


def _read_here(arm: Arm) -> StillPose:
    arm.sleep(_SETTLING_S)
    times, postures, readings = [], [], []
    for _ in range(_READINGS):
        arm.sleep(_READING_S / _READINGS)
        state = arm.state()
        if (fault := state.fault) is not None:
            raise MoveFailed(fault_text(fault), code="faulted")
        assert state.sensor is not None
        times.append(state.time)
        postures.append(state.q)
        readings.append(state.sensor.reading)
    return StillPose(float(np.mean(times)), np.mean(postures, axis=0), np.mean(readings, axis=0))
