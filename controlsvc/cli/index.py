"""Copy a record that a kill cut short into one that other tools open."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated

import typer

from controlsvc.cli._output import console, progress, progress_console
from controlsvc.errors import InvalidInput, shown
from controlsvc.records.indexing import copy_with_index
from controlsvc.records.reader import open_record


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A record or a black box.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="COPY",
            help="A file that does not exist yet. By default NAME.indexed.mcap, beside FILE.",
        ),
    ] = None,
) -> None:
    """Copy all that is whole of FILE into a new file, with an index. FILE is left as it is.

    Exits with 1 if FILE is damaged: the copy then ends at the damage.
    """
    with open_record(file) as reader, progress("Copying the record"):
        output = output or file.with_name(f"{file.stem}.indexed.mcap")
        with _new_file(output) as copy:
            ticks = copy_with_index(reader, copy)
    ending = "" if reader.complete else ", up to where the record was cut short"
    if reader.damaged:
        ending = ". The record is damaged there: keep it, for it holds more than the copy"
    progress_console.print(f"Copied {ticks:,} ticks{ending}.")
    console.print(str(output), soft_wrap=True)
    if reader.damaged:
        raise typer.Exit(1)


@contextmanager
def _new_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that is on the disk when the block ends, or else is removed."""
    try:
        file = path.open("xb")
        try:
            with file:
                yield file
                file.flush()
                os.fsync(file.fileno())  # the user may delete the original next
        except BaseException:
            path.unlink()
            raise
    except OSError as error:
        raise InvalidInput(
            f"Cannot write {shown(str(path), 200)}: {error.strerror}. Give as --output a file "
            "that does not exist yet, on a disk with room for a copy."
        ) from None
