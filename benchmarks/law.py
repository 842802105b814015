"""The terms of a 7-joint control law, called from Python, beside three peers. The strongest is
`compiled`: Pinocchio, and then one numba call. The other two are mostly numpy's overhead.

Ours is put together here from shipped kernels. It is no tick: `tick` and `requests` time those.

Each goes from q and q̇ to τ = JᵀΛ(a − J̇q̇) + b + 𝒩ᵀτ₀, with a PD on the pose and on the posture,
for a goal that it keeps. The peers set up all they can beforehand, never form an inverse, and call
LAPACK directly, as numpy's `solve` costs more than their dynamics. Only ours conditions Λ.
"""

import mujoco
import numpy as np
import pinocchio as pin
from scipy.linalg.lapack import dposv

from benchmarks._live import main
from benchmarks._timing import interleaved
from benchmarks.reference import WORLD_AXES, Reference, error
from benchmarks.scenarios import shipped
from controlsvc.control.algebra import (
    add_product,
    add_to_joints,
    displacement,
    placement,
    sub6,
    to_task,
)
from controlsvc.control.dynamics import update_dynamics
from controlsvc.control.laws.cartesian import accelerate_tool
from controlsvc.control.task import decouple_tasks, place_task
from controlsvc.jit import kernel
from controlsvc.mechanics.linalg import ldl_factor, ldl_solve
from controlsvc.mechanics.spatial import add6, load6, scale6, store6
from controlsvc.mechanics.vectors import load, load_matrix
from controlsvc.robot import build_model
from controlsvc.testing import Lockstep
from controlsvc_drivers.plant import Flaws, Payload
from controlsvc_drivers.plant.as_mjcf import as_mjcf

KP, KD, POSTURE_KP, POSTURE_KD = 1225.0, 70.0, 50.0, 20.0


def contenders():
    """Each one's law at the same state, as a function without arguments."""
    robot, random = shipped("panda"), np.random.default_rng(0)
    home = robot.per_joint("home")
    q, qd = home + random.uniform(-0.2, 0.2, 7), random.uniform(-1, 1, 7)
    pose = build_model(robot).pose(home)
    # The position, the rotation, and the reference's acceleration plus KD times its twist.
    goal = np.r_[pose.position, pose.rotation.ravel(), random.normal(size=6)]
    makers = ours, compiled, on_pinocchio, on_mujoco
    laws = {law.__name__: law(robot, q, qd, goal, home) for law in makers}
    for name, law in laws.items():
        assert error(law(), laws["ours"]()) < 1e-9, name
    return laws


def ours(robot, q, qd, goal, home):
    assembly = Lockstep(robot).controller.assembly
    (tree,), reference, cores = (
        assembly.trees,
        assembly.groups[0].control.reference,
        assembly.core.array,
    )
    tree.posture, torque = home, tree.effort.torque
    reference.position, reference.rotation = goal[:3], goal[3:12].reshape(3, 3)
    reference.acceleration = goal[12:]

    def law():
        _law(cores, q, qd)
        return torque

    return law


@kernel
def _law(cores, q, qd):
    tree, task, reference = cores[0].trees[0], cores[0].tasks[0], cores[0].groups[0].reference
    dynamics, acceleration, torque = tree.dynamics, tree.effort.acceleration, tree.effort.torque
    for i in range(dynamics.count):
        dynamics.q[i], dynamics.qd[i] = q[i], qd[i]
        acceleration[i] = POSTURE_KP * (tree.posture[i] - q[i]) - POSTURE_KD * qd[i]
    update_dynamics(dynamics)
    place_task(task, dynamics)
    decouple_tasks(cores[0].tasks[:1], 1, dynamics.mass_factor)
    away = scale6(displacement(placement(task), placement(reference)), KP)
    wanted = add6(away, sub6(load6(reference.acceleration), scale6(load6(task.twist), KD)))
    accelerate_tool(task, wanted, acceleration)
    for i in range(dynamics.count):
        torque[i] = dynamics.bias[i]
    add_product(dynamics.mass, acceleration, dynamics.count, torque)


def on_pinocchio(robot, q, qd, goal, home):
    reference = Reference(robot.urdf, robot.joint_names, robot.per_joint("armature"))
    model, data, tool = reference.model, reference.data, reference.frame(robot.settings.tool)
    position, rotation, ahead, away = goal[:3], goal[3:12].reshape(3, 3), goal[12:], np.empty(6)
    pin.computeAllTerms(model, data, q, qd)
    mass, bias = data.M, data.nle  # views

    def law():
        pin.computeAllTerms(model, data, q, qd)
        pose = pin.updateFramePlacement(model, data, tool)
        jacobian = pin.getFrameJacobian(model, data, tool, WORLD_AXES)
        drift = pin.getFrameClassicalAcceleration(model, data, tool, WORLD_AXES).vector
        away[:3], away[3:] = position - pose.translation, pin.log3(rotation.dot(pose.rotation.T))
        return _torque(mass, bias, jacobian, KP * away + ahead - drift, q, qd, home)

    return law


