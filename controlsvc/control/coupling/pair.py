"""What a coupling remembers from tick to tick."""

from typing import Annotated

from controlsvc.control.coupling.smoothing import Derivative
from controlsvc.control.references.motion import JointMotion, Motion
from controlsvc.control.task import Task
from controlsvc.layout import JOINTS, Array3, Layout, Matrix3, PerJoint, Rows
from controlsvc.mechanics.records import BodyRecord
from controlsvc.names import Phase


class Spring(Layout):
    """A coupled group's gains. One a joint, so that the two arms are passive together."""

    stiffness: PerJoint
    damping: PerJoint
    in_drive: PerJoint  # the part of that which has no delay
    rate: float  # [1/s]: the stiffness over the damping


class Lead(Layout):
    """The leader's joints, as they are now."""

    q: PerJoint
    qd: PerJoint
    # Of a leader that is only read.
    reading: PerJoint  # the last
    reading_age: float
    usual_age: float
    stalled: float  # [s] that the loop has missed since that reading
    filtered: JointMotion  # as of that long ago
    # Of a reading that has leapt.
    joint: int
    leap: float
    allowed: float


class Mapping(Layout):
    """From where the leader is to where the follower is asked to be."""

    # From joint to joint, the leader's position plus both of these.
    kept: PerJoint
    closing: PerJoint  # which the approach takes to zero
    closing_speed: float
    # From tool to tool.
    scale: float  # 0 from joint to joint
    origin: Array3  # where the leader at the robot's origin would put the follower
    turn: Matrix3  # the follower's rotation in the leader's tool frame
    posture: PerJoint  # toward which the joints go where the tool leaves them free
    asked: Motion
    tool: Task  # the follower's, with directions that fade out sooner
    bodies: Annotated[Rows[BodyRecord], JOINTS]  # scratch
    acceleration: Derivative


class Following(Layout):
    spring: Spring
    short: PerJoint  # of the reference
    passed: PerJoint  # the part of the spring's torque that friction has let through
    # Smoothed.
    wanted_velocity: PerJoint
    velocity: PerJoint


class Feel(Layout):
    """Of a leader that has drives."""

    spring: Spring
    doubt: float  # of each joint's load, that its model may miss by
    share: float  # of the follower's spring, that is felt now
    bearable: float  # the most of it that this leader's own gains carry
    at_limit: float  # from 0 to 1, as the follower meets a limit
    # Of the follower's spring and damper, as torques of the leader.
    pull: PerJoint
    slip: PerJoint
    fresh: bool  # it has just been engaged
    relief: PerJoint
    load: float  # [N] that it bore beyond its model and that doubt, before it was freed
    handled: float  # [rad] that it has been moved since
    stroke: PerJoint  # how far each joint has gone one way
    brake: PerJoint
    last_q: PerJoint
    way: PerJoint  # from -1 to 1: that each joint last went, and so that its friction opposes
    velocity: PerJoint  # smoothed
    acceleration: Derivative
    drag: Motion
    drag_until: float
    scratch: PerJoint


class Grip(Layout):
    led: bool
    met: bool  # the follower's gripper has taken up the leader's width
    way: float  # [m] that it had to go to that in the last tick


class Pair(Layout):
    phase: Phase
    # Groups, their trees and a row of the sample's inputs; -1 for none.
    leader: int
    leader_tree: int
    follower: int
    follower_tree: int
    input: int
    feedback: float
    relative: bool
    lead: Lead
    mapping: Mapping
    following: Following
    feel: Feel
    grip: Grip
