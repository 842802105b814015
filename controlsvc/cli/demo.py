"""Run a daemon, have a client draw a figure-eight, and report how well it went."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Annotated, Any

import numpy as np
import typer

from controlsvc.cli import _options as shared
from controlsvc.cli._output import console, print_json, progress, progress_console
from controlsvc.cli._shell import part
from controlsvc.cli._starting import SIMULATED, print_expected, run_arguments
from controlsvc.client import Client
from controlsvc.config.base import BASE_GROUP
from controlsvc.config.schema import Group, Robot
from controlsvc.driver import default_driver
from controlsvc.errors import ControlError, InvalidInput, MoveFailed
from controlsvc.figure_eight import FigureEight, RollingEight, TrackingError
from controlsvc.pose import Array
from controlsvc.robot import load_robot
from controlsvc.service.launch import launch
from controlsvc.view import check_installed, serve_view

_SETPOINT_PERIOD_S = 0.01
_LEAD_S = 0.15  # of the setpoints, so that the arm does not feel a shorter pause of this program
_STILL_S = 0.2  # before and after the path
_BROWSER_S = 30.0
_SPEED_SHARE = 0.8  # of a base's limit
_LINGERING = "You may now take control on the page. Close it, or press Ctrl-C, to end."


def command(
    robot: shared.RobotArgument = "panda",
    driver: shared.DriverOption = None,
    plant: shared.PlantOption = "exact",
    scene: shared.SceneOption = None,
    rate: shared.RateOption = None,
    tool: shared.ToolOption = None,
    bus: shared.BusOption = None,
    group: shared.GroupOption = None,
    duration: Annotated[
        int | None,
        typer.Option(
            min=4, max=86_400, metavar="SECONDS", help="Of the figure-eight: 7, or 21 if it rolls."
        ),
    ] = None,
    roll: Annotated[
        bool, typer.Option("--roll", help="Let a real base drive. Clear 3 m by 2 m around it.")
    ] = False,
    record: shared.RecordOption = None,
    view: Annotated[
        bool, typer.Option("--view", help="Show the arm in a browser, until its tab is closed.")
    ] = False,
    json: shared.JsonOption = False,
) -> None:
    """Start a daemon for ROBOT on a free port, and drive it through ZeroMQ like any client.

    The arm moves to its home pose, draws a figure-eight, moves to its rest pose and is switched
    off. The error is the RMS distance from the path, at each tick's own time.

    A robot of several groups draws with all its tools at once, or with that of --group.

    A simulated holonomic base follows its first tool over a figure-eight 2 m wide.
    """
    began = time.monotonic()
    driver = default_driver(scene) if driver is None else driver
    if view:
        check_installed()
    loaded = load_robot(robot, tool=tool, rate_hz=rate)
    groups = [each for each in shared.chosen_groups(loaded, group) if each in loaded.arms]
    if not groups:
        raise InvalidInput("The figure-eight is a tool's. Name an arm with --group, or none.")
    holonomic = loaded.settings.base is not None and loaded.settings.base.holonomic
    if roll and not holonomic:
        raise InvalidInput("--roll is for a base that can move sideways. Leave it out.")
    roll = roll or (holonomic and driver in SIMULATED)
    duration = duration or (RollingEight.DURATION if roll else 7)
    print_expected(loaded, driver, bus)
    arguments = run_arguments(
        bus, driver=driver, plant=plant, rate=rate, tool=tool, record=record, scene=scene
    )
    with ExitStack() as stack:
        with progress("Starting the daemon") as show:
            daemon = stack.enter_context(launch(*arguments, "--", robot, progress=show))
            start_s = time.monotonic() - began
            if view:
                stack.enter_context(_viewed(daemon.endpoint, show))
            with Client(daemon.endpoint) as arm:
                report: dict[str, Any] = {
                    "robot": loaded.settings.name,
                    "driver": driver,
                    "plant": plant,
                    "rate_hz": loaded.settings.rate_hz,
                    "realtime_missing": arm.daemon().realtime_missing,
                    "start_s": start_s,
                }
                report |= _perform(arm, loaded, groups, duration, roll, show)
        if json:
            print_json(report)
        else:
            _print_report(report)


@contextmanager
def _viewed(endpoint: str, show: Callable[[str], None]) -> Iterator[None]:
    """Begin once a tab shows the arm, and end once none does."""
    show("Building the scene")
    with serve_view(endpoint, port=0, open_browser=True) as viewer:
        progress_console.print(f"The arm is at {viewer.url}", soft_wrap=True)
        show(f"Waiting up to {_BROWSER_S:g} s for a browser")
        viewer.wait_for_tab(_BROWSER_S)
        try:
            yield
        except ControlError as error:  # as after a press of the page's stop button
            progress_console.print(f"{error.message} {_LINGERING}")
            viewer.wait_until_unwatched()
            raise
        progress_console.print(_LINGERING)
        viewer.wait_until_unwatched()


def _perform(
    arm: Client,
    robot: Robot,
    groups: Sequence[Group],
    duration: float,
    roll: bool,
    show: Callable[[str], None],
) -> dict[str, Any]:
    from controlsvc.commissioning.room import demo_share  # which loads numba

    # Groups that do not draw stay where they are, unless a shared joint would carry them along.
    alone = len(groups) < len(robot.arms) and not robot.shared_joints(groups[0])
    moving = part(arm, groups[0].name if alone else None)
    show("Moving to the home pose")
    arm.enable()
    moving.move_home()
    show(f"Drawing a figure-eight for {duration:g} s")
    if roll and (base := robot.settings.base):
        arm.group(BASE_GROUP).follow_tool(groups[0].name)
        share = min(_SPEED_SHARE * base.speed_m_s / RollingEight.TOP_SPEED, 1.0)
        figures = follow_figure_eight(arm, groups[:1], duration, share, rolling=True)
        arm.stop()  # which ends the following
        arm.enable()
    else:
        share = demo_share(robot, groups, arm.state().q)
        figures = follow_figure_eight(arm, groups, duration, share)
    show("Moving to the rest pose")
    moving.move_home(rest=True)
    arm.disable()
    return figures


class _Tracing:
    """One tool's path from where it is, and by how much each state has missed it."""

    def __init__(
        self,
        robot: Client,
        group: Group,
        start: float,
        duration: float,
        share: float,
        rolling: bool,
    ) -> None:
        self.group, self.arm = group, part(robot, group.name or None)
        scale = share if rolling else share * (group.control.demo_scale or 1.0)
        kind = RollingEight if rolling else FigureEight
        self.path = kind(self.arm.state().reference_pose, start, scale, duration)
        self.misses: list[Array] = []


