"""Run the daemon for a robot."""

import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Annotated

import typer

from controlsvc.cli import _options as shared
from controlsvc.cli._output import logged_progress, print_json
from controlsvc.cli._signals import interrupt, on_signal
from controlsvc.cli._starting import expected_at_start
from controlsvc.driver import DriverOptions, default_driver
from controlsvc.errors import ControlError
from controlsvc.link import channel
from controlsvc.protocol import DEFAULT_ENDPOINT
from controlsvc.protocol.endpoint import parse_endpoint
from controlsvc.protocol.keys import DAEMON_KEY_NAME, DaemonKey, load_key
from controlsvc.robot import load_robot
from controlsvc.runtime.realtime import DEFAULT_PRIORITY
from controlsvc.service import systemd
from controlsvc.service.black_box import BlackBox, default_black_box_folder
from controlsvc.service.daemon import Daemon
from controlsvc.service.episode_files import prepare_folder
from controlsvc.service.episodes import Episodes, written_in_background
from controlsvc.service.launch import Listening
from controlsvc.service.log import logging_to_stderr
from controlsvc.service.loop_process import LoopProcess
from controlsvc.service.recorder import Recording, create_record_file
from controlsvc.service.sockets import Sockets, check_exposure

_log = logging.getLogger(__name__)


def command(
    robot: shared.RobotArgument,
    driver: shared.DriverOption = None,
    plant: shared.PlantOption = "exact",
    scene: shared.SceneOption = None,
    rate: shared.RateOption = None,
    tool: shared.ToolOption = None,
    bus: shared.BusOption = None,
    endpoint: shared.EndpointOption = DEFAULT_ENDPOINT,
    keys: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Admit only the keys made by `controlsvc keys`."),
    ] = None,
    insecure: Annotated[
        bool, typer.Option("--insecure", help="Listen beyond loopback although there are no keys.")
    ] = False,
    park: Annotated[
        bool, typer.Option("--park", help="On a signal, move slowly to the rest pose first.")
    ] = False,
    record: shared.RecordOption = None,
    episodes: shared.EpisodesOption = None,
    black_box: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="For the 5 s before each fault; by default ~/.local/state/controlsvc/black-box.",
        ),
    ] = None,
    priority: Annotated[
        int, typer.Option(min=0, max=99, help="The loop's SCHED_FIFO priority; 0 asks for none.")
    ] = DEFAULT_PRIORITY,
    cpu: Annotated[
        int | None, typer.Option(min=0, max=4095, help="The loop's CPU; by default the last.")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Log errors only.")] = False,
    json: shared.JsonOption = False,
    # For `launch`: report the start on standard output, and end when standard input does.
    supervised: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Run the daemon for ROBOT, with the drives off until a client enables them.

    Ctrl-C or SIGTERM brakes the arm, lowers it in place and switches the drives off. With --park
    it first moves to the rest pose, until a second signal.
    """
    driver = default_driver(scene) if driver is None else driver
    with logging_to_stderr(quiet), ExitStack() as resources:
        on_signal(interrupt)
        if supervised:
            threading.Thread(target=_end_with_standard_input, daemon=True).start()
        try:
            address = parse_endpoint(endpoint)
            key = None if keys is None else _daemon_key(keys)
            check_exposure(address, key, insecure)
            Sockets(address, key).close()  # a second daemon must not get as far as the drives
            file = None if record is None else resources.enter_context(_record_file(record))
            folder = None if episodes is None else prepare_folder(episodes)
            loop = resources.enter_context(closing(LoopProcess()))
            setup = channel.Setup(
                robot=load_robot(robot, tool=tool, rate_hz=rate),
                driver=driver,
                options=DriverOptions(plant=plant, devices=shared.bus_devices(bus), scene=scene),
                priority=priority,
                cpu=cpu,
            )
            for warning in *setup.robot.warnings, *expected_at_start(setup.robot, driver, bus):
                _log.warning("%s", warning)
            ready = _start(loop, setup, quiet, supervised)
            sockets = resources.enter_context(closing(Sockets(address, key)))
        except ControlError as error:
            if not supervised:
                raise
            print_json(channel.StartFailed.of(error))
            raise typer.Exit(1) from None
        box = BlackBox(black_box or default_black_box_folder(), setup.robot, ready.drives)
        resources.callback(box.close)
        recording = None
        if file is not None:
            recording = resources.enter_context(closing(Recording(file, setup.robot, ready.drives)))
        kept = None if folder is None else Episodes(folder, setup.robot, ready.drives)
        if kept is not None:
            resources.enter_context(written_in_background(kept))
        daemon = Daemon(setup, ready, loop, sockets, box, recording, kept, park)
        on_signal(daemon.end)
        listening = Listening(
            endpoint=str(sockets.endpoint),
            state_endpoint=str(sockets.state_endpoint),
            pid=os.getpid(),
            loop_pid=loop.pid,
            realtime_missing=ready.realtime_missing,
        )
        _announce(setup, listening, exposed=key is None and not address.is_local)
        if json or supervised:
            print_json(listening)
        daemon.serve()


def _start(loop: LoopProcess, setup: channel.Setup, quiet: bool, supervised: bool) -> channel.Ready:
    with logged_progress(partial(_log.info, "%s."), bar=not (quiet or supervised)) as show:

        def report(progress: channel.Progress) -> None:
            show(progress.activity, progress.fraction)
            if supervised:
                print_json(progress)

        return loop.start(setup, report)


@contextmanager
def _record_file(path: Path) -> Iterator[IO[bytes]]:
    file = create_record_file(path)
    try:
        yield file  # the recording closes it, in its own thread
    finally:
        with suppress(OSError):
            if not path.stat().st_size:  # the start failed, and the name is free for the next
                path.unlink()


def _daemon_key(place: Path) -> DaemonKey:
    return load_key(place / DAEMON_KEY_NAME if os.path.isdir(place) else place, DaemonKey)


def _announce(setup: channel.Setup, listening: Listening, exposed: bool) -> None:
    settings = setup.robot.settings
    for missing in listening.realtime_missing:
        _log.warning("%s", missing)
    if exposed:
        _log.warning("There are no keys: anyone who can reach this machine can move the arm.")
    _log.info(
        "Running %r on the %s driver at %g Hz. Listening on %s; states on %s.",
        *(settings.name, setup.driver, settings.rate_hz),
        *(listening.endpoint, listening.state_endpoint),
    )
    systemd.notify("READY=1\nSTATUS=Mode: disabled")


def _end_with_standard_input() -> None:
    while os.read(0, 4096):
        pass
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
