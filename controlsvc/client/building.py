"""From a user's arguments to a command. They pass the same checks as a message from the network."""

from typing import Any

from msgspec.structs import asdict

from controlsvc.pose import Pose
from controlsvc.protocol.commands import ClientCommand
from controlsvc.protocol.parsing import COMMANDS, parse
from controlsvc.shapes import Shape


def command_of(op: str, **arguments: Any) -> ClientCommand:
    return parse({"op": op, **{name: _plain(value) for name, value in arguments.items()}}, COMMANDS)


def axis_list(axes: object) -> object:
    """Text such as "x y z" as a list."""
    return axes.replace(",", " ").split() if isinstance(axes, str) else axes


def _plain(value: Any) -> Any:
    if value is None or type(value) is float:
        return value
    if isinstance(value, Pose):
        return {"position": value.position.tolist(), "quat_xyzw": value.quat_xyzw.tolist()}
    if isinstance(value, Shape):
        fields = {name: _plain(item) for name, item in asdict(value).items()}
        return {"shape": value.__struct_config__.tag, **fields}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
