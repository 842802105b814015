"""Works out the gains and limits from the robot."""

import math
from collections.abc import Sequence

import numpy as np

from controlsvc.config.control import max_bandwidth
from controlsvc.config.schema import Group, Robot
from controlsvc.control.barriers.linkage import LinkageLimits
from controlsvc.control.references.knots import Space
from controlsvc.control.tuning import (
    LEVER,
    SHORTEST_RAMP,
    TORQUE_RATE_SHARE,
    JointTuning,
    ToolTuning,
)
from controlsvc.driver import DriverInfo
from controlsvc.mechanics.description import Joint
from controlsvc.mechanics.model import Model
from controlsvc.pose import Array

# Higher is stable at 1 kHz, but turns encoder steps into more torque than a rate limit lets pass.
DEFAULT_BANDWIDTH = 35.0  # [rad/s]
_OBSERVER_LEAD = 1.3  # over a slow loop's bandwidth: the observer predicts, so delay hurts it less
# Shares of the speed limits. A barrier keeps room for model error; the tool's keeps more in a slow
# loop, as it sees a swerve late. A reference at full speed must not lean on the barrier.
_JOINT_ROOM, _TOOL_ROOM, _ROOM_PER_PERIOD, _REFERENCE_ROOM = 0.03, 0.045, 15.0, 0.02

_BRIDGED_PERIODS = 6.5
_DRIVES_VELOCITY_LAG = 0.03  # [s]: drives filter their velocity, and a reply may come late
_MODEL_ERROR, _LOAD_ERROR = 0.03, 0.15  # of a joint's torque limit; of its load

_SWING = 0.07  # [m]


def tune_tool(tuning: ToolTuning, arm: Robot, model: Model) -> None:
    """`arm` is the group alone, and `model` is its."""
    control, limits, rate = arm.settings.control, arm.settings.limits, arm.settings.rate_hz
    speeds = np.array([limits.tool_speed_m_s, limits.tool_speed_rad_s])
    share = 1.0 - max(_TOOL_ROOM, _ROOM_PER_PERIOD / rate)
    tuning.max_speed, tuning.speed = share * speeds, (share - _REFERENCE_ROOM) * speeds
    tuning.acceleration[:] = limits.tool_acceleration_m_s2, limits.tool_acceleration_rad_s2
    tuning.jerk = np.minimum(tuning.acceleration / SHORTEST_RAMP, _easy_jerks(arm, model))
    tuning.max_error[:] = 0.01, 0.01 / LEVER
    tuning.period, tuning.follow_gain = 1.0 / rate, min(15.0, 0.1 * rate)
    tuning.bandwidth = tuning.asked_bandwidth = _bandwidth(arm.groups[0], rate)
    tuning.damping_ratio, tuning.deadband = control.damping_ratio, control.deadband_m
    tuning.cancels_residual = control.cancel_residual
    weight = 9.81 * float(model.link_records()["mass"].sum())
    tuning.contact_force = limits.contact_force_n or max(20.0, 0.3 * weight)
    tuning.contact_speed = limits.contact_speed_m_s
    tuning.collision_force = limits.collision_force_n or 2.0 * tuning.contact_force
    tuning.collision_torque_ratio = limits.collision_torque_ratio


def tune_joints(
    tuning: JointTuning,
    robot: Robot,
    groups: Sequence[Group],
    joints: slice,
    mass: Array,
    drives: DriverInfo,
) -> None:
    """For the tree of `groups` and `joints`, whose H at home is `mass`.

    Where its groups' settings differ, the most careful one counts.
    """
    rate, highest = robot.settings.rate_hz, max_bandwidth(robot.settings.rate_hz)
    tuning.period, tuning.max_bandwidth = 1.0 / rate, highest
    tuning.bandwidth = bandwidth = max(_bandwidth(group, rate) for group in groups)
    tuning.observer_bandwidth = max(bandwidth, min(_OBSERVER_LEAD * bandwidth, DEFAULT_BANDWIDTH))
    tuning.barrier_gain = tuning.tuned_barrier_gain = min(highest, 25.0)
    tuning.posture_damping = min(highest, 20.0)
    tuning.calm_bandwidth = tuning.calm_closing[:] = math.inf
    tuning.friction.fed_share = min(group.control.friction_feedforward for group in groups)
    tuning.load_error = _LOAD_ERROR
    tuning.max_unanswered = min(group.limits.max_unanswered for group in groups)
    tuning.reading_tolerance = min(group.limits.reading_tolerance_m for group in groups)
    tuning.longest_silence, tuning.velocity_lag = _BRIDGED_PERIODS / rate, _velocity_lag(robot)
    _tune_each_joint(tuning, robot, groups, joints)
    # The inertia that each joint meets while the others give way. Damping that would stop it
    # within one period is more than the observer can predict.
    lightest, most_damping = 1.0 / np.diag(np.linalg.inv(mass)), drives.max_damping[joints]
    damping = np.minimum(robot.per_joint("drive_damping")[joints], most_damping)
    tuning.drive_damping = np.minimum(damping, lightest * rate)
    tuning.hold_damping = np.minimum(robot.per_joint("hold_damping")[joints], most_damping)
    tuning.firm_damping = np.maximum(tuning.drive_damping, tuning.hold_damping)
    tuning.hold_stiffness = np.minimum(robot.per_joint("hold_stiffness"), drives.max_stiffness)[
        joints
    ]
    tuning.max_temperature_c[:] = drives.temperature_limits(robot)[joints]
    tuning.has_drive_damping = bool(tuning.drive_damping.any())
    tuning.longest_step = longest_step(tuning, tuning.drive_damping / lightest)


