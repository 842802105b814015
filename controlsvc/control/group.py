"""What the control of one group remembers from tick to tick."""

from enum import IntEnum

from controlsvc.control.estimation.payload import PayloadWatch
from controlsvc.control.laws.press import Press
from controlsvc.control.laws.torque import SentTorque
from controlsvc.control.references.knots import Space
from controlsvc.control.references.motion import Motion
from controlsvc.control.references.moves import Line
from controlsvc.control.references.stream import Stream
from controlsvc.control.tuning import ToolTuning
from controlsvc.control.walls import Walls
from controlsvc.jit import kernel
from controlsvc.layout import Array2, Array6, JointFlags, Layout, PerJoint, Rows
from controlsvc.names import Law


class Activity(IntEnum):
    """What the torque does. A mode may use several: `hold` stays in the space that it was in.

    The groups of a tree are OFF, LOWER or DAMP together.
    """

    OFF = 0
    JOINT = 1
    CARTESIAN = 2
    FREEDRIVE = 3
    LOWER = 4
    DAMP = 5
    TORQUE = 6  # the client's own law


class Source(IntEnum):
    """Where the target comes from."""

    BRAKE = 0  # it slows to rest and stays
    MOVE = 1
    STREAM = 2
    TWIST = 3
    GRASP = 4  # the reference is written for both tools that carry an object
    COUPLED = 5  # it leads or follows another arm, under a given law
    FOLLOW = 6  # a rolling base, after a tool, whose law may move it too


class Gains(IntEnum):
    """How firmly the joints are held."""

    TUNED = 0
    CAUTIOUS = 1  # after a fault, which high gains may have caused
    SOFT = 2  # after a collision


class GroupControl(Layout):
    """Joint arrays are the tree's."""

    spans: JointFlags  # the joints that lead to its tool
    owns: JointFlags  # those of them that its law drives in this tick
    tuning: ToolTuning
    # Set between ticks, by `Steering`.
    activity: Activity
    source: Source
    gains: Gains
    law: Law
    joint_spring: bool
    gripper: Array2  # the wanted width [m] and force [N]
    # The tool's reference. In joint space it follows that of the joints.
    target: Motion
    allowed_target: Motion
    reference: Motion
    error: Array6  # from the tool to that, on the axes of its task
    remaining: float  # [m] from the arm to its target, with angles times LEVER
    gap: float  # [m] to its reference, likewise
    speed: float  # [m/s]
    out_of_reach: bool  # much of the gap lies in directions that are lost
    settled: bool  # at a reference that is at rest, within the deadband
    too_fast_until: float
    beyond_ends: int  # a bit for each joint whose target is out of its range
    # From its law.
    spring: bool  # which is an impedance
    push: PerJoint  # the torque that could press on an obstacle at standstill
    push_share: float  # of that, which the contact cap allows
    press: Press
    walls: Walls
    payload: PayloadWatch
    line: Line
    sent_torque: SentTorque
    extra_torque: SentTorque
    has_posture: bool  # that a client has chosen
    tool_space: Space
    joint_space: Space
    stream: Stream


@kernel
def is_tracking(activity: int) -> bool:
    return activity == Activity.JOINT or activity == Activity.CARTESIAN


@kernel
def is_held(activity: int) -> bool:
    """Whether a loop that is too slow for the law holds the joints in its place."""
    return is_tracking(activity) or activity == Activity.TORQUE


@kernel
def share_out(groups: Rows[GroupControl], count: int) -> None:
    """Give each of a tree's `count` joints to the group with the best claim on it."""
    for i in range(count):
        owner, best = 0, -1
        for g in range(len(groups)):
            claim = _claim(groups[g]) if groups[g].spans[i] else -1
            if claim > best:
                owner, best = g, claim
        for g in range(len(groups)):
            groups[g].owns[i] = g == owner


@kernel
def _claim(group: GroupControl) -> int:
    """Joint space names each joint's place. Tools can be kept in theirs by other joints."""
    if group.activity == Activity.TORQUE:
        return 6
    if group.activity == Activity.JOINT:
        return 5 if group.source == Source.BRAKE else 6
    if group.activity == Activity.CARTESIAN:
        return (1 if group.law == Law.IMPEDANCE else 3) + (0 if group.settled else 1)
    return 0
