"""Whole ticks that take a request, beside an idle tick and the compiled peer's law.

A request is timed as the loop takes it, from the packed row on, with the tick that follows. The
robot is the shipped Panda, with all its shapes. `tight` replays ticks one after the other; `cold`
sweeps the processor's caches before each, and before each call of the peer. Each kind of request
is sent to an arm that has just been put back at home, so its own code is rather cold. Those that
need more go to two YAMs, a YAM with a sensor or one on a base, beside that robot's idle tick.
"""

import time

import numpy as np

from benchmarks import law
from benchmarks._live import main
from benchmarks.force import with_sensor
from benchmarks.scenarios import Trial, shifted
from benchmarks.tick import TICKS, in_turns, repeater
from controlsvc import Pose
from controlsvc.figure_eight import FigureEight
from controlsvc.protocol.commands import MAX_CHUNK_POINTS, Grasp, Tare, Weigh
from controlsvc.shapes import Box, Sphere

_SWEPT = np.zeros(2**19)  # 4 MB, more than a core's own caches hold


def chill():
    _SWEPT[::8] += 1.0


def servo_replayer(before_each=None):
    """A function that plays TICKS ticks of the figure-eight, each of which takes a `servo`."""
    arm, clock = Trial(driver="sim").at_home(), time.perf_counter_ns
    controller, path = arm.controller, FigureEight(arm.state().reference_pose, arm.now())
    requests, cores, sample = (
        controller.requests,
        controller.assembly.core.array,
        controller.record["sample"],
    )
    arm.stream(2.0, lambda: arm.servo(*path.at(arm.now() + 0.01)), 1000.0)
    before, inputs = cores.copy(), []
    for _ in range(TICKS):
        arm.servo(*path.at(arm.now() + 0.01))
        arm.step()
        inputs.append((requests.row[:64].copy(), sample.copy(), arm.now()))
    command, head = controller.record["command"].copy(), requests.row[:64]

    def play():
        cores[:], times = before, []
        for head[:], sample[:], now in inputs:
            if before_each:
                before_each()
            began = clock()
            requests.take()
            controller.tick(now, 0)
            times.append(clock() - began)
        assert (controller.record["command"] == command).all()
        return times

    return play


def kinds(arm):
    """By name, what sends one request of that kind at its largest, from a hold at home."""
    here, q, points = arm.state().pose, arm.state().q, MAX_CHUNK_POINTS
    near, ahead = shifted(here, (0.02, 0.03, 0.01)), np.linspace(0.05, 2.0, points)
    shares = np.sin(np.linspace(0.0, np.pi / 2, points)) ** 2
    poses, qs = [shifted(here, (0.05 * s, 0, 0)) for s in shares], q + 0.1 * shares[:, None]
    far = [Sphere((1.5, 0.1 * k, 0.5), 0.02) for k in range(64)]
    return {
        "idle": lambda: None,
        "servo": lambda: arm.servo(near),
        "servo, relative": lambda: arm.servo(Pose(position=(1e-3, 0, 0)), relative_to="base"),
        "servo, with a wrench": lambda: arm.servo(here, wrench=np.zeros(6), force_axes=["z"]),
        "servo_twist": lambda: arm.servo_twist((0.01, 0, 0, 0, 0, 0), frame="tool"),
        "servo_chunk": lambda: arm.servo_chunk(arm.now() + ahead, poses),
        "servo_joints": lambda: arm.servo_joints(q),
        "servo_joint_chunk": lambda: arm.servo_joint_chunk(arm.now() + ahead, qs),
        "servo_torque": lambda: arm.servo_torque(0 * q),
        "servo_extra_torque": lambda: arm.servo_extra_torque(0 * q),
        "move_to": lambda: arm.move_to(near, wait=False),
        "move_to, guarded": lambda: arm.move_to(near, wait=False, stop_force=10.0),
        "move_joints": lambda: arm.move_joints(q + 0.2, wait=False),
        "move_through": lambda: arm.move_through(poses[1:], wait=False),
        "follow_trajectory": lambda: arm.follow_trajectory(ahead - 0.05, qs, wait=False),
        "set_law": lambda: arm.set_law("full"),
        "set_impedance": lambda: arm.set_impedance([200] * 3 + [5] * 3),
        "set_joint_impedance": lambda: arm.set_joint_impedance([10.0] * 7),
        "set_payload": lambda: arm.set_payload(0.01),
        "set_gravity": lambda: arm.set_gravity((0, 0, -9.81)),
        "set_tool": lambda: arm.set_tool(Pose()),
        "set_axes": lambda: arm.set_axes("x y z rx ry rz"),
        "set_posture": lambda: arm.set_posture(q),
        "set_obstacles": lambda: arm.set_obstacles(far),
        "set_held_object": lambda: arm.set_held_object([Box((0, 0, 0.05), [0.02] * 3)]),
        "add_task": lambda: arm.add_task("link4"),
        "gripper": lambda: arm.gripper(0.04),
        "weigh": lambda: arm._post(Weigh()),
        "freedrive": arm.freedrive,
        "stop": arm.stop,
        "enable": arm.enable,
    }


