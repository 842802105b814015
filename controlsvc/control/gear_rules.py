"""Works out, from the robot, what the loop knows of a tree's gears and motors."""

import numpy as np

from controlsvc.config.schema import Robot
from controlsvc.control.tree import Tree
from controlsvc.control.tuning_rules import longest_step
from controlsvc.driver import DriverInfo
from controlsvc.pose import Array

_SEATING = 0.01  # of the rated torque
_MORE_DAMPING = 2.5  # times `drive_damping`
_LOOP_DAMPING = 1.5  # times a drive's own, that the loop may add
_UNDAMPED = 0.6  # of the tuned gains, where the drives cannot damp
# Periods of delay. A spring that is late by T takes as much damping as its stiffness times T.
_DELAY = 5.0
_LOAD_ERROR = 0.45  # of a joint's load: a gear's friction, and the model's error


def tune_gears(tree: Tree, robot: Robot, joints: slice) -> None:
    """After `tune_joints`."""
    gears, friction, own = tree.gears, tree.tuning.friction, robot.joints[joints]
    friction.load_share = robot.per_joint("load_friction")[joints]
    gears.compliance[:] = [1.0 / (joint.gear_stiffness or np.inf) for joint in own]
    gears.play = 0.5 * robot.per_joint("backlash")[joints]
    gears.seating, gears.crossing_rate = _SEATING * tree.tuning.rated_torque, 100.0
    gears.declared = bool((friction.load_share + gears.compliance + gears.play).any())
    gears.lead, gears.learning_rate = 3.0 * tree.tuning.period, 2.0
    gears.slip_speed, gears.turning_time = 0.02, 0.02
    gears.learns = not friction.load_share.any()
    tree.calming.gives = bool((gears.compliance + gears.play).any())
    tree.ringing.least = (
        0.01 * tree.tuning.rated_torque
        + 0.5 * friction.unloaded
        + 0.05 * tree.tuning.unknown_friction
    )


def add_motors(tree: Tree, robot: Robot, joints: slice) -> None:
    """Add the inertia and the friction that belong to the motors of coupled joints."""
    names, friction, dynamics = robot.joint_names[joints], tree.tuning.friction, tree.dynamics
    for coupled in robot.settings.transmissions:
        if not set(coupled.joints) <= set(names):
            continue
        ratios = np.zeros((len(coupled.joints), len(names)))
        ratios[:, [names.index(name) for name in coupled.joints]] = coupled.matrix
        if coupled.armature:
            dynamics.rotors += ratios.T @ np.diag(coupled.armature) @ ratios
            dynamics.has_rotors = True
        if coupled.coulomb or coupled.viscous:
            rows = slice(friction.motors, friction.motors + len(ratios))
            friction.motors, friction.ratios[rows] = rows.stop, ratios
            friction.motor_dry[rows] = coupled.coulomb or 0.0
            friction.motor_viscous[rows] = coupled.viscous or 0.0
    dry = np.abs(friction.ratios).T @ friction.motor_dry
    tree.tuning.coulomb += dry
    tree.tuning.breakaway += 2.0 * dry
    tree.tuning.viscous += np.square(friction.ratios).T @ friction.motor_viscous


def tune_calming(tree: Tree, joints: slice, mass: Array, drives: DriverInfo) -> None:
    """After `tune_joints`, with the same H."""
    calming, tuning, lightest = tree.calming, tree.tuning, 1.0 / np.diag(np.linalg.inv(mass))
    wanted = np.maximum(_MORE_DAMPING * tuning.drive_damping, tuning.hold_damping)
    most = np.minimum(drives.max_damping[joints], lightest / tuning.period)
    calming.damping = np.minimum(wanted, most) * (tuning.drive_damping > 0.0)
    calming.longest_step = longest_step(tuning, calming.damping / lightest)
    calming.closing_rate, calming.load_error = 1.0 / (_DELAY * tuning.period), _LOAD_ERROR
    if calming.damping.all():
        share, carried = 1.0, 0.5 * _LOOP_DAMPING * (calming.damping / np.diag(mass)).min()
        calming.bandwidth = np.clip(carried, 0.25 * tuning.bandwidth, _UNDAMPED * tuning.bandwidth)
    else:
        share, calming.bandwidth = _UNDAMPED, _UNDAMPED * tuning.bandwidth
    calming.cancelling_rate = 1.5 * calming.bandwidth
    calming.swing_time = 0.03
    calming.observer_bandwidth = share * tuning.observer_bandwidth
    calming.barrier_gain = min(tuning.tuned_barrier_gain, 1.5 * calming.bandwidth)
