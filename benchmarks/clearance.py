"""Whole ticks in which the clearance barrier acts, beside the compiled peer's bare law and beside
a step of mink with the same solids and pairs; and how the time grows with the pairs."""

import mink
import mujoco
import numpy as np

from benchmarks import law
from benchmarks._live import main
from benchmarks.scenarios import Trial, shifted, sides
from benchmarks.tick import in_turns, repeater, replayer
from controlsvc import Pose
from controlsvc.collision.geometry import item_table
from controlsvc.names import Kind
from controlsvc.shapes import Box, Capsule, Plane, Sphere


def among_obstacles(count):
    """A Panda whose hand is sent along a sphere, with others of every kind within its reach."""
    arm, random = Trial(driver="sim").at_home(), np.random.default_rng(0)
    start = arm.state().pose
    obstacles = [
        Sphere(start.position + np.array([0.22, 0, 0.05]), 0.15),
        Plane((-0.5, 0, 0), (1, 0, 0)),
    ]
    for k in range(count - 2):
        center = random.uniform((-0.2, 0.3, 0.1), (0.6, 0.5, 0.9)) * (1, (-1) ** k, 1)
        kinds = Sphere(center, 0.05), Capsule(center, center + 0.05, 0.03), Box(center, [0.1] * 3)
        obstacles.append(kinds[k % 3])
    arm.set_obstacles(obstacles)
    _press(arm, [shifted(start, (0.08, y, 0)) for y in (-0.03, 0.03)])
    arm.sleep(1.0)
    return arm


def hand_to_hand():
    """Two OpenArms, whose tools are both sent to the middle."""
    robot = Trial("openarm_bimanual", driver="sim").at_home()
    for arm in sides(robot):
        start = arm.state().pose
        _press(arm, [Pose(position=start.position * (1, 0, 1), quat_xyzw=start.quat_xyzw)] * 2)
    robot.sleep(2.0)
    return robot


def _press(arm, poses):
    arm.servo_chunk(arm.now() + np.array([0.1, 5.0]), poses)


def checked_pairs(trial):
    """(pairs, 2) of its solids' numbers."""
    geometry = trial.controller.assembly.core.geometry
    real = item_table(geometry)["placed"]["kind"][: geometry.count] != Kind.NONE
    checked = geometry.excuses[: geometry.first_held, : geometry.count] == 0
    return np.argwhere(np.triu(checked, 1) & real)


def mink_step(trial):
    """From the posture of `trial` toward its tools' targets, with daqp and mink's broad phase."""
    core, spec = trial.controller.assembly.core, mujoco.MjSpec()
    spec.compiler.degree, geometry, bodies = False, core.geometry, {-1: spec.worldbody}
    for i, joint in enumerate(trial.robot.joints):
        link = geometry.links[i]
        bodies[i] = bodies[link.parent].add_body(pos=link.position, quat=_quat(link.rotation))
        bodies[i].add_joint(range=(joint.lower, joint.upper), limited=True)
    for number, item in enumerate(geometry.items[: geometry.first_held]):
        solid, body = item.local, bodies[item.link]
        geom = body.add_geom(name=str(number), pos=solid.center + item.opening * geometry.widths[0])
        if solid.kind is Kind.BOX:
            geom.type, geom.size, geom.quat = (
                mujoco.mjtGeom.mjGEOM_BOX,
                solid.half,
                _quat(solid.rotation),
            )
        elif solid.reach > solid.radius:
            geom.type, geom.pos, geom.size[0] = (
                mujoco.mjtGeom.mjGEOM_CAPSULE,
                np.zeros(3),
                solid.radius,
            )
            geom.fromto = np.r_[solid.start, solid.end]
        else:
            geom.size[0] = solid.radius
    tasks = []
    for group in trial.controller.assembly.groups:
        frame, target = group.task.frame, group.control.target
        body = bodies[group.settings.joints[-1]]
        body.add_site(name=group.settings.name, pos=frame.position, quat=_quat(frame.rotation))
        tasks.append(mink.FrameTask(group.settings.name, "site", 1.0, 0.2, lm_damping=1.0))
        tasks[-1].set_target(mink.SE3(np.r_[_quat(target.rotation), target.position]))
    model, q = spec.compile(), trial.plant.q.copy()
    configuration = mink.Configuration(model, q)
    pairs = [([str(i)], [str(j)]) for i, j in checked_pairs(trial)]
    avoidance = mink.CollisionAvoidanceLimit(model, pairs)
    limits = [mink.ConfigurationLimit(model), avoidance]
    assert len(avoidance.geom_id_pairs) == len(pairs)

    def step():
        configuration.update(q)
        return mink.solve_ik(configuration, tasks, trial.period, "daqp", 1e-3, limits=limits)

    assert np.isfinite(avoidance.compute_qp_inequalities(configuration, trial.period).h).any()
    return step


def _quat(rotation):
    quaternion = np.zeros(4)
    mujoco.mju_mat2Quat(quaternion, np.ravel(rotation))
    return quaternion


def measure(quick):
    trials = {f"panda_{count}": among_obstacles(count) for count in (8, 32, 64)}
    trials["two_arms"] = hand_to_hand()
    plays = {"mink": repeater(mink_step(trials["two_arms"]))}
    plays["compiled_law"] = repeater(law.contenders()["compiled"])
    plays |= {name: replayer(trial, limited=True) for name, trial in trials.items()}
    times = in_turns(plays, 5 if quick else 100)
    for name, trial in trials.items():
        peer = times["mink" if name == "two_arms" else "compiled_law"]
        times[name]["pairs"] = len(checked_pairs(trial))
        times[name]["ratio"] = times[name]["median_us"] / peer["median_us"]
    return times


if __name__ == "__main__":
    main(measure)