def kinds_for_two_arms(robot):
    left, q = robot.group("left"), robot.plant.q.copy()
    ball = Sphere([0.4, 0.53, 0.25], 0.05)  # in the way of the left arm's turn
    robot.set_obstacles([ball])
    turned = left.state().q + np.eye(6)[0]
    return {
        "idle": lambda: None,
        "move_joints, both": lambda: robot.move_joints(q + 0.1, wait=False),
        "move_joints, by a detour": lambda: left.move_joints(turned, detour=True, wait=False),
        "grasp": lambda: robot._post(Grasp(first="left", second="right", squeeze=3.0)),
        "teleoperate": lambda: robot.teleoperate("left", "right", relative=True),
        "allow_contact": lambda: left.allow_contact("left_held", "table"),
    }


def kinds_for_a_sensor(arm):
    return {"idle": lambda: None, "tare": lambda: arm._post(Tare())}


def kinds_for_a_base(robot):
    base, ahead = robot.group("base"), Pose(position=(0.2, 0, 0))
    return {
        "idle": lambda: None,
        "servo_twist, a base": lambda: base.servo_twist((0.1, 0, 0, 0, 0, 0)),
        "move_to, a base": lambda: base.move_to(ahead, relative_to="base", wait=False),
        "follow_tool": lambda: base.follow_tool("arm"),
    }


def costs(robot, kinds, rounds):
    """[µs] by kind: the median time of its request and of the tick that takes it."""
    arm, clock, spent = Trial(robot, driver="sim"), time.perf_counter_ns, []
    arm.enable()
    arm.move_home(1.5)
    arm.sleep(0.3)
    sends = kinds(arm)
    controller, start = arm.controller, arm.snapshot()
    arm.on_tick.append(bool)  # so that every tick is a call of `tick`

    def timed(call):
        def run(*arguments):
            began = clock()
            try:
                return call(*arguments)
            finally:
                spent.append(clock() - began)

        return run

    times = {name: [] for name in sends}
    for _ in range(rounds):
        for name, send in sends.items():
            arm.restore(start)
            arm.step(3)
            controller.requests.take = timed(controller.requests.take)
            controller.tick = timed(controller.tick)
            spent.clear()
            send()
            arm.step(len(spent) < 2)
            del controller.requests.take, controller.tick
            times[name].append(sum(spent[:2]))
    return {name: float(np.median(each)) / 1e3 for name, each in times.items()}


def measure(quick):
    peer = law.contenders()["compiled"]
    tight = in_turns({"servo": servo_replayer(), "peer": repeater(peer)}, 20 if quick else 300)
    chilled = in_turns(
        {"servo": servo_replayer(chill), "peer": repeater(peer, chill)}, 2 if quick else 30
    )
    for times in tight, chilled:
        times["ratio"] = times["servo"]["median_us"] / times["peer"]["median_us"]
    each, ratios = {}, {}
    for robot, its_kinds in (
        ("yam_bimanual", kinds_for_two_arms),
        (with_sensor("yam"), kinds_for_a_sensor),
        ("yam_mobile", kinds_for_a_base),
        ("panda", kinds),
    ):
        each |= (times := costs(robot, its_kinds, 5 if quick else 50))
        ratios |= {name: cost / times["idle"] for name, cost in times.items()}
    slowest = max(ratios, key=ratios.get)
    figures = {"slowest": slowest, "slowest_ratio": ratios[slowest]}
    return {"tight": tight, "cold": chilled, "each_us": each} | figures


if __name__ == "__main__":
    main(measure)
