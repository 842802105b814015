"""What the commands that start a daemon share."""

from controlsvc.cli._options import bus_devices
from controlsvc.cli._output import progress_console
from controlsvc.config.schema import Robot
from controlsvc.errors import escaped

SIMULATED = "sim", "mujoco", "emulated"  # any other driver may move a real arm


def expected_at_start(robot: Robot, driver: str, bus: list[str] | None) -> list[str]:
    """Sentences on each arm's side, version and bus, since no drive can tell which arm it is in.

    There are none unless the drives are real.
    """
    if driver != "hardware":
        return []
    from controlsvc_drivers.hardware.selection import expected_arms  # python-can is slow to import

    return expected_arms(robot, bus_devices(bus))


def print_expected(robot: Robot, driver: str, bus: list[str] | None) -> None:
    for sentence in expected_at_start(robot, driver, bus):
        progress_console.print(escaped(sentence), style="yellow")


def run_arguments(bus: list[str] | None, **options: object) -> list[str]:
    """For `controlsvc run`: those of `options` that are not None, and then each `--bus`."""
    given = [f"--{name}={value}" for name, value in options.items() if value is not None]
    return given + [f"--bus={assignment}" for assignment in bus or ()]