def tune_linkage(limits: LinkageLimits, groups: Sequence[Group], members: Sequence[Joint]) -> None:
    """For the closed chain of `groups`."""
    limits.margin = LEVER * max(group.limits.singularity_margin_rad for group in groups)
    margin = max(group.limits.joint_margin_rad for group in groups)
    for ends, joint in zip(limits.ends, members, strict=False):
        lower, upper = joint.range
        kept = min(margin * (LEVER if joint.prismatic else 1.0), (upper - lower) / 4)
        ends[:] = lower + kept, upper - kept


def longest_step(tuning: JointTuning, slowing: Array) -> float:
    """[s] over which the observer can predict joints that their drives slow at these rates."""
    quickest = max(float(slowing.max()) / 1.5, 4.0 * tuning.observer_bandwidth)
    return max(1.5 * tuning.period, 1.0 / quickest)


def tune_tool_space(space: Space, tuning: ToolTuning) -> None:
    space.joints, space.parts, space.period = False, 2, tuning.period
    space.speed[:2], space.acceleration[:2] = tuning.speed, tuning.acceleration
    space.swing[:2] = _SWING, _SWING / LEVER


def tune_joint_space(space: Space, tuning: JointTuning) -> None:
    n = len(tuning.max_velocity)
    space.joints, space.parts, space.period = True, n, tuning.period
    space.speed[:n] = tuning.barrier_velocity - _REFERENCE_ROOM * tuning.max_velocity
    space.acceleration[:n], space.swing[:n] = tuning.max_acceleration, _SWING / tuning.joint_lever


def _tune_each_joint(
    tuning: JointTuning, robot: Robot, groups: Sequence[Group], joints: slice
) -> None:
    def each(figure: str) -> Array:
        return robot.per_joint(figure)[joints]

    tuning.max_velocity, tuning.max_torque = each("max_velocity"), each("max_torque")
    tuning.max_torque_rate, tuning.rated_torque = each("max_torque_rate"), each("rated_torque")
    tuning.coulomb = tuning.friction.unloaded = tuning.friction.dry = each("coulomb")
    tuning.viscous = tuning.friction.viscous = each("viscous")
    tuning.joint_lever = lever = np.where(each("prismatic"), 1.0, LEVER)
    margin = np.zeros(len(lever))
    for group in groups:
        own, unknown = np.array(group.joints) - joints.start, tuning.unknown_friction
        margin[own] = np.maximum(margin[own], group.limits.joint_margin_rad)
        unknown[own] = np.maximum(unknown[own], group.control.unknown_friction)
    margin = np.minimum(margin * LEVER / lever, (each("upper") - each("lower")) / 4)
    tuning.lower, tuning.upper = each("lower") + margin, each("upper") - margin
    tuning.barrier_velocity = (1.0 - _JOINT_ROOM) * tuning.max_velocity
    tuning.breakaway = (
        2.0 * tuning.coulomb + tuning.unknown_friction + _MODEL_ERROR * tuning.max_torque
    )
    tuning.max_acceleration = each("max_acceleration")
    tuning.joint_braking = 0.7 * tuning.max_acceleration
    tuning.max_joint_error = 0.006 / lever
    tuning.max_joint_correction = 1.5 * tuning.max_acceleration


def _bandwidth(group: Group, rate_hz: float) -> float:
    return group.control.bandwidth_rad_s or min(max_bandwidth(rate_hz), DEFAULT_BANDWIDTH)


def _easy_jerks(robot: Robot, model: Model) -> Array:
    """The tool's linear and angular jerk, in the worst direction at home, that rates allow."""
    home = robot.per_joint("home")
    torques = model.mass_matrix(home) @ np.linalg.pinv(model.jacobian(home), rcond=0.02)
    rates = np.linalg.norm(torques.reshape(-1, 2, 3), axis=2).T / robot.per_joint("max_torque_rate")
    jerks: Array = TORQUE_RATE_SHARE / np.maximum(rates.max(axis=1), 1e-9)
    return jerks


def _velocity_lag(robot: Robot) -> float:
    cutoffs = [bus.velocity_filter_hz or math.inf for bus in robot.settings.buses.values()]
    return _DRIVES_VELOCITY_LAG + 1.0 / (math.tau * min(cutoffs, default=math.inf))
