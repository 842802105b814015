"""A whole tick, without a bus, beside the compiled peer's bare law; and two arms beside one.

A stretch of a lockstep run is played again and again: the same samples into the same controller.
Every call is timed, in turns of that length with the peer.
"""

import time

import numpy as np

from benchmarks import law
from benchmarks._live import main
from benchmarks.scenarios import Trial, shifted, sides
from controlsvc.figure_eight import FigureEight

TICKS = 200


def on_the_figure_eight(robot="panda"):
    trial = Trial(robot, driver="sim").at_home()
    for arm in sides(trial):
        scale = arm.robot.settings.control.demo_scale
        path = FigureEight(arm.state().reference_pose, arm.now(), scale)
        times = arm.now() + np.arange(0.05, 3.0, 0.05)
        arm.servo_chunk(times, [path.at(t).pose for t in times])
    trial.sleep(2.0)
    return trial


def against_a_limit():
    """Turning the last joint into its limit, so that the solver runs in every tick."""
    arm = Trial(driver="sim").at_home()
    arm.move_joints(arm.plant.q + np.eye(7)[6] * 2.0, speed=2.0)
    goal = shifted(arm.state().pose, turn=(0, 0, -1.5))
    arm.servo_chunk(arm.now() + np.array([0.1, 10.0]), [goal, goal])
    arm.sleep(0.5)
    return arm


def replayer(arm, limited):
    """A function that plays the next TICKS ticks of `arm` and returns the time [ns] of each."""
    controller, clock = arm.controller, time.perf_counter_ns
    cores, sample = controller.assembly.core.array, controller.record["sample"]
    before, records = cores.copy(), arm.watch(controller.record.copy)
    states = arm.watch(arm.state)
    arm.step(TICKS)
    barriers = "position", "velocity", "clearance"
    solved = [any(name.startswith(barriers) for name in state.limits) for state in states]
    assert solved == [limited] * TICKS
    inputs = [(record["sample"], float(record["time"][0])) for record in records]

    def play():
        cores[:], times = before, []
        for sample[:], now in inputs:
            began = clock()
            controller.tick(now, 0)
            times.append(clock() - began)
        assert (controller.record["command"] == records[-1]["command"]).all()
        return times

    return play


def repeater(call, before_each=None):
    """Likewise for TICKS calls of a peer. `before_each` is not timed."""
    clock = time.perf_counter_ns

    def once():
        if before_each:
            before_each()
        began = clock()
        call()
        return clock() - began

    return lambda: [once() for _ in range(TICKS)]


def in_turns(plays, rounds):
    """The median and p99 time of a call, by name."""
    times = [[play() for play in plays.values()] for _ in range(rounds)]
    figures = np.percentile(times, (50, 99), axis=(0, 2)).T / 1e3
    return {
        name: {"median_us": median, "p99_us": tail}
        for name, (median, tail) in zip(plays, figures.tolist(), strict=True)
    }


def measure(quick):
    plays = {
        "free": replayer(on_the_figure_eight(), limited=False),
        "limited": replayer(against_a_limit(), limited=True),
        "one_arm": replayer(on_the_figure_eight("openarm"), limited=False),
        "two_arms": replayer(on_the_figure_eight("openarm_bimanual"), limited=False),
        "peer_law": repeater(law.contenders()["compiled"]),
    }
    times = in_turns(plays, 20 if quick else 500)
    for name, beside in ("free", "peer_law"), ("limited", "peer_law"), ("two_arms", "one_arm"):
        times[name]["ratio"] = times[name]["median_us"] / times[beside]["median_us"]
    return times


if __name__ == "__main__":
    main(measure)
