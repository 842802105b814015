"""A client's message as it travels: its encodings, its limits, and what any op may carry."""

import re
from typing import Annotated, Any

import msgspec

from controlsvc.errors import InvalidInput, shown
from controlsvc.protocol.commands import Command
from controlsvc.protocol.episodes import EPISODE_OPS
from controlsvc.protocol.parsing import COMMANDS, parse

MAX_MESSAGE_BYTES = 65_536
MAX_DEPTH = 4  # of maps and arrays, the message included; servo_chunk needs all four
MAX_MESSAGES_PER_S = 5000  # from one connection
MAX_BURST = 1000
LEASE_S = 1.0

_Token = Annotated[str, msgspec.Meta(max_length=64)]


class Envelope(msgspec.Struct, frozen=True, kw_only=True):
    """The fields that go with any op."""

    id: int | _Token | None = None  # comes back in the reply
    lease: _Token | None = None
    boot_id: _Token | None = None
    expires: float | None = None  # a command that arrives after this time is refused
    quiet: bool = False  # reply to a command only if it is refused


class Describe(Command, frozen=True, kw_only=True, tag="describe"):
    """Tell about the daemon and its robot."""


class GetState(Command, frozen=True, kw_only=True, tag="state"):
    """Give the newest state, once it reflects the sender's earlier commands."""


class GetUrdf(Command, frozen=True, kw_only=True, tag="urdf"):
    """Give what a client needs to build the daemon's model."""


class GetSurroundings(Command, frozen=True, kw_only=True, tag="surroundings"):
    """Give the obstacles and the held shapes."""


class Renew(Command, frozen=True, kw_only=True, tag="renew"):
    """Do nothing but what every message does: renew the sender's lease and tell the time."""


class TakeControl(Command, frozen=True, kw_only=True, tag="take_control"):
    """Take the lease if it is free or, with `force`, from its holder."""

    force: bool = False


class Release(Command, frozen=True, kw_only=True, tag="release"):
    """Give up the lease, if the sender has it."""


_OPS: dict[str, type[Command]] = {
    **COMMANDS,
    **EPISODE_OPS,
    **{
        str(kind.__struct_config__.tag): kind
        for kind in (Describe, GetState, GetUrdf, GetSurroundings, Renew, TakeControl, Release)
    },
}


def _nested(depth: int) -> Any:
    """The type of plain values within `depth` levels of containers."""
    scalar = float | int | str | bool | None
    if not depth:
        return scalar
    inner = _nested(depth - 1)
    return scalar | list[inner] | dict[str, inner]  # type: ignore[valid-type]


_MAP: Any = dict[str, _nested(MAX_DEPTH - 1)]  # type: ignore[misc]
_decode_json = msgspec.json.Decoder(_MAP).decode
_decode_msgpack = msgspec.msgpack.Decoder(_MAP).decode
_MSGPACK_MAP_STARTS = {bytes([byte]) for byte in (*range(0x80, 0x90), 0xDE, 0xDF)}
_JSON_NOT_FINITE = re.compile(rb"[:,\[]\s*(NaN|-?Infinity)")


def is_json(frame: bytes) -> bool:
    """Whether to read and answer `frame` as JSON. Junk is answered in JSON, for people to read."""
    return frame[:1] not in _MSGPACK_MAP_STARTS


def decode(frame: bytes) -> dict[str, Any]:
    """The map in `frame`. Raises InvalidInput."""
    if len(frame) > MAX_MESSAGE_BYTES:
        raise InvalidInput(
            f"The message has {len(frame)} bytes; the limit is {MAX_MESSAGE_BYTES}.",
            code="too_large",
        )
    try:
        fields: dict[str, Any] = (
            _decode_json(frame.removeprefix(b"\xef\xbb\xbf"))
            if is_json(frame)
            else _decode_msgpack(frame)
        )
    except (msgspec.DecodeError, UnicodeError) as error:
        if is_json(frame) and _JSON_NOT_FINITE.search(frame):
            raise InvalidInput("Every number must be finite.", code="not_finite") from None
        raise InvalidInput(
            "A message is one map in JSON or MessagePack, of numbers, text, arrays and maps "
            f"nested at most {MAX_DEPTH} deep. This one is not: {shown(str(error), 160)}.",
            code="bad_message",
        ) from None
    return fields


def take_envelope(fields: dict[str, Any]) -> Envelope:
    """Remove the envelope's fields from a decoded message. Raises InvalidInput."""
    given = {name: fields.pop(name) for name in Envelope.__struct_fields__ if name in fields}
    try:
        return msgspec.convert(given, Envelope)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"{error}.".replace("`$.", "`")) from None


def parse_op(fields: dict[str, Any]) -> Command:
    """The op that remains once the envelope is taken. Raises InvalidInput."""
    return parse(fields, _OPS)