def follow_figure_eight(
    arm: Client, groups: Sequence[Group], duration: float, share: float = 1.0, rolling: bool = False
) -> dict[str, Any]:
    """Stream each group's path, at a `share` of its size. Returns the worst tracking error,
    each's, and the loop's timing.

    The paths are in step, so that tools which are side by side keep their distance.
    """
    lateness: list[float] = []
    compute_time: list[float] = []
    with arm.subscribe() as states:
        first = arm.state()
        start, next_setpoint = arm.now() + _STILL_S, 0.0
        tracings = [_Tracing(arm, group, start, duration, share, rolling) for group in groups]
        for state in states:
            if (fault := state.fault) is not None:
                raise MoveFailed(f"{fault.message} {fault.remedy}", code=fault.code)
            if state.time > start + duration + _STILL_S:
                break
            if (now := arm.now()) >= next_setpoint:
                next_setpoint = now + _SETPOINT_PERIOD_S
                for each in tracings:
                    each.arm.servo(*each.path.at(now + _LEAD_S))
            lateness.append(state.lateness)
            compute_time.append(state.compute_time)
            for each in tracings:
                own = state.groups.get(each.group.name, state)
                if (miss := each.path.miss(own, each.group.control.axes)) is not None:
                    each.misses.append(miss)
        last = arm.state()
    errors = {each.group.name: TrackingError.of(each.misses) for each in tracings}
    figures = {
        "ticks": last.tick - first.tick,
        "missed_ticks": last.missed_ticks - first.missed_ticks,
        **TrackingError(*map(max, zip(*errors.values(), strict=True)))._asdict(),
        "lateness_s": _spread(lateness),
        "compute_time_s": _spread(compute_time),
    }
    if first.groups:
        figures["groups"] = {name: error._asdict() for name, error in errors.items()}
    return figures


def _spread(values: list[float]) -> dict[str, float]:
    figures = np.percentile(values, (50, 99, 100)).tolist()
    return dict(zip(("p50", "p99", "max"), figures, strict=True))


def _print_report(report: dict[str, Any]) -> None:
    def microseconds(spread: dict[str, float]) -> str:
        return ", ".join(f"{name} {1e6 * value:.0f} µs" for name, value in spread.items())

    plant = "" if report["driver"] == "hardware" else f", {report['plant']} plant"
    errors = report.get("groups", {"": report})
    width = max(map(len, errors))
    position, orientation = [], []
    for name, error in errors.items():
        label = name and f"{name:<{width}}  "
        rms, most, turn = (1e3 * error[key] for key in TrackingError._fields)
        position.append(f"{label}{rms:.3f} mm RMS, {most:.3f} mm at most")
        orientation.append(f"{label}{turn:.3f} mrad RMS")
    rows = {
        "Position error": "\n".join(position),
        "Orientation error": "\n".join(orientation),
        "Ticks": f"{report['ticks']} at {report['rate_hz']:g} Hz, {report['missed_ticks']} missed",
        "Wake-up lateness": microseconds(report["lateness_s"]),
        "Time in a tick": microseconds(report["compute_time_s"]),
    }
    console.print(f"\n{report['robot']} on the {report['driver']} driver{plant}", style="bold")
    for label, text in rows.items():
        console.print(f"  {label:<19}" + text.replace("\n", "\n" + " " * 21))
    for missing in report["realtime_missing"]:
        console.print(missing, style="yellow")
