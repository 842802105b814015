"""Have one arm follow another, and record episodes."""

import math
import signal
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from controlsvc.cli import _options as shared
from controlsvc.cli._coupler import Coupler, Key, Manner
from controlsvc.cli._keyboard import Keyboard, keyboard
from controlsvc.cli._output import progress, progress_console
from controlsvc.cli._pairs import Pair, find_pairs
from controlsvc.cli._screen import Screen
from controlsvc.cli._shell import TakeOverOption, take_control
from controlsvc.cli._signals import interrupt, on_signal
from controlsvc.cli._starting import SIMULATED, print_expected, run_arguments
from controlsvc.cli._status_line import Phrase, status_line
from controlsvc.client import Client
from controlsvc.client.building import command_of
from controlsvc.driver import default_driver
from controlsvc.errors import InvalidInput, Refused
from controlsvc.protocol import DEFAULT_ENDPOINT
from controlsvc.robot import load_robot
from controlsvc.service.launch import END_TIMEOUT_S, Launched, launch
from controlsvc.view import check_installed, serve_view

_PERIOD_S = 0.05
_LETTING_GO_S = 3.0  # for a hand to leave a real leader before it is put down
_KEYS = "space: stop   r: resume   c: clutch   q: quit"
_EPISODE_KEYS = "e: start an episode   s, f: end it as a success, a failure   m: mark   d: discard"


def command(
    robot: Annotated[
        str | None,
        typer.Argument(
            metavar="[ROBOT]",
            help="A shipped robot's name or a robot.toml. Without one, join a running daemon.",
        ),
    ] = None,
    driver: shared.DriverOption = None,
    plant: shared.PlantOption = "exact",
    scene: shared.SceneOption = None,
    rate: shared.RateOption = None,
    bus: shared.BusOption = None,
    pair: Annotated[
        list[str] | None,
        typer.Option(metavar="LEADER:FOLLOWER", help="For each pair, unless the names tell."),
    ] = None,
    feedback: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Of the follower's contact that is felt; 0.3 of 1."),
    ] = None,
    scale: Annotated[
        float | None,
        typer.Option(metavar="FACTOR", help="Couple tool to tool, with the travel times this."),
    ] = None,
    relative: Annotated[
        bool, typer.Option("--relative", help="Keep the gap, so that nothing moves on coupling.")
    ] = False,
    episodes: shared.EpisodesOption = None,
    task: Annotated[str | None, typer.Option(metavar="TEXT", help="Of the episodes.")] = None,
    record: shared.RecordOption = None,
    view: Annotated[
        bool | None, typer.Option(help="Show the arms in a browser; by default in simulation.")
    ] = None,
    park: Annotated[
        bool, typer.Option(help="At the end, move to the rest pose before lowering the arms.")
    ] = True,
    seconds: Annotated[
        float | None, typer.Option(metavar="N", help="Quit after so many seconds.")
    ] = None,
    take_over: TakeOverOption = False,
    endpoint: shared.EndpointOption = DEFAULT_ENDPOINT,
    key: shared.KeyOption = None,
) -> None:
    """Start a daemon for ROBOT, power the arms, and have each follower follow its leader.

    A real leader is never moved to its follower: if it is far off, you are told which joint to
    bring where. A simulated one is dragged in the browser.

    \b
    space: stop   r: resume   c: clutch   q: quit
    e: start an episode   s, f: end it as a success, a failure   m: mark   d: discard

    At the end the arms hold. Those of a daemon that was started here then park and go off.
    """
    manner = Manner(feedback, scale, relative)
    command_of("teleoperate", leader="leader", **manner._asdict())  # refuses before the start
    if seconds is not None and not seconds > 0:
        raise InvalidInput(f"--seconds must be above 0, not {seconds:g}.")
    flawed = None if plant == "exact" else plant
    arguments = run_arguments(
        bus, driver=driver, scene=scene, rate=rate, episodes=episodes, record=record, plant=flawed
    )
    on_signal(interrupt)
    with ExitStack() as stack:
        daemon = None
        if robot is not None:
            if task is not None and episodes is None:
                raise InvalidInput("--task is the text of episodes. Add --episodes FOLDER.")
            driver = default_driver(scene) if driver is None else driver
            view = _wants_view(view, driver)
            pairs = _pairs_to_start(robot, rate, driver, bus, pair or [])
            arguments += [f"--endpoint={endpoint}", *(["--park"] if park else []), "--", robot]
            with progress("Starting the daemon") as show:
                daemon = stack.enter_context(launch(*arguments, progress=show))
            endpoint, key = daemon.endpoint, None
        elif arguments:
            raise InvalidInput(
                f"{arguments[0].partition('=')[0]} is for starting a daemon. Name a ROBOT, or "
                "leave that out to join the daemon that runs."
            )
        arm = stack.enter_context(Client(endpoint, key=key))
        if robot is None:
            driver = arm.daemon().driver
            view = _wants_view(view, driver)
            told = arm.describe()
            read_leaders = {each.name: each.group for each in told.inputs if each.joint_count}
            pairs = find_pairs(told.groups, read_leaders, pair or [])
        simulated = driver in SIMULATED
        take_control(arm, take_over)
        if task is not None:
            arm.set_episode_task(task)
        url = _serve(stack, endpoint, key, arm if simulated else None) if view else None

        keys, screen = stack.enter_context(keyboard()), stack.enter_context(closing(Screen()))
        signals: list[None] = []
        on_signal(lambda: signals.append(None))
        if daemon is not None:
            pause = 0.0 if simulated else _LETTING_GO_S
            stack.callback(_put_down, daemon, park, pause, keys, signals, screen)
        stack.callback(arm.close)  # first of all, as the end of the lease has every arm hold
        if url:
            screen.tell(f"{'Drag the leader' if simulated else 'The arms are'} at {url}")
        coupler = Coupler(arm, pairs, manner, screen.tell)
        if keys.descriptor is not None:
            screen.tell(_KEYS + (f"\n{_EPISODE_KEYS}" if coupler.state.episode else ""))
        coupler.begin(at_home=simulated and daemon is not None)
        _operate(coupler, keys, signals, screen, seconds or math.inf)
    if fault := coupler.state.fault:
        raise Refused(f"{fault.message} {fault.remedy}", code=fault.code)
    if not coupler.has_coupled:
        progress_console.print(f"The arms were never coupled. {coupler.held_by}".strip())
        raise typer.Exit(1)