def compiled(robot, q, qd, goal, home):
    """Pinocchio's terms, and all that follows them in one compiled call."""
    reference = Reference(robot.urdf, robot.joint_names, robot.per_joint("armature"))
    model, data, tool = reference.model, reference.data, reference.frame(robot.settings.tool)
    pin.computeAllTerms(model, data, q, qd)
    mass, bias, state, scratch = data.M, data.nle, np.array([q, qd, home]), np.zeros((4, 7, 7))
    torque = scratch[3, 0]

    def law():
        pin.computeAllTerms(model, data, q, qd)
        pose = pin.updateFramePlacement(model, data, tool).homogeneous
        jacobian = pin.getFrameJacobian(model, data, tool, WORLD_AXES)
        drift = pin.getFrameClassicalAcceleration(model, data, tool, WORLD_AXES).vector
        _compiled_torque(mass, bias, jacobian, drift, pose, goal, state, scratch)
        return torque

    return law


@kernel
def _compiled_torque(mass, bias, jacobian, drift, pose, goal, state, scratch):
    factor, response, mobility = scratch[0], scratch[1], scratch[2]
    torque, posture, wrench = scratch[3, 0], scratch[3, 1], scratch[3, 2]
    turn = (load(goal[3:]), load(goal[6:]), load(goal[9:]))
    store6(wrench, displacement((load(pose[:, 3]), load_matrix(pose)), (load(goal), turn)))
    for i in range(7):
        posture[i] = POSTURE_KP * (state[2, i] - state[0, i]) - POSTURE_KD * state[1, i]
    ldl_factor(mass, 7, factor)
    for row in range(6):
        wrench[row] = KP * wrench[row] + goal[12 + row] - drift[row]
        for i in range(7):
            response[row, i] = jacobian[row, i]
            wrench[row] -= jacobian[row, i] * (KD * state[1, i] + posture[i])
        ldl_solve(factor, 7, response[row])
        store6(mobility[row], to_task(jacobian, response[row], 7))
    ldl_factor(mobility, 6, mobility)
    ldl_solve(mobility, 6, wrench)
    for i in range(7):
        torque[i] = bias[i]
    add_to_joints(jacobian, load6(wrench), 7, torque)
    add_product(mass, posture, 7, torque)


def on_mujoco(robot, q, qd, goal, home):
    none = np.zeros(7)
    joints = {"armature": robot.per_joint("armature"), "coulomb": none, "viscous": none}
    free = np.tile([-np.inf, np.inf], (7, 1))
    xml = as_mjcf(robot, Flaws(), **joints, stops=free, payloads=[Payload()], surfaces=())
    model = mujoco.MjModel.from_xml_string(xml)
    data, body = mujoco.MjData(model), model.body("tool0").id
    qpos, qvel, point, turn = data.qpos, data.qvel, data.xpos[body], data.xquat[body]
    position, ahead, wanted_turn = goal[:3], goal[12:], np.empty(4)
    mujoco.mju_mat2Quat(wanted_turn, goal[3:12])
    mass, bias, away, local = np.empty((7, 7)), np.empty(7), np.empty(6), np.empty(3)
    jacobian, change = np.empty((2, 6, 7))
    jacobian_parts, change_parts = np.split(jacobian, 2), np.split(change, 2)
    linear, angular = np.split(away, 2)

    def law():
        qpos[:], qvel[:] = q, qd
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_crb(model, data)
        mujoco.mj_comVel(model, data)
        mujoco.mj_rne(model, data, 0, bias)
        mujoco.mj_fullM(model, data, mass)
        mujoco.mj_jac(model, data, *jacobian_parts, point, body)
        mujoco.mj_jacDot(model, data, *change_parts, point, body)
        np.subtract(position, point, linear)
        mujoco.mju_subQuat(local, wanted_turn, turn)
        mujoco.mju_rotVecQuat(angular, local, turn)
        return _torque(mass, bias, jacobian, KP * away + ahead - change.dot(qd), q, qd, home)

    return law


def _torque(mass, bias, jacobian, acceleration, q, qd, home):
    posture = POSTURE_KP * (home - q) - POSTURE_KD * qd
    mobility = jacobian.dot(dposv(mass, jacobian.T)[1])
    wrench = dposv(mobility, acceleration - jacobian.dot(KD * qd + posture))[1]
    return wrench.dot(jacobian) + mass.dot(posture) + bias


def measure(quick):
    times = interleaved(contenders(), 200 if quick else 5000)
    speedup = times["compiled"]["median_us"] / times["ours"]["median_us"]
    return times | {"speedup": speedup}


if __name__ == "__main__":
    main(measure)
