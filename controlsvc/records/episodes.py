"""Reads episodes, for a dataset's converter or for training. See docs/reference/records.md."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from mcap.reader import SeekingReader
from mcap.records import Metadata
from numpy.typing import NDArray

from controlsvc.errors import InvalidInput, shown
from controlsvc.protocol.description import Description
from controlsvc.records.episode_notes import FORMAT_VERSION, End, Mark, Start, notes_of, number_in
from controlsvc.records.reader import MAX_CHUNK_BYTES, Record, open_record, read_rest

_OF_PAIRS = "coupling_phase", "coupling_leader", "coupling_follower"


@dataclass(frozen=True, kw_only=True, eq=False)
class EpisodeInfo:
    """What an episode's file says of itself. It can be used as its `path`."""

    path: Path
    number: int
    task: str = ""
    started: datetime | None = None  # by the wall clock, in UTC; None if the file is unreadable
    duration: float = 0.0  # [s]
    success: bool | None = None
    ending: str  # "ended" if that was asked for; docs/reference/records.md lists the others
    fault: str | None = None  # the code of the one that ended it
    marks: tuple[Mark, ...] = ()
    lost_ticks: int = 0  # that ran but were not stored

    @property
    def cut_short(self) -> bool:
        """Something ended it before whoever recorded did."""
        return self.ending not in ("ended", "discarded")

    def __fspath__(self) -> str:
        return str(self.path)


@dataclass(frozen=True, kw_only=True, eq=False)
class Episode(EpisodeInfo):
    """With its ticks. `episode["q"]` is (ticks, joints); see docs/reference/records.md."""

    record: Record
    pairs: tuple[tuple[str, str | None], ...]  # each leader and its follower, as they were coupled

    @property
    def description(self) -> Description:
        """The robot: its rate, its joints' names and its groups."""
        return self.record.description

    def column(self, field: str, group: str | None = None) -> NDArray[Any]:
        """A field of one group: its own, such as `pose`, or its joints' part of such as `q`."""
        if group is None:
            return self[field]
        names, own = self.description.joint_names, self.description.group(group).joint_names
        if f"{group}_{field}" in self.record.arrays:
            return self[f"{group}_{field}"]
        if field in ("sample_gripper", "command_gripper"):
            first = 2 * self.description.groups.index(group)
            return self[field][:, first : first + 2]
        if self[field].shape[1:] != (len(names),):
            raise InvalidInput(f"{field} is the whole robot's. Name no group.")
        return self[field][:, [names.index(name) for name in own]]

    def __getitem__(self, field: str) -> NDArray[Any]:
        return self.record[field]

    def __len__(self) -> int:
        return len(self.record)


def read_episode(path: str | os.PathLike[str], fields: Iterable[str] | None = None) -> Episode:
    """Load an episode, even one that a kill cut short. Raises InvalidInput.

    Args:
        fields: as for `load_record`. Those that `pairs` comes of are always loaded.
    """
    with open_record(path) as reader:
        _notes(reader.name, reader.metadata)  # before a long run is loaded in vain
        coupling = [name for name in reader.dtype.names or () if name.endswith(_OF_PAIRS)]
        record = read_rest(reader, None if fields is None else [*fields, *coupling])
    ticks, times = record["tick"], record["time"]
    found = {
        "ending": "cut",
        "duration": float(times[-1] - times[0]) if len(record) else 0.0,
        "lost_ticks": int(ticks[-1] - ticks[0]) + 1 - len(record) if len(record) else 0,
    }
    told = _notes(reader.name, reader.metadata)
    facts: dict[str, Any] = told | found | {"ending": "damage"} if reader.damaged else found | told
    return Episode(path=Path(path), record=record, pairs=_pairs(record), **facts)


def list_episodes(folder: str | os.PathLike[str]) -> list[EpisodeInfo]:
    """The episodes in `folder`, by number, but for the discarded. Raises InvalidInput.

    Only the index of a closed file is read. One that cannot be read has the ending "unreadable".
    """
    try:
        numbers = {name: number_in(name) for name in os.listdir(folder)}
    except OSError as error:
        raise InvalidInput(
            f"Cannot list {shown(os.fspath(folder), 200)}: {error.strerror}. Name the folder "
            "that was given as --episodes."
        ) from None
    named = sorted((number, name) for name, number in numbers.items() if number is not None)
    return [_info(Path(folder, name), number) for number, name in named]


def _info(path: Path, number: int) -> EpisodeInfo:
    # The library raises errors of every kind on a file without a sound index.
    with suppress(Exception), path.open("rb") as file:
        metadata = list(SeekingReader(file, record_size_limit=MAX_CHUNK_BYTES).iter_metadata())
        if "ending" in (told := _notes(path.name, metadata)):
            return EpisodeInfo(path=path, **told)
    try:
        episode = read_episode(path, ())
    except InvalidInput:
        return EpisodeInfo(path=path, number=number, ending="unreadable")
    return EpisodeInfo(**{name: getattr(episode, name) for name in EpisodeInfo.__annotations__})


def _pairs(record: Record) -> tuple[tuple[str, str | None], ...]:
    groups = record.description.groups or ("",)
    names, pairs = (*groups, *(each.name for each in record.description.inputs)), []
    for index, group in enumerate(groups):
        prefix = group and f"{group}_"
        if prefix + _OF_PAIRS[0] in record.arrays:
            phase, leader, follower = (record[prefix + field] for field in _OF_PAIRS)
            leaders = dict.fromkeys(leader[(phase != 0) & (follower == index)].tolist())
            pairs += [(names[each], group or None) for each in leaders]
    return tuple(pairs)


def _notes(name: str, metadata: list[Metadata]) -> dict[str, Any]:
    """The fields of EpisodeInfo that `metadata` gives."""
    formats = [each.metadata.get("format") for each in metadata if each.name == Start.NAME]
    if not formats:
        complaint = "is a record, but no episode. Open it with load_record."
    elif formats[0] != str(FORMAT_VERSION):
        complaint = (
            f"has episode format {shown(formats[0])}, and this release reads {FORMAT_VERSION}. "
            "Upgrade controlsvc."
        )
    else:
        try:
            start, ends = notes_of(Start, metadata)[0], notes_of(End, metadata)
            marks = tuple(notes_of(Mark, metadata))
        except (msgspec.MsgspecError, RecursionError) as error:
            complaint = f"has a damaged note of its episode ({shown(str(error))})."
        else:
            begun = {"number": start.number, "task": start.task, "started": start.started}
            return begun | {"marks": marks} | (msgspec.structs.asdict(ends[0]) if ends else {})
    raise InvalidInput(f"{name} {complaint}", code="bad_record")
