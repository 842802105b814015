"""Works out, from the robot, what the loop knows of a tree's gears and motors."""

import numpy as np

from controlsvc.config.control import ControlSettings
from controlsvc.config.schema import Robot
from controlsvc.control.estimation.gears import TURNING_SPEED
from controlsvc.control.tree import Tree
from controlsvc.control.tuning_rules import DEFAULT_BANDWIDTH, longest_step
from controlsvc.driver import DriverInfo
from controlsvc.pose import Array

_RINGING = 0.01, 0.5, 0.05  # of the rated torque, the friction and the unknown friction
_MORE_DAMPING = 5.0  # times `drive_damping`
_LOOP_DAMPING = 1.3  # times a drive's own, that the loop may add
_CALMER = 0.6, 0.75  # of the tuned bandwidth at most; of the observer's, if the drives damp
_CALMEST = 0.25
# Periods of delay. A spring that is late by T takes as much damping as its stiffness times T.
_DELAY = 4.2


def tune_gears(tree: Tree, robot: Robot, joints: slice) -> None:
    """After `tune_joints`."""
    gears, tuning, friction = tree.gears, tree.tuning, tree.tuning.friction
    friction.load_share = robot.per_joint("load_friction")[joints]
    friction.led_share = min(friction.fed_share / ControlSettings().friction_feedforward, 1.0)
    friction.turning[:] = TURNING_SPEED
    gears.compliance[:] = [1.0 / (joint.gear_stiffness or np.inf) for joint in robot.joints[joints]]
    gears.play = 0.5 * robot.per_joint("backlash")[joints]
    gears.learns = not friction.load_share.any()
    tree.calming.gives = bool((gears.compliance + gears.play).any())
    gears.modelled = tree.calming.gives or not gears.learns
    sizes = tuning.rated_torque, friction.unloaded, tuning.unknown_friction
    tree.ringing.least = np.dot(_RINGING, sizes)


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
    calming.closing_rate = min(1.0 / (_DELAY * tuning.period), 2.0 * DEFAULT_BANDWIDTH)
    calming.bandwidth = highest = _CALMER[0] * tuning.bandwidth
    calming.observer_bandwidth = _CALMER[int(calming.damping.all())] * tuning.observer_bandwidth
    if calming.damping.all():
        carried = 0.5 * _LOOP_DAMPING * float((calming.damping / np.diag(mass)).min())
        calming.bandwidth = min(max(carried, _CALMEST * tuning.bandwidth), highest)
