"""viser's server, closed to other machines and to other sites' pages.

All use of viser's private parts is here and in page.js. The browser tests tell whether a new
release keeps them.
"""

import io
import ipaddress
import socket
from contextlib import redirect_stdout
from typing import Any
from urllib.parse import urlsplit

import viser
from viser._messages import RunJavascriptMessage
from viser.infra import WebsockClientConnection

from controlsvc.errors import InvalidInput, shown


class Server(viser.ViserServer):
    def __init__(self, host: str, port: int, insecure: bool) -> None:
        host = "127.0.0.1" if host == "localhost" else host  # one address, and so one port
        self._local = _is_local(host)
        if not (self._local or insecure):
            raise InvalidInput(
                f"The page has no login: on {shown(host)}, anyone who reaches it could move the "
                "arm. Use an SSH tunnel, or add --insecure.",
                code="no_login",
            )
        try:  # viser would wait for ever for an address that is not this machine's
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            socket.create_server((host, 0), family=family).close()
        except (OSError, TypeError) as error:
            raise InvalidInput(f"Cannot listen on {shown(host)}: {error}.") from None
        with redirect_stdout(io.StringIO()):  # its banner would break a command's --json
            super().__init__(host, port, label="controlsvc", verbose=False)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.get_port()}"
        self._websock_server.on_client_connect(self._screen)

    def stop(self) -> None:
        with redirect_stdout(io.StringIO()):
            super().stop()

    def request_share_url(self, verbose: bool = True) -> None:
        """At a page's request, viser would open a tunnel from the internet to this server."""

    def admit(self, client_id: int) -> bool:
        """Hang up on a connection unless it is from our own page.

        A browser lets any site's script connect to a WebSocket on loopback, and viser does not ask
        where a script is from.
        """
        connections = {int(i): each for i, each in self._websock_server._live_connections.items()}
        connection = connections.get(client_id)
        if connection is None or connection.request is None:
            return False
        origin, host = (connection.request.headers.get(name, "") for name in ("Origin", "Host"))
        page = urlsplit(origin)
        # A site can also point its own name at loopback, which makes the two agree.
        if page.netloc == host and (not self._local or _is_local(page.hostname or "")):
            return True
        connection.transport.abort()
        return False

    def _screen(self, connection: WebsockClientConnection) -> None:
        """Before anything is sent: viser's public callback waits for the page to speak."""
        self.admit(connection.client_id)


def run_script(page: viser.ClientHandle, script: str) -> None:
    page._websock_connection.queue_message(RunJavascriptMessage(script))


def wire_name(handle: viser.GuiInputHandle[Any] | viser.CommandHandle) -> str:
    """What viser's messages call a control."""
    return handle._impl.uuid


def node_names(scene: viser.SceneApi) -> set[str]:
    return set(scene._handle_from_node_name)


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
