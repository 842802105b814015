"""Show a running daemon's arm in 3D, in a browser."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from controlsvc.cli import _options as shared
from controlsvc.cli._output import console, progress, progress_console
from controlsvc.errors import shown
from controlsvc.protocol import DEFAULT_ENDPOINT
from controlsvc.view import DEFAULT_HOST, DEFAULT_PORT, serve_view


def command(
    endpoint: shared.EndpointOption = DEFAULT_ENDPOINT,
    key: shared.KeyOption = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to serve the page.")
    ] = DEFAULT_HOST,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="If taken, the next that is free.")
    ] = DEFAULT_PORT,
    insecure: Annotated[
        bool, typer.Option("--insecure", help="Serve beyond loopback, though there is no login.")
    ] = False,
    meshes: shared.MeshesOption = None,
    records: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH", exists=True, help="A record, or a folder of them, for the page to open."
        ),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page, if there is a desktop.")] = True,
) -> None:
    """Serve a pendant: the arm in 3D, its joints, plots, faults, episodes and records.

    It only watches until you press "Take control"; then buttons jog the arm, and a handle drags
    the tool. Closing the tab releases control. STOP works at all times. Ctrl-C ends it.
    """
    view = serve_view(
        endpoint,
        key=key,
        host=host,
        port=port,
        insecure=insecure,
        mesh_folders=meshes or (),
        records=records or (),
        open_browser=browser,
    )
    with ExitStack() as stack:
        with progress("Building the scene (slow the first time only)"):
            viewer = stack.enter_context(view)
        if missing := viewer.missing_meshes:
            progress_console.print(
                f"{len(missing)} of the URDF's meshes could not be found or read, such as "
                f"{shown(missing[0], 200)}. Rods stand in for them; --meshes says where to look."
            )
        console.print(f"The arm is at {viewer.url}", soft_wrap=True)
        viewer.wait()
