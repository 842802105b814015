"""Run a robot's drives as emulators that any software can talk to."""

import inspect
import os
import select
import sys
from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec
import typer

from controlsvc.cli import _options as shared
from controlsvc.cli._output import console, print_json, progress_console
from controlsvc.cli._signals import on_signal
from controlsvc.driver import default_driver
from controlsvc.errors import ControlError, InvalidInput, shown
from controlsvc.robot import load_robot
from controlsvc.text import choices
from controlsvc_drivers.emulation.faults import Faults
from controlsvc_drivers.emulation.server import Server
from controlsvc_drivers.hardware.selection import narrowed
from controlsvc_drivers.plant import flaws_of

_FAULTS = [name for name in vars(Faults) if not name.startswith("_")]
_LONGEST_LINE = 1000


def command(
    robot: shared.RobotArgument,
    bus: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=INTERFACE", help="Put a bus on a SocketCAN interface, such as vcan0."
        ),
    ] = None,
    engine: Annotated[
        Literal["sim", "mujoco"] | None,
        typer.Option(
            help="The physics that the drives move. By default sim, or mujoco with --scene."
        ),
    ] = None,
    plant: shared.PlantOption = "exact",
    scene: shared.SceneOption = None,
    events: Annotated[
        bool, typer.Option("--events", help="Print a line whenever a drive goes on or off.")
    ] = False,
    faults: Annotated[
        bool,
        typer.Option(
            "--faults",
            help="Read faults from standard input, as in `drop joint2 3`, and end when it does: "
            + ", ".join(_FAULTS),
        ),
    ] = False,
    json: shared.JsonOption = False,
    group: shared.GroupOption = None,
) -> None:
    """Serve each bus on a pseudo-terminal, and print where, until Ctrl-C.

    A CAN bus speaks slcan there, or Damiao's adapter protocol if the robot file names that. The
    arm starts unpowered at its rest pose. Drive it with:

    controlsvc run ROBOT --driver hardware --bus NAME=DEVICE

    With --group, only that group's drives are emulated.
    """
    whole = load_robot(robot)
    loaded, devices = narrowed(whole, shared.chosen_groups(whole, group), shared.bus_devices(bus))
    engine = engine or default_driver(scene)
    with Server(loaded, engine, flaws_of(loaded, plant), devices, scene) as server:
        watchers: list[_Stop | _Events | _FaultLines] = [_Stop()]
        watchers += [_Events(server, json)] * events + [_FaultLines(server.faults)] * faults
        if json:
            print_json({"buses": server.devices})
        else:
            for name, device in server.devices.items():
                console.print(f"--bus {name}={device}")
            progress_console.print("The drives are waiting there. Ctrl-C ends them.")
        server.serve(lambda: all(watcher.go_on() for watcher in watchers))


class _Stop:
    def __init__(self) -> None:
        self._running = True
        on_signal(self._stop)

    def _stop(self) -> None:
        self._running = False

    def go_on(self) -> bool:
        return self._running


class _Events:
    def __init__(self, server: Server, json: bool) -> None:
        self._drives = server.rig.drives
        self._json = json
        self._on = dict.fromkeys(self._drives, False)

    def go_on(self) -> bool:
        for name, drive in self._drives.items():
            if (on := drive.shaft.law is not None) != self._on[name]:
                self._on[name] = on
                if self._json:
                    print_json({"drive": name, "on": on})
                else:
                    console.print(f"{name} is {'on' if on else 'off'}")
        return True


class _FaultLines:
    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._pending = b""

    def go_on(self) -> bool:
        if not select.select([sys.stdin], [], [], 0)[0]:
            return True
        chunk = os.read(sys.stdin.fileno(), 4096)
        *lines, rest = (self._pending + chunk).split(b"\n")
        self._pending = rest[:_LONGEST_LINE]
        for line in lines:
            try:
                if words := line.decode(errors="replace").split():
                    self._inject(*words)
            except ControlError as error:
                progress_console.print(error.message)
        return bool(chunk)

    def _inject(self, name: str, *words: str) -> None:
        if name not in _FAULTS:
            raise InvalidInput(f"There is no fault {shown(name)}. {choices(name, _FAULTS)}")
        inject = getattr(self._faults, name)
        signature = inspect.signature(inject)
        arguments: dict[str, Any] | None = None
        with suppress(TypeError, msgspec.ValidationError):
            arguments = {
                key: msgspec.convert(word, signature.parameters[key].annotation, strict=False)
                for key, word in signature.bind(*words).arguments.items()
            }
        if arguments is None:
            raise InvalidInput(f"Write: {name} {' '.join(signature.parameters).upper()}")
        inject(**arguments)
