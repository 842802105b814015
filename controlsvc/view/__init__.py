"""A running daemon's arm in 3D, in a browser. See docs/reference/viewer.md."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from controlsvc.errors import ControlError

if TYPE_CHECKING:
    from controlsvc.client import Client
    from controlsvc.view.viewer import Viewer

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 7480


def check_installed() -> None:
    if find_spec("viser") is None:
        raise ControlError(
            "The viewer needs viser. Install the extra: pip install '.[view]'", code="missing_extra"
        )


@contextmanager
def serve_view(
    endpoint: str,
    *,
    key: str | os.PathLike[str] | None = None,
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    insecure: bool = False,
    mesh_folders: Sequence[Path] = (),
    records: Sequence[Path] = (),
    open_browser: bool = False,
    lent: "Client | None" = None,
) -> Iterator["Viewer"]:
    """Serve the page from threads until the block ends, on `port` or the next that is free.

    `records` are the only files, and folders of files, that a page may open.
    With a `lent` client, tabs take no control: they drag the leaders that it has coupled.
    """
    check_installed()
    from controlsvc.client import Client
    from controlsvc.view.server import Server
    from controlsvc.view.viewer import Viewer

    with ExitStack() as stack:
        server = Server(host, port, insecure)
        stack.callback(server.stop)
        viewer = Viewer(server, lambda: Client(endpoint, key=key), mesh_folders, lent, records)
        stack.callback(viewer.close)
        if open_browser:
            viewer.open_browser()
        yield viewer
