"""Draw a record's tracking, torques and timing."""

import math
from pathlib import Path
from typing import Annotated

import typer

from controlsvc.cli import _options as shared
from controlsvc.cli._images import IMAGE_SUFFIXES, require_matplotlib, save_image
from controlsvc.cli._output import console, progress, progress_console
from controlsvc.errors import InvalidInput, shown
from controlsvc.records import load_record
from controlsvc.records.reader import open_record


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A record or a black box.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="IMAGE",
            help="A .png, .svg or .pdf. By default FILE's name with .png, in the current folder.",
        ),
    ] = None,
    start: Annotated[float, typer.Option(metavar="SECONDS", help="After the first tick.")] = 0.0,
    end: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="After the first tick.")
    ] = None,
    group: shared.GroupOption = None,
) -> None:
    """Draw FILE's modes, tracking error, torques, external force and timing into one image.

    The groups of a robot that has several stand side by side, unless --group picks one.
    """
    require_matplotlib()
    from controlsvc.records import plot

    output = output or Path(f"{file.stem}.png")
    if output.suffix.lower() not in IMAGE_SUFFIXES or output.resolve() == file.resolve():
        raise InvalidInput(
            f"--output takes a new {', '.join(IMAGE_SUFFIXES)} file, not {shown(str(output), 200)}."
        )
    with progress("Reading the record") as show:
        fields = None
        if file.is_file():  # a pipe can be read only once, so all of it is loaded
            with open_record(file) as reader:
                fields = plot.fields(reader.description, group)
        record = load_record(file, fields)
        show(f"Drawing {len(record):,} ticks")
        figure = plot.draw(record, start, math.inf if end is None else end, group)
        save_image(figure, output, "--output")
    if not record.complete:
        progress_console.print("The record was cut short or is damaged. This is what came before.")
    console.print(str(output), soft_wrap=True)
