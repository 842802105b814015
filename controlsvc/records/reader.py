"""Reads a record by the schema that it stores, as far as it is whole."""

import os
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np
import zstandard
from mcap import records as mcap
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.stream_reader import StreamReader, breakup_chunk, get_chunk_data_stream
from mcap.writer import MCAP0_MAGIC
from numpy.typing import NDArray

from controlsvc.errors import InvalidInput, shown
from controlsvc.protocol.description import Description
from controlsvc.records import layout

MAX_CHUNK_BYTES = 64 << 20  # the writer's are about 1 MiB

# An MCAP record's opcode and length, and a message's channel; then where two parts end.
_RECORD_HEAD = struct.Struct("<BQH")
_LENGTH_END, _MESSAGE_BODY = 9, 31

_DAMAGE = (McapError, zstandard.ZstdError, struct.error, ValueError, OverflowError)


class Request(NamedTuple):
    """A command that reached the loop, whether accepted or refused."""

    number: int
    tick: int  # the first that it could act on
    command: dict[str, Any]  # as on the wire


class Gap(NamedTuple):
    """Ticks that ran but were not recorded."""

    first_tick: int
    length: int


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Record:
    """A run as arrays. `record["q"]` is (ticks, joints); see docs/reference/records.md."""

    description: Description  # the robot: its name, rate, joint names and limits
    arrays: dict[str, NDArray[Any]]
    labels: dict[str, dict[int, str]]  # for mode, law, fault_code and move_status
    gaps: tuple[Gap, ...]
    complete: bool  # False if the file was cut short or is damaged: this is what came before
    _packed_requests: tuple[bytes, ...]  # as maps, a fast stream's outweigh its ticks

    @cached_property
    def requests(self) -> tuple[Request, ...]:
        """Every command that reached the loop, in order."""
        blocks = map(zstandard.decompress, self._packed_requests)
        return tuple(request for block in blocks for request in decode_requests(block))

    def __getitem__(self, field: str) -> NDArray[Any]:
        return self.arrays[field]

    def __len__(self) -> int:
        return len(self.arrays["tick"])


class Block(NamedTuple):
    """About half a second of a record."""

    ticks: NDArray[Any]  # structured, with the stored fields
    requests: bytes  # for `decode_requests`
    gaps: list[Gap]


class _Chunk(NamedTuple):
    source: mcap.Chunk
    data: bytes  # unpacked and checked


def decode_requests(messages: bytes) -> Iterator[Request]:
    """The requests in a run of their channel's messages. Raises InvalidInput."""
    end = 0
    try:
        while end < len(messages):
            _, number, tick, size = layout.REQUEST_HEAD.unpack_from(messages, end)
            end += layout.REQUEST_HEAD.size + size
            command = msgspec.json.decode(messages[end - size : end - 1], type=dict)
            yield Request(number, tick, command)
    except (struct.error, RecursionError, msgspec.MsgspecError):
        raise InvalidInput("A request in the record is damaged.", code="bad_record") from None


