"""Compile or load every kernel that a tick or a request can call, before a drive is opened.

As a program, this is one of the processes that share that work.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from msgspec.structs import replace

from controlsvc.collision.changes import put_held, put_obstacles
from controlsvc.collision.search import Search, search_on
from controlsvc.config.control import ControlSettings
from controlsvc.config.schema import Robot
from controlsvc.control.coupling.pair import Pair
from controlsvc.control.references.moves import Line
from controlsvc.control.references.route import Route, follow_route, plan_route
from controlsvc.control.references.trajectory import Playback, derive_velocities, play
from controlsvc.driver import DriverInfo
from controlsvc.jit.compiling import compiling
from controlsvc.jit.sharing import Call, compile_for_parent, sharing
from controlsvc.link.wheels import driven_rows
from controlsvc.mechanics.records import FrameRecord
from controlsvc.runtime import intake, rehearsal
from controlsvc.runtime.controller import Controller
from controlsvc.runtime.core import Core
from controlsvc.runtime.coupled_tick import couple
from controlsvc.runtime.couplings import can_couple
from controlsvc.runtime.inspection import Inspection, inspect_motion, inspect_points
from controlsvc.runtime.rolling import tick as rolling
from controlsvc.runtime.rolling.record import Base
from controlsvc.runtime.tick import plan, send, sense
from controlsvc.runtime.wrists import SensorWatches, feel


@contextmanager
def warming_up(robot: Robot, report: Callable[[float], None] = lambda done: None) -> Iterator[None]:
    """All is ready once the block ends; other cores begin meanwhile. `report` gets the progress."""
    blank = _calls(Core())
    needed = [number for number, (needs, _) in enumerate(blank) if needs(robot)]
    with compiling(report) as counter:
        with sharing({number: blank[number][1] for number in needed}, __name__) as counter.helpers:
            yield
        # A kernel's first call is slow too, as numba works out its arguments' types.
        calls = _calls(_spare_controller(robot).assembly.core)
        for number in needed:
            kernel, *arguments = calls[number][1]
            kernel(*arguments)


def _spare_controller(robot: Robot) -> Controller:
    """One that any drives would do for: only the real ones can tell what the file may ask."""
    nothing = (0.0,) * len(driven_rows(robot))
    base = robot.settings.base and replace(robot.settings.base, command="torque")
    groups = tuple(replace(group, control=ControlSettings()) for group in robot.named_groups)
    settings = replace(robot.settings, base=base, control=ControlSettings())
    robot = replace(robot, settings=settings, named_groups=groups)
    return Controller(robot, DriverInfo(max_stiffness=nothing, max_damping=nothing))


def _calls(core: Core) -> list[tuple[Callable[[Robot], object], Call]]:
    """A harmless call of each kernel, the slowest to compile first, and which robots need it."""
    cores, geometries, bases = core.array, core.geometry.array, Base().array
    one, none, no_rows, points = np.ones(1), np.zeros(0, np.int64), np.ones((0, 2)), np.eye(2)
    poses, joints, unset = np.ones((2, 7)), np.zeros(len(core.record.q)), (False,) * 3
    route, inspection, frame = Route().array, Inspection().array, FrameRecord().array
    run = rehearsal.Rehearsal().array
    by_need: dict[Callable[[Robot], object], list[Call]] = {
        lambda robot: True: [
            (plan, cores),
            (sense, cores, 0.0, 0),
            (send, cores),
            (intake.change_model, cores, 0),
            (intake.accept_setpoint, cores, 0, 0.0, np.ones(7), np.ones(6), np.ones(6), *unset),
            (intake.accept_twist, cores, 0, np.zeros(6)),
            (intake.accept_chunk, cores, 0, np.ones(2), poses),
            (intake.accept_joint_setpoint, cores, 0, 0, none, none, 0.0, one, one, one, *unset),
            (intake.accept_joint_chunk, cores, 0, 0, none, none, one, np.ones((2, 2))),
            (intake.first_outside, cores, 0, poses),
            (intake.place_added, cores, 0, 0),
            (intake.trust_again, cores, 0),
            (intake.keep_inside, cores, 0, np.zeros(3)),
            (intake.weigh_gravity, cores, 0, np.zeros(3), joints),
            (plan_route, route, poses, False, np.ones(2), np.ones(2), 0.0),
            (follow_route, route, Line().array, 0.0),
            (derive_velocities, points, 0, 0, 0),
            (inspect_points, inspection, points, 0),
            (inspect_motion, inspection, cores, points, 0, 0),
            (play, Playback().array, points, 0.0, 1.0),
        ],
        lambda robot: robot.wheels: [
            (rolling.write_wheels, cores, bases),
            (rolling.read_wheels, cores, bases, 0.0),
            (rolling.watch_base, cores, bases),
            (rolling.steer_base, cores, bases),
        ],
        lambda robot: can_couple(robot) and not robot.wheels: [(couple, cores, Pair().array)],
        lambda robot: robot.settings.sensors: [(feel, cores, SensorWatches().array)],
        lambda robot: robot.settings.shapes.links: [
            (rehearsal.begin_rehearsal, run, cores),
            (rehearsal.tool_collides, run, cores, no_rows),
            (rehearsal.trajectory_collides, run, cores, none, no_rows, 0, 0),
            (rehearsal.joints_collide, run, cores),
            (search_on, Search().array, geometries),
            (put_obstacles, geometries, no_rows, frame, 0.0),
            (put_held, geometries, 0, no_rows, frame),
        ],
    }
    return [(needs, call) for needs, calls in by_need.items() for call in calls]


if __name__ == "__main__":
    compile_for_parent([call for _, call in _calls(Core())])
