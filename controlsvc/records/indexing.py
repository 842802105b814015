"""Copies what is whole of a record into a file with an index. The original is only read."""

from typing import IO

from mcap import records as mcap
from mcap.writer import Writer

from controlsvc.records import layout
from controlsvc.records.reader import RecordReader


def copy_with_index(reader: RecordReader, file: IO[bytes]) -> int:
    """Write a reader that is still at its start to a new `file`. Returns the number of ticks."""
    copy = Writer(file)
    copy.start(layout.PROFILE, f"controlsvc {reader.version}")
    schemas: dict[int, int] = {}
    channels: dict[int, tuple[int, str]] = {}
    ticks = 0
    for part in reader.contents():
        if isinstance(part, mcap.Message) and part.channel_id in channels:
            channel, topic = channels[part.channel_id]
            copy.add_message(channel, part.log_time, part.data, part.publish_time, part.sequence)
            ticks += topic == layout.TICKS
        elif isinstance(part, mcap.Schema):
            schemas[part.id] = copy.register_schema(part.name, part.encoding, part.data)
        elif isinstance(part, mcap.Channel):
            schema = schemas.get(part.schema_id, 0)
            channel = copy.register_channel(
                part.topic, part.message_encoding, schema, part.metadata
            )
            channels[part.id] = channel, part.topic
        elif isinstance(part, mcap.Attachment):
            copy.add_attachment(
                part.create_time, part.log_time, part.name, part.media_type, part.data
            )
        elif isinstance(part, mcap.Metadata) and part.name != layout.ENDING:
            copy.add_metadata(part.name, part.metadata)
    if not reader.complete:
        copy.flush()  # type: ignore[no-untyped-call]
        copy.add_metadata(layout.ENDING, {"ending": "damage" if reader.damaged else "cut"})
    copy.finish()  # type: ignore[no-untyped-call]
    return ticks