class RecordReader:
    """One pass over a record, in constant memory.

    Once `blocks` or `contents` has ended, `complete` says whether all was read, and `damaged`
    whether something worse than a cut, as a kill leaves, is the reason why not.
    """

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.name = name
        self.complete = self.damaged = False
        self.metadata: list[mcap.Metadata] = []  # as far as it has been read
        self._topics: dict[int, str] = {}
        self._parts = self._whole_parts(file)
        metadata: dict[str, str] = {}
        self._attachments: dict[str, bytes] = {}
        self._head: list[mcap.McapRecord] = []
        first = None
        for part in self._parts:
            if isinstance(part, _Chunk):
                first = part
                break
            self._head.append(part)
            if isinstance(part, mcap.Metadata) and part.name == layout.METADATA:
                metadata = part.metadata
            elif isinstance(part, mcap.Attachment):
                self._attachments[part.name] = part.data
        if "format" not in metadata:
            raise self._error("is not a controlsvc record. Make one with `run --record`.")
        if metadata["format"] != str(layout.FORMAT_VERSION):
            raise self._error(
                f"has record format {shown(metadata['format'])}, and this release reads "
                f"{layout.FORMAT_VERSION}. Upgrade controlsvc."
            )
        self.version = metadata.get("version", "")
        if first is None:
            raise self._error("holds no whole tick: it was cut short or damaged at its start.")
        self._first = first
        try:
            text = self._attachments[layout.DESCRIPTION]
            self.description = msgspec.json.decode(text, type=Description)
            self.dtype, self.labels = layout.parse_tick_schema(self._read_channels())
        except (*_DAMAGE, KeyError, TypeError, msgspec.MsgspecError) as error:
            raise self._error(f"has a damaged header ({shown(error)}).") from None

    def setup(self) -> layout.Setup:
        """What the recorded controller was made from."""
        try:
            return msgspec.msgpack.decode(self._attachments[layout.SETUP], type=layout.Setup)
        except (KeyError, msgspec.MsgspecError) as error:
            raise self._error(
                f"holds a robot that this release cannot read ({shown(str(error))}). Use "
                f"controlsvc {shown(self.version)}, which wrote it."
            ) from None

    def blocks(self) -> Iterator[Block]:
        try:
            yield self._block(self._first)
            for part in self._parts:
                if isinstance(part, _Chunk):
                    yield self._block(part)
        except _DAMAGE:
            raise self._error("has a message that does not fit its schema.") from None

    def contents(self) -> Iterator[mcap.McapRecord]:
        """In place of `blocks`: the metadata, the attachments, and what the chunks hold."""
        try:
            for part in chain(self._head, [self._first], self._parts):
                if isinstance(part, _Chunk):
                    yield from breakup_chunk(part.source)
                elif isinstance(part, mcap.Metadata | mcap.Attachment):
                    yield part
        except _DAMAGE:
            raise self._error("has a chunk that holds no messages.") from None

    def _whole_parts(self, file: IO[bytes]) -> Iterator[mcap.McapRecord | _Chunk]:
        """The file's top-level records, up to the first that is damaged."""
        stream = StreamReader(file, emit_chunks=True, record_size_limit=MAX_CHUNK_BYTES)
        ending = None
        try:
            for part in stream.records:
                if isinstance(part, mcap.Metadata):
                    self.metadata.append(part)
                    if part.name == layout.ENDING:
                        ending = part.metadata.get("ending")
                elif isinstance(part, mcap.Footer):
                    self.complete, self.damaged = ending is None, ending == "damage"
                if not isinstance(part, mcap.Chunk):
                    yield part
                    continue
                packed = part.compression == "zstd"
                claimed = zstandard.frame_content_size(part.data) if packed else 0
                if max(claimed, part.uncompressed_size) > MAX_CHUNK_BYTES:
                    raise ValueError("no chunk is written so large")
                unpacked, size = get_chunk_data_stream(part, validate_crc=True)
                yield _Chunk(part, unpacked.read(size))
        except (*_DAMAGE, MemoryError, RuntimeError):  # a damaged length; lz4's complaints
            self.damaged = bool(file.read(1)) or _was_closed(file)

    def _read_channels(self) -> str:
        """Note each channel's topic, and return the ticks' schema."""
        parts = breakup_chunk(self._first.source)
        schemas = {part.id: part.data for part in parts if isinstance(part, mcap.Schema)}
        channels = {part.topic: part for part in parts if isinstance(part, mcap.Channel)}
        self._topics = {channel.id: topic for topic, channel in channels.items()}
        return schemas[channels[layout.TICKS].schema_id].decode()

    def _block(self, chunk: _Chunk) -> Block:
        # The library's own walk makes an object of each message, and is far slower.
        messages: dict[str | None, list[bytes]] = defaultdict(list)
        data, start = chunk.data, 0
        while start < len(data):
            opcode, length, channel = _RECORD_HEAD.unpack_from(data, start)
            end = start + _LENGTH_END + length
            if opcode == Opcode.MESSAGE:
                messages[self._topics.get(channel)].append(data[start + _MESSAGE_BODY : end])
            start = end
        return Block(
            np.frombuffer(b"".join(messages[layout.TICKS]), self.dtype),
            b"".join(messages[layout.REQUESTS]),
            [Gap(*layout.GAP.unpack_from(body)[1:]) for body in messages[layout.GAPS]],
        )

    def _error(self, complaint: str) -> InvalidInput:
        return InvalidInput(f"{self.name} {complaint}", code="bad_record")


def _was_closed(file: IO[bytes]) -> bool:
    """Whether a file that has been read to its end has MCAP's closing mark."""
    if not file.seekable():
        return False
    file.seek(max(file.tell() - len(MCAP0_MAGIC), 0))
    return file.read() == MCAP0_MAGIC


@contextmanager
def open_record(path: str | os.PathLike[str]) -> Iterator[RecordReader]:
    name = shown(os.fspath(path), 200)
    try:
        with open(path, "rb") as file:
            yield RecordReader(file, name)
    except OSError as error:
        raise InvalidInput(f"Cannot read {name}: {error.strerror}.", code="bad_record") from None


def load_record(path: str | os.PathLike[str], fields: Iterable[str] | None = None) -> Record:
    """Load a record or a black box, even one that a kill cut short. Raises InvalidInput.

    Args:
        fields: the arrays to load besides `tick` and `time`; by default all, about 1.3 kB a tick.
    """
    with open_record(path) as reader:
        return read_rest(reader, fields)


def read_rest(reader: RecordReader, fields: Iterable[str] | None) -> Record:
    """As `load_record`, of a reader that is still at its start."""
    stored = reader.dtype.names or ()
    wanted = stored if fields is None else ("tick", "time", *fields)
    if unknown := [name for name in wanted if name not in stored]:
        raise InvalidInput(
            f"{reader.name} has no field {shown(unknown[0])}. It has {', '.join(stored)}."
        )
    # These grow in place, where joining a list of blocks would need the memory twice.
    columns = {name: bytearray() for name in wanted}
    requests: list[bytes] = []
    gaps: list[Gap] = []
    for block in reader.blocks():
        for name, column in columns.items():
            column += block.ticks[name].tobytes()
        # Copied, since what zstandard returns keeps its whole buffer.
        requests.append(bytes(memoryview(zstandard.compress(block.requests, 1))))
        gaps += block.gaps
    return Record(
        description=reader.description,
        arrays={name: np.frombuffer(data, reader.dtype[name]) for name, data in columns.items()},
        labels=reader.labels,
        gaps=tuple(gaps),
        complete=reader.complete,
        _packed_requests=tuple(requests),
    )
