"""Bridge a running daemon to ROS 2."""

import logging
from importlib.util import find_spec
from typing import Annotated

import typer

from controlsvc.cli import _options as shared
from controlsvc.cli._signals import on_signal
from controlsvc.client import Client
from controlsvc.errors import ControlError, InvalidInput, shown
from controlsvc.protocol import DEFAULT_ENDPOINT
from controlsvc.service.log import logging_to_stderr

_LOOPBACK = "lo"

_log = logging.getLogger(__name__)


def command(
    accept_commands: Annotated[
        bool,
        typer.Option("--accept-commands", help="Let ROS move the arm, once you have enabled it."),
    ] = False,
    ros2_control: Annotated[
        bool,
        typer.Option(
            "--ros2-control",
            help="Leave joint_states, tf and robot_description to ROS's own nodes.",
        ),
    ] = False,
    rate: Annotated[int, typer.Option(min=1, max=250, metavar="HZ", help="Of the states.")] = 100,
    namespace: Annotated[
        str, typer.Option(metavar="NAME", help="Of all topics but tf, tf_static and diagnostics.")
    ] = "/",
    frame_prefix: Annotated[
        str, typer.Option(metavar="TEXT", help="Goes before each link's name in a frame_id.")
    ] = "",
    domain: Annotated[
        int, typer.Option(min=0, max=232, metavar="N", envvar="ROS_DOMAIN_ID", help="ROS's domain.")
    ] = 0,
    interface: Annotated[
        str, typer.Option(metavar="NAME", help="The network interface. DDS admits anyone on it.")
    ] = _LOOPBACK,
    insecure: Annotated[
        bool, typer.Option("--insecure", help="Accept commands beyond loopback, from anyone.")
    ] = False,
    endpoint: shared.EndpointOption = DEFAULT_ENDPOINT,
    key: shared.KeyOption = None,
) -> None:
    """Publish joint_states, tf, robot_description, and each tool's pose and wrench.

    It needs no ROS on this machine, and only watches unless you add --accept-commands. It never
    enables the arm, and holds control only while commands come. Ctrl-C ends it.
    """
    if find_spec("cyclonedds") is None:
        raise ControlError(
            "The bridge needs cyclonedds. Install the extra: pip install '.[ros]'",
            code="missing_extra",
        )
    if accept_commands and interface != _LOOPBACK and not insecure:
        raise InvalidInput(
            f"DDS has no login: anyone who reaches {shown(interface)} could move the arm. Run the "
            "bridge on the ROS machine, with --endpoint and --key; or add --insecure.",
            code="no_login",
        )
    from controlsvc.ros.bridge import Bridge
    from controlsvc.ros.node import Node

    node = Node(domain, interface, namespace)
    with logging_to_stderr(quiet=False), Client(endpoint, key=key) as client:
        bridge = Bridge(
            client,
            node,
            rate=rate,
            accept_commands=accept_commands,
            model=not ros2_control,
            frame_prefix=frame_prefix,
        )
        signals: list[None] = []
        on_signal(lambda: signals.append(None))
        _log.info(
            "%s is in ROS domain %d on %s, and %s. Its frame is %s.",
            bridge.robot.description.name,
            domain,
            interface,
            "takes commands" if accept_commands else "takes no commands",
            bridge.robot.frame(bridge.robot.drawing.root),
        )
        bridge.run(lambda: bool(signals))
