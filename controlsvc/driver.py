"""The interface between the loop and whatever moves the arm.

Drivers speak SI, on the joint side, and know nothing of control. Each tick the loop calls
`read`, computes, and calls `write`. Neither may block, log or raise because of what a bus or a
drive does: trouble is reported in the sample.
"""

from abc import ABC, abstractmethod
from enum import IntEnum
from importlib.metadata import entry_points
from itertools import zip_longest
from typing import Annotated, Any, ClassVar, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from controlsvc.config.driven import driven_robot
from controlsvc.config.schema import Robot
from controlsvc.config.simulation import PlantName
from controlsvc.errors import DriverError, InvalidInput, shown
from controlsvc.layout import (
    BUSES,
    GROUPS,
    INPUT_JOINTS,
    INPUTS,
    JOINTS,
    SENSORS,
    JointFlags,
    Layout,
    PerJoint,
)
from controlsvc.pose import Array

BUS_COUNTERS = ("sent", "received", "lost", "stray", "errors")


class SensorStatus(IntEnum):
    """Of a force sensor's newest reading. Only ever appended to."""

    NONE = 0  # there has been none
    SOUND = 1
    SATURATED = 2
    INVALID = 3


class Sample(Layout):
    """Views of one SAMPLE record, cut to the robot's joints. Fill them in place.

    `gripper` and `gripper_error` are those of the first group, and so of a robot that has one.
    """

    q: PerJoint  # unwrapped; the last known value while replies are lost
    qd: PerJoint
    torque: PerJoint  # as the drive reports it
    age: PerJoint  # [s] from when q was measured to the `now` of this read
    temperature: Annotated[NDArray[np.float32], JOINTS]  # [°C]; 0 where there is no sensor
    unanswered: Annotated[NDArray[np.int32], JOINTS]  # requests in a row, after draining
    error: Annotated[NDArray[np.int32], JOINTS]  # 0, or a key of DriverInfo.error_names
    powered: JointFlags  # the drive is on and follows commands
    grippers: Annotated[Array, GROUPS, 2]  # width [m] and force [N], a row a group
    gripper_errors: Annotated[NDArray[np.int32], GROUPS]
    bus_counters: Annotated[NDArray[np.int64], BUSES, len(BUS_COUNTERS)]
    # A row for each of the robot file's sensors.
    wrenches: Annotated[Array, SENSORS, 6]  # [N, N m] as it reads them, in its own axes
    wrench_ages: Annotated[Array, SENSORS]  # [s] from when that arrived to the `now` of this read
    wrench_statuses: Annotated[NDArray[np.int32], SENSORS]  # a SensorStatus
    # A row for each of `robot.inputs`.
    input_q: Annotated[Array, INPUTS, INPUT_JOINTS]  # as the follower's joints count
    input_triggers: Annotated[Array, INPUTS]  # from 0, released, to 1
    input_buttons: Annotated[NDArray[np.int32], INPUTS]  # bits 0 and 1
    input_ages: Annotated[Array, INPUTS]  # [s] of its oldest reading; infinite without a sound one

    def __init__(self, joint_count: int, record: NDArray[Any] | None = None) -> None:
        super().__init__(None if record is None else record.view(self.dtype), {JOINTS: joint_count})
        self.record = self.array.view(SAMPLE)
        self.gripper, self.gripper_error = self.grippers[0], self.gripper_errors[:1]
        self.state = _rows(self.q, 3)  # q, qd and torque

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (len(self.q), self.array)


class DriveCommand(Layout):
    """Views of one COMMAND record, cut to the robot's joints. It is reused: copy what you keep.

    A drive applies torque + stiffness (position - q) + damping (velocity - qd). `gripper` is the
    first group's.
    """

    torque: PerJoint
    position: PerJoint
    velocity: PerJoint
    stiffness: PerJoint  # at most DriverInfo.max_stiffness
    damping: PerJoint  # at most DriverInfo.max_damping
    grippers: Annotated[Array, GROUPS, 2]  # width [m] and force [N]; force 0 leaves one slack
    # Whether the drives should be on. The driver works toward it over as many ticks as it
    # needs. A drive that went off by itself stays off until `recoveries` changes.
    power: Annotated[NDArray[np.bool_], 1]
    # Counts clear_fault requests. On a change the driver reopens lost buses and clears
    # errors, without disturbing the drives that work.
    recoveries: Annotated[NDArray[np.int64], 1]

    def __init__(self, joint_count: int, record: NDArray[Any] | None = None) -> None:
        super().__init__(None if record is None else record.view(self.dtype), {JOINTS: joint_count})
        self.record = self.array.view(COMMAND)
        self.gripper = self.grippers[0]
        self.law = _rows(self.torque, 5)  # torque, position, velocity, stiffness and damping

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (len(self.torque), self.array)


