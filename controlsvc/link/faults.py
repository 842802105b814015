"""What can latch a fault, and how each is told to the user."""

from enum import IntEnum

from controlsvc.config.schema import Robot
from controlsvc.driver import DriverInfo
from controlsvc.errors import escaped


class FaultCode(IntEnum):
    """Only ever appended to. The lower-case name is the stable code."""

    NONE = 0
    OVERSPEED = 1
    MISSED_TICKS = 2
    INFEASIBLE_LIMITS = 3
    TORQUE_RATE_SATURATED = 4
    COLLISION = 5
    OVERHEAT = 6
    OVERLOAD = 7
    RUNAWAY = 8
    DRIVE_ERROR = 9
    DRIVE_SILENT = 10
    DRIVE_OFF = 11
    NOT_FINITE = 12
    INTERNAL_ERROR = 13
    BAD_READING = 14
    JOINT_STUCK = 15
    ENCODER_REVERSED = 16
    WRONG_GRAVITY = 17
    SENSOR_STALE = 18
    SENSOR_SATURATED = 19
    SENSOR_INVALID = 20
    SENSOR_IMPLAUSIBLE = 21
    LEADER_SILENT = 22
    LEADER_JUMPED = 23
    LOOP_OPEN = 24
    WHEELS_DISAGREE = 25
    WHEEL_STUCK = 26
    BASE_OVERSPEED = 27


# For each fault: what happened and what the arm does about it, then the remedy.
_TEXTS = {
    FaultCode.OVERSPEED: (
        "{joint} reached {value:.2f} {unit}/s; its limit is {limit:.2f} {unit}/s "
        "({key}.max_velocity). The arm brakes and holds.",
        "Find what pushed the arm, or correct the payload",
    ),
    FaultCode.MISSED_TICKS: (
        "The loop stalled for {value:.3f} s while the arm moved; its limit is {limit:.3f} s "
        "(limits.max_stall_s). The arm brakes and holds.",
        "Run `controlsvc check` and mend the real-time set-up, or lower rate_hz",
    ),
    FaultCode.INFEASIBLE_LIMITS: (
        "For {value:.2f} s no torque could keep all limits; {limit:.2f} s is allowed. "
        "The arm brakes and holds.",
        "Check the payload, and that the workspace, table and torque limits leave room",
    ),
    FaultCode.TORQUE_RATE_SATURATED: (
        "The torque of {joint} changed at its rate limit for {value:.2f} s; {limit:.2f} s is "
        "allowed ({key}.max_torque_rate). The arm brakes and holds.",
        "Lower the gains, or look for a noisy encoder",
    ),
    FaultCode.COLLISION: (
        "{joint} met an external load of {value:.1f} {load}; the threshold is {limit:.1f} {load} "
        "(limits.collision_force_n, limits.collision_torque_ratio). The arm holds softly.",
        "Clear the obstacle, or declare the payload",
    ),
    FaultCode.OVERHEAT: (
        "{joint} is at {value:.0f} °C; its limit is {limit:.0f} °C ({heat_limit}). "
        "The arm holds, then is lowered and switched off.",
        "Let the drive cool and lighten its load",
    ),
    FaultCode.OVERLOAD: (
        "{joint} has carried {value:.1f} {load} RMS; it is rated for {limit:.1f} {load} "
        "({key}.rated_torque). The arm holds, then is lowered and switched off.",
        "Let the drive cool, and work closer to the base or with less payload",
    ),
    FaultCode.RUNAWAY: (
        "{joint} sped up to {value:.2f} {unit}/s against the torque meant to brake it; "
        "{limit:.2f} {unit}/s is allowed. Only the drives' damping acts, so the arm sinks.",
        "Check the drive's sign and torque_scale with `controlsvc calibrate`",
    ),
    FaultCode.DRIVE_ERROR: (
        "The drive of {joint} reports {error}. The other joints hold.",
        "Mend the cause at the drive",
    ),
    FaultCode.DRIVE_SILENT: (
        "The drive of {joint} left {value:.0f} requests in a row unanswered; {limit:.0f} is a "
        "fault (limits.max_unanswered). It is told to hold; the other joints hold.",
        "Check its power and the bus cable",
    ),
    FaultCode.DRIVE_OFF: (
        "The drive of {joint} is off although it should be on. The other joints hold.",
        "Check its power supply and the emergency stop",
    ),
    FaultCode.NOT_FINITE: (
        "A reading or a torque of {joint} was not a finite number. None was sent; the arm holds.",
        "Check the driver and the model",
    ),
    FaultCode.BAD_READING: (
        "The position and the velocity of {joint} disagree by {value:.3f} {unit}; {limit:.3f} "
        "{unit} is allowed (limits.reading_tolerance_m). The arm holds without the one that lies.",
        "Check its encoder and cable (a position that stays wrong needs a new start of the daemon)",
    ),
    FaultCode.JOINT_STUCK: (
        "The reading of {joint} did not change under {value:.1f} {load}, though {limit:.1f} {load} "
        "should show. It is jammed, or its reading is frozen. It is no longer pushed; the other "
        "joints hold.",
        "Free the joint or check its encoder; if it is only stiff, raise control.unknown_friction",
    ),
    FaultCode.ENCODER_REVERSED: (
        "{joint} seemed to move at {value:.2f} {unit}/s against its own torque, as with a "
        "reversed encoder. The arm holds, and takes that reading to be reversed.",
        "Support the arm, disable it with force, and check the encoder's direction in the drive",
    ),
    FaultCode.WRONG_GRAVITY: (
        "The arm moved as it would under the gravity from before set_gravity, which was sent while "
        "it was off. That gravity is back in the model, and the arm holds.",
        "Give the vector that points down, in base axes and m/s²",
    ),
    FaultCode.SENSOR_STALE: (
        "The force sensor {sensor} gave no new reading for {value:.3f} s; {limit:.3f} s is "
        "allowed (sensors.{sensor}.max_age_s). Any push has ended, and the arm holds softly.",
        "Check its power and cable, and that no other program reads it",
    ),
    FaultCode.SENSOR_SATURATED: (
        "The force sensor {sensor} is loaded beyond its range. Any push has ended, and the arm "
        "holds softly.",
        "Take the load off the tool",
    ),
    FaultCode.SENSOR_INVALID: (
        "The force sensor {sensor} reports an error, or a reading that cannot be one. Any push "
        "has ended, and the arm holds softly.",
        "Check it with its maker's software, or switch it off and on",
    ),
    FaultCode.SENSOR_IMPLAUSIBLE: (
        "The force sensor {sensor} and the joints disagree by {value:.1f} N, in a way that "
        "friction does not explain. The push has ended, and the arm holds softly.",
        "Check that only the tool touches; tare it clear of everything, or check its frame and "
        "sign with `controlsvc calibrate-sensor`",
    ),
    FaultCode.LEADER_SILENT: (
        "A leader or a handle in use gave no sound reading for {limit:.2f} s. Every arm holds.",
        "Check its power and cable; `inputs` in the state tells which it is",
    ),
    FaultCode.LEADER_JUMPED: (
        "The leader of {joint} jumped by {value:.2f} {unit} between two readings; a hand could do "
        "{limit:.2f} {unit}. That was not followed, and every arm holds.",
        "Check that servo of the leader, and its cable",
    ),
    FaultCode.LOOP_OPEN: (
        "By its drives' readings, the closed chain that {joint} is in is at a parallel "
        "singularity, or beyond one. It goes on its brakes; without any, it sinks.",
        "Move it toward home by hand, and see that it has come out on the robot file's branch. "
        "Check the drives' offsets and signs",
    ),
    FaultCode.WHEELS_DISAGREE: (
        "{joint} has rolled {value:.3f} m against the other wheels; {limit:.3f} m is allowed. A "
        "wheel slips or is lifted, or its reading lies. The arms hold.",
        "Check the floor, and each wheel's radius, sign and steering offset",
    ),
    FaultCode.WHEEL_STUCK: (
        "{joint} does not turn as it is driven. The base is blocked or shoved, or that reading is "
        "frozen or reversed. The arms hold.",
        "Free the base, or check the wheel's encoder",
    ),
    FaultCode.BASE_OVERSPEED: (
        "{joint} reached {value:.2f} {unit}/s; its limit is {limit:.2f} {unit}/s (base.speed_m_s, "
        "base.speed_rad_s). The arms hold.",
        "Find what pushed the base, or check the wheels' signs",
    ),
    FaultCode.INTERNAL_ERROR: (
        "The controller or the driver raised an exception. The arm brakes and holds.",
        "Report the daemon's log and the black box as a bug",
    ),
}
_OF_HEAT = FaultCode.OVERHEAT, FaultCode.OVERLOAD


