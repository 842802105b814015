"""Gains and limits as the kernels read them."""

from controlsvc.control.friction import Friction
from controlsvc.jit import kernel
from controlsvc.layout import Array2, Array6, Layout, PerJoint
from controlsvc.mechanics.spatial import Spatial
from controlsvc.mechanics.vectors import norm

LEVER = 0.2  # [m]: where a length and an angle must be compared, a radian counts as this
TORQUE_RATE_SHARE = 0.6  # that a reference's jerk may take
SHORTEST_RAMP = 0.025  # [s] for a reference to reach full acceleration


@kernel
def extent(v: Spatial) -> float:
    """[m or m/s]: the larger of a displacement's or a twist's two parts, by `LEVER`."""
    return max(norm(v[0]), LEVER * norm(v[1]))


class JointTuning(Layout):
    """Of a tree."""

    lower: PerJoint  # within the margin
    upper: PerJoint
    max_velocity: PerJoint
    barrier_velocity: PerJoint
    max_acceleration: PerJoint
    max_torque: PerJoint
    max_torque_rate: PerJoint
    rated_torque: PerJoint
    max_temperature_c: PerJoint
    friction: Friction
    coulomb: PerJoint  # the most of all that dry friction on each joint, and of the viscous
    viscous: PerJoint
    unknown_friction: PerJoint
    breakaway: PerJoint  # a torque that neither friction nor the model's error accounts for
    drive_damping: PerJoint  # these three within what the drives can do
    hold_stiffness: PerJoint
    hold_damping: PerJoint
    firm_damping: PerJoint  # the most that a drive may damp
    joint_braking: PerJoint
    joint_stiffness: PerJoint
    joint_lever: PerJoint  # [m] for each unit of the joint's travel
    max_joint_error: PerJoint
    max_joint_correction: PerJoint
    has_drive_damping: bool
    period: float
    bandwidth: float  # the highest of its groups'
    max_bandwidth: float
    observer_bandwidth: float
    barrier_gain: float
    tuned_barrier_gain: float  # `barrier_gain` falls below it in a slow loop
    posture_damping: float
    load_error: float  # of a joint's load, that the model may miss by
    # What the gears bear; see calming.py.
    calm_bandwidth: float
    calm_closing_rate: float
    calm_closing: Array2  # the most linear and angular speed that this rate may ask for
    ripple_time: float  # [s]: quicker changes of the residual are not opposed
    swing_time: float  # [s]: nor is the damping of quicker swings sent as a torque
    max_unanswered: float
    longest_step: float  # [s] over which the observer can predict
    longest_silence: float  # [s] of a drive that it bridges
    reading_tolerance: float
    velocity_lag: float  # [s] by which a velocity reading may trail its position


class ToolTuning(Layout):
    """Of a group. Pairs are linear, then angular."""

    max_speed: Array2
    speed: Array2  # of the reference
    acceleration: Array2
    jerk: Array2
    max_error: Array2  # that the Λ laws act on
    stiffness: Array6
    period: float
    asked_bandwidth: float
    bandwidth: float  # in force
    closing_rate: float  # [1/s]: the stiffness that a drive's damping carries, over that damping
    follow_gain: float
    damping_ratio: float
    joint_damping_ratio: float
    deadband: float
    contact_force: float
    contact_speed: float
    collision_force: float
    collision_torque_ratio: float
    cancels_residual: bool
