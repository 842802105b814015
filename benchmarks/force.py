"""Force control, for docs/performance.md. Lockstep on the geared plant, so the figures repeat.

The arm presses with 10 N through the emulated drives and sensor, and slides 10 cm in 2 s with a
friction coefficient of 0.3. The true gears and a load_friction of 0.25 are declared, and the masses
are 10 % wrong. The gains were chosen in another posture and direction.
"""

import math
import sys
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from benchmarks.accuracy import table
from benchmarks.scenarios import Trial, altered, shifted, with_gears
from controlsvc import Pose
from controlsvc.config.sensors import SensorSettings
from controlsvc.errors import MoveFailed, Refused
from controlsvc.loading.sensors import with_sensors
from controlsvc.pose import Array
from controlsvc.robot import Robot, build_description
from controlsvc_drivers.plant import Surface

FORCE = 10.0  # [N]
PUSH = {"wrench": (0, 0, -FORCE, 0, 0, 0), "force_axes": ("z",)}
_FRICTION, _SLIP = 0.3, 0.005  # of the surface; [m/s] over which a soft one's turns round
_GAP = 0.005  # [m] from the tool down to the surface


def with_sensor(robot: Robot | str, family: str = "ati", **keys: Any) -> Robot:
    """`robot` with a sensor named wrist, which carries its last link."""
    robot = altered(robot)
    description = build_description(robot)
    frame = description.joints[robot.joint_names[-1]].child
    sensors = {"wrist": SensorSettings(frame=frame, family=family, **keys)}
    robot = replace(robot, settings=replace(robot.settings, sensors=sensors))
    return with_sensors(robot, description)


def with_true_gears(robot: Robot | str) -> Robot:
    """`robot` with about the gears that `identify` finds on the geared plant."""
    return with_gears(altered(robot), 1.0, load_friction=0.25)


class Table:
    """A level surface just under the tool, of `stiffness` [N/m]; a soft one has no damping."""

    def __init__(self, arm: Trial, stiffness: float = math.inf) -> None:
        self._arm, self._stiffness = arm, stiffness
        self._height = arm.true_pose().position[2] - _GAP
        if stiffness == math.inf:
            arm.plant.surfaces = [Surface(point=(0.0, 0.0, self._height), friction=_FRICTION)]
        else:
            arm.on_tick.append(self._spring)

    def force(self) -> float:
        """[N] that it truly bears."""
        return float(self._arm.plant.contact_force[2] + self._arm.plant.external_wrench[2])

    def remove(self) -> None:
        self._arm.plant.surfaces, self._height = [], -math.inf

    def _spring(self) -> None:
        arm, velocity = self._arm, tool_velocity(self._arm)
        # The force lasts a period, so it is that of the period's middle.
        depth = self._height - arm.true_pose().position[2] - velocity[2] * arm.period / 2
        pressure = self._stiffness * max(depth, 0.0)
        rubbing = -_FRICTION * pressure * velocity[:2] / max(math.hypot(*velocity[:2]), _SLIP)
        arm.plant.external_wrench[:3] = *rubbing, pressure


def tool_velocity(arm: Trial) -> Array:
    return arm.model.twist(arm.plant.link_q, arm.plant.link_qd)[:3]


def speed_of(arm: Trial) -> float:
    return math.hypot(*tool_velocity(arm))


class Slide(NamedTuple):
    rms_n: float  # of the force's error while sliding
    largest_n: float
    lasting_n: float  # the largest of its means over 20 ms
    speed_m_s: float  # the tool's highest, once the surface is gone


def press_and_slide(arm: Trial, stiffness: float, way: Any = (0, 0.1, 0)) -> Slide:
    """Press, slide along `way` [m] in 2 s, and press on for 0.4 s without the surface."""
    if arm.robot.settings.sensors:
        arm.tare()
    start, surface = arm.state().reference_pose, Table(arm, stiffness)
    forces = arm.watch(surface.force)
    arm.stream(2.0, lambda: arm.servo(start, **PUSH))
    began, landed = arm.now(), len(forces)

    def slid() -> tuple[Pose, Array]:
        phase = np.pi * min((arm.now() - began) / 2.0, 1.0)
        twist = np.pi / 4 * np.sin(phase) * np.array((*way, 0, 0, 0))
        return shifted(start, (1 - np.cos(phase)) / 2 * np.array(way)), twist

    arm.stream(2.0, lambda: arm.servo(*slid(), time=arm.now(), **PUSH))
    errors = np.array(forces[landed:]) - FORCE
    surface.remove()
    speeds = arm.watch(lambda: speed_of(arm))
    arm.stream(0.4, lambda: arm.servo(*slid(), time=arm.now(), **PUSH))
    count = round(0.02 / arm.period)
    means = np.convolve(errors, np.full(count, 1 / count), "valid")
    rms = np.sqrt(np.mean(errors**2))
    return Slide(*map(float, (rms, abs(errors).max(), abs(means).max(), max(speeds))))


# Not the slide that the gains were chosen on, which went 10 cm along +y from home.
_AWAY = 0.15  # [rad] of each joint from home, in turn to either side
_WAYS = (0.06, -0.08, 0.0), (-0.08, -0.06, 0.0)
_SURFACES = {"2,000 N/m": 2000.0, "10,000 N/m": 10_000.0, "rigid": math.inf}


def ready(name: str, family: str | None) -> Trial:
    """Near home on the geared plant, with its gears declared. The Panda has no emulators."""
    robot = with_true_gears(name) if family is None else with_sensor(with_true_gears(name), family)
    arm = Trial(robot, "geared", "mujoco" if name == "panda" else "emulated")
    arm.enable()
    posture = robot.per_joint("home") + _AWAY * (-1) ** np.arange(len(robot.joints))
    with suppress(MoveFailed):  # it may stop a millimetre short
        arm.move_joints(posture, speed=1.5)
    arm.sleep(0.3)
    return arm


def slides(names):
    for name in names:
        for family in "bota" if name == "openarm" else "ati", None:
            for label, stiffness in [*_SURFACES.items()][0 if family else -1 :]:
                head, runs = (f"`{name}`", family or "none", label), []
                try:
                    for way in _WAYS:
                        runs.append(press_and_slide(arm := ready(name, family), stiffness, way))
                except Refused:
                    yield *head, f"`{arm.state().fault.code}`", "", "", ""
                    continue
                worst = Slide(*np.max(runs, axis=0))
                errors = (f"{n:.2f} N" for n in (worst.rms_n, worst.lasting_n, worst.largest_n))
                yield *head, *errors, f"{worst.speed_m_s:.2f} m/s"


if __name__ == "__main__":
    heads = (
        "Robot",
        "Sensor",
        "Surface",
        "Error, RMS",
        "Over 20 ms",
        "In one tick",
        "Top speed once it is gone",
    )
    table(heads, slides(sys.argv[1:] or ("yam", "openarm", "panda")))