def _wants_view(view: bool | None, driver: str) -> bool:
    if wanted := driver in SIMULATED if view is None else view:
        check_installed()
    return wanted


def _pairs_to_start(
    name: str, rate: float | None, driver: str, bus: list[str] | None, given: list[str]
) -> list[Pair]:
    robot = load_robot(name, rate_hz=rate)
    read_leaders = {name: each.follower for name, each in robot.settings.leaders.items()}
    pairs = find_pairs([group.name for group in robot.named_groups], read_leaders, given)
    print_expected(robot, driver, bus)
    return pairs


def _serve(stack: ExitStack, endpoint: str, key: Path | None, lent: Client | None) -> str:
    with progress("Building the scene"):
        return stack.enter_context(serve_view(endpoint, key=key, open_browser=True, lent=lent)).url


def _operate(
    coupler: Coupler, keys: Keyboard, signals: list[None], screen: Screen, seconds: float
) -> None:
    deadline = time.monotonic() + seconds
    # Keys come before each step, so that a stop that was typed meanwhile is ahead of a coupling.
    while (key := keys.wait(_PERIOD_S)) is not Key.QUIT and not signals:
        if time.monotonic() > deadline:
            break
        if key is not None:
            coupler.press(key)
        coupler.step()
        screen.show(status_line(coupler, keys.descriptor is not None))
    coupler.finish()


def _put_down(
    daemon: Launched, park: bool, pause: float, keys: Keyboard, signals: list[None], screen: Screen
) -> None:
    """End the daemon. A stop or a signal meanwhile ends the parking, or forestalls it."""
    process, began = daemon.process, time.monotonic()
    if process.poll() is None:
        how = " Space lowers them in place." if park and keys.descriptor is not None else ""
        screen.show(
            [Phrase(f"Let go of the leader: the arms are put down.{how}", "", "bold yellow")]
        )
    signals.clear()
    asked, wanted = 0, 1  # the daemon parks at its first signal, and stops that at its second
    while process.poll() is None and time.monotonic() < began + END_TIMEOUT_S:
        if asked < wanted and (wanted > 1 or time.monotonic() >= began + pause):
            process.send_signal(signal.SIGTERM)
            asked += 1
        if keys.wait(_PERIOD_S) is Key.STOP or signals:
            wanted = 2
    screen.show([])
    if process.returncode == 0:
        screen.tell("The drives are off.")
