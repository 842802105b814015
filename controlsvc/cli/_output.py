"""How commands print: results on standard output, progress on standard error."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import msgspec
from rich.console import Console, ConsoleOptions, RenderableType
from rich.progress_bar import ProgressBar
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from controlsvc.errors import CONTROL_CHARACTER, escaped_lines


class _TextConsole(Console):
    """Users' names and paths stay text: neither markup nor a terminal's escapes in them act."""

    def __init__(self, stderr: bool = False) -> None:
        super().__init__(stderr=stderr, markup=False, highlight=False, emoji=False)

    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterable[Segment]:
        for part in super().render(renderable, options):
            yield part if part.control else part._replace(text=escaped_lines(part.text))


class Show(Protocol):
    """Tells what a command is doing and, if that is known, what fraction of it is done."""

    def __call__(self, activity: str, fraction: float | None = None, /) -> None: ...


console, progress_console = _TextConsole(), _TextConsole(stderr=True)


def print_json(value: object) -> None:
    """Print `value` as one line of JSON. Arrays become lists, and NaN becomes null."""
    text = msgspec.json.encode(value, enc_hook=lambda array: array.tolist()).decode()
    print(CONTROL_CHARACTER.sub(lambda found: f"\\u{ord(found[0]):04x}", text), flush=True)


def written(backup: Path | None) -> dict[str, object]:
    """For `print_json`: whether the robot file was changed, which leaves a `backup`."""
    return {"written": backup is not None, "backup": backup and str(backup)}


@contextmanager
def progress(activity: str) -> Iterator[Show]:
    """Show `activity` beside a spinner, or as a line in a log. Yields a function to change it."""
    if not progress_console.is_terminal:
        progress_console.print(activity)
        yield _as_lines(progress_console.print)
        return
    with progress_console.status(Text(activity)) as status:
        yield lambda text, fraction=None: status.update(_with_bar(text, fraction))


@contextmanager
def logged_progress(log: Callable[[str], None], bar: bool) -> Iterator[Show]:
    """Log each activity. With `bar`, a terminal shows a bar for one that has a fraction."""
    if not (bar and progress_console.is_terminal):
        yield _as_lines(log)
        return
    status = progress_console.status("")

    def show(activity: str, fraction: float | None = None) -> None:
        if fraction is None:
            status.stop()
            log(activity)
        else:
            status.update(_with_bar(activity, fraction))
            status.start()

    try:
        yield show
    finally:
        status.stop()


def _with_bar(activity: str, fraction: float | None) -> RenderableType:
    if fraction is None:
        return Text(activity)
    row = Table.grid(padding=(0, 1))
    row.add_row(Text(activity), ProgressBar(1.0, fraction, width=20), f"{fraction:4.0%}")
    return row


def _as_lines(write: Callable[[str], None]) -> Show:
    """A line for each activity, or for each quarter of one."""
    quarter = None

    def show(activity: str, fraction: float | None = None) -> None:
        nonlocal quarter
        before, quarter = quarter, None if fraction is None else int(4 * fraction)
        if quarter is None:
            write(activity)
        elif quarter != before:
            write(f"{activity}: {fraction:.0%}")

    return show