def _with_first_gripper(layout: type[Layout]) -> np.dtype[Any]:
    """Its dtype, in which `gripper` and `gripper_error` are the first group's too."""
    fields: dict[str, Any] = dict(layout.dtype.fields or {})
    for name, length in ("gripper", 2), ("gripper_error", 1):
        if every := fields.get(f"{name}s"):
            fields[name] = (every[0].base, (length,)), every[1]
    formats, offsets = zip(*fields.values(), strict=True)
    size = layout.dtype.itemsize
    return np.dtype({"names": [*fields], "formats": formats, "offsets": offsets, "itemsize": size})


SAMPLE, COMMAND = _with_first_gripper(Sample), _with_first_gripper(DriveCommand)


def _rows(first: NDArray[Any], count: int) -> NDArray[Any]:
    """One (count, n) view of the per-joint field `first` and those that follow it."""
    strides = (JOINTS.capacity * first.itemsize, first.itemsize)
    return np.lib.stride_tricks.as_strided(first, (count, len(first)), strides)


class DriverInfo(msgspec.Struct, frozen=True, kw_only=True):
    """What an open driver can do."""

    max_stiffness: tuple[float, ...]  # a joint; 0 where the drive takes a torque only
    max_damping: tuple[float, ...]
    error_names: dict[int, str] = {}
    bus_names: tuple[str, ...] = ()  # the rows of the sample's bus_counters
    # A joint, or empty: any hotter, and the arm must be lowered while its drive still has the
    # torque for that. None where the drive does not say.
    max_temperature_c: tuple[float | None, ...] = ()

    def temperature_limits(self, robot: Robot) -> list[float]:
        """[°C] a joint: the lower of the robot file's limit and the drive's."""
        return [
            joint.max_temperature_c if own is None else min(joint.max_temperature_c, own)
            for joint, own in zip_longest(robot.joints, self.max_temperature_c)
        ]


class DriverOptions(msgspec.Struct, frozen=True, kw_only=True):
    """What the command line, or a test, chooses about a driver."""

    plant: PlantName = "exact"
    devices: dict[str, str] = {}  # by bus name, in place of the robot file's
    lockstep: bool = False  # `now` is a virtual clock: start no process and never sleep
    uncalibrated: bool = False  # start wherever the joints seem to be, and never switch on
    scene: str | None = None  # an MJCF file, or a shipped one's name, to put the robot in


class Driver(ABC):
    """The arm's drives, real or simulated. `now` is in seconds, from any origin."""

    takes_scene: ClassVar[bool] = False  # it acts on `options.scene`

    def __init__(self, robot: Robot, options: DriverOptions) -> None:
        self.robot = robot
        self.options = options

    @abstractmethod
    def open(self) -> DriverInfo:
        """Connect, compile and run the start-up checks, with the drives off.

        May take time, but every wait has a deadline. Raises DriverError, leaving nothing open.
        The first `read` after it gives a whole sample.
        """

    @abstractmethod
    def read(self, now: float, sample: Sample) -> None:
        """Put the newest feedback into `sample`, which is the same object at every call."""

    @abstractmethod
    def write(self, now: float, command: DriveCommand) -> None:
        """Send `command`, or drop it: a torque is never queued or sent again."""

    @abstractmethod
    def close(self) -> None:
        """Let go of the buses, and send no command: drives left on meet their timeout.

        Drives that are off may first be given back the settings that `open` found in them.
        """


def default_driver(scene: object) -> Literal["sim", "mujoco"]:
    """For a user who chose none: the simplest that can do the job."""
    return "sim" if scene is None else "mujoco"


def make_driver(name: str, robot: Robot, options: DriverOptions) -> Driver:
    """The driver registered as `name` in the entry-point group `controlsvc.drivers`, unopened."""
    registered = entry_points(group="controlsvc.drivers")
    if name not in registered.names:
        raise DriverError(
            f"There is no driver {shown(name)}. Choose from {', '.join(sorted(registered.names))}.",
            code="unknown_driver",
        )
    make = registered[name].load()
    if options.scene is not None and not getattr(make, "takes_scene", False):
        raise InvalidInput(
            f"The driver {shown(name)} cannot put the robot in a scene. "
            "Choose the driver mujoco or emulated, or leave out the scene.",
            code="bad_scene",
        )
    driver: Driver = make(driven_robot(robot), options)
    return driver