def explain(
    fault: FaultCode,
    joint: int,
    value: float,
    limit: float,
    robot: Robot,
    drives: DriverInfo,
    group: str = "",
) -> tuple[str, str]:
    """The message and the remedy for the fields of a FaultRecord."""
    message, remedy = _TEXTS[fault]
    joints = (*robot.joints, *robot.wheels)
    name = joints[joint].name if joint >= 0 else ""
    linear, key = joint < 0 or joints[joint].prismatic, f"joints.{name}"
    if joint >= len(robot.joints):
        key = "base.wheels.{}.{}".format(*name.rsplit("_", 1))
    if fault is FaultCode.BASE_OVERSPEED or (joint >= len(robot.joints) and fault not in _OF_HEAT):
        message += " The base is only braked."
    facts = {
        "joint": name or (f"the tool of {group}" if group else "the tool"),
        "key": key,
        "unit": "m" if linear else "rad",
        "load": "N" if linear else "N m",
        "value": value,
        "limit": limit,
        "sensor": "NAME",
    }
    for sensor, settings in robot.settings.sensors.items():
        if settings.group in (group, None):
            facts["sensor"] = sensor
    if fault is FaultCode.OVERHEAT:
        own = limit < joints[joint].max_temperature_c
        facts["heat_limit"] = "its drive soon loses torque" if own else f"{key}.max_temperature_c"
    if fault is FaultCode.DRIVE_ERROR:
        facts["error"] = drives.error_names.get(int(value), f"error {value:.0f}")
    return escaped(message.format(**facts)), f"{remedy}, then send clear_fault and enable."
