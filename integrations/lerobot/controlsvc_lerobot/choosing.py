"""Which of a folder's episodes go into a dataset. Whatever does not is named, with the reason."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from controlsvc.errors import InvalidInput
from controlsvc.protocol.description import Description
from controlsvc.records import Episode, EpisodeInfo, list_episodes, read_episode
from controlsvc_lerobot.frames import ActionKind, Frame, frames_of
from controlsvc_lerobot.naming import Group, Naming, NamingOptions, is_leader

_OUT_OF_ACTION = "disabled", "fault", "lowering"
_WITHOUT_JOINT_TARGETS = "cartesian", "freedrive"
_ALL_THE_SAME = "--keep-cut-short takes it"


@dataclass(frozen=True, kw_only=True)
class Conversion:
    fps: int = 30
    action: ActionKind = ActionKind.ASKED
    skip_failed: bool = False
    keep_cut_short: bool = False


class Chosen(NamedTuple):
    task: str
    frames: list[Frame]


def choose(
    folder: Path, options: NamingOptions, conversion: Conversion, tell: Callable[[str], None]
) -> Iterator[Chosen]:
    """The episodes to convert, in order. `tell` gets a line for every record in `folder`."""
    listed = list_episodes(folder)
    for path in sorted({*folder.glob("*.mcap")} - {info.path for info in listed}):
        tell(f"{path.name}: left out, as it is not named like episode_000001.mcap")
    first: tuple[Description, Naming] | None = None
    for info in listed:
        try:
            episode = _read(info, conversion)
        except InvalidInput as error:
            tell(f"{info.path.name}: left out, as {error.message}")
            continue
        # Outside both, since bad options are no fault of one episode.
        robot, naming = first or (episode.description, _naming(episode, options))
        try:
            _check_arms(episode, robot, naming, named=bool(options.groups))
            frames = frames_of(episode, naming, conversion.fps, conversion.action)
        except InvalidInput as error:
            tell(f"{info.path.name}: left out, as {error.message}")
            continue
        first = robot, naming
        tell(f"{info.path.name}: {episode.task or 'taken, but it has no task'}")
        if any(_was_in(_WITHOUT_JOINT_TARGETS, episode, group) for group in naming.arms):
            tell("  While an arm followed poses or a hand, its action is merely where it was.")
        yield Chosen(episode.task, frames)


def objection(episode: EpisodeInfo, conversion: Conversion) -> str | None:
    """To how `episode` ended. One that was discarded and is here has been moved back."""
    if episode.ending == "unreadable":
        return "it is unreadable"
    if episode.cut_short and not conversion.keep_cut_short:
        return f"it was cut short ({episode.fault or episode.ending}); {_ALL_THE_SAME}"
    return "it failed" if conversion.skip_failed and episode.success is False else None


def _read(info: EpisodeInfo, conversion: Conversion) -> Episode:
    """Raises InvalidInput with why it is left out."""
    if why := objection(info, conversion):
        raise InvalidInput(why)
    episode = read_episode(info)
    if why := objection(episode, conversion):  # the index, which `info` is of, shows no damage
        raise InvalidInput(why)
    if not conversion.keep_cut_short and _was_out_of_action(episode):
        raise InvalidInput(f"the arms were stopped, faulted or off in it; {_ALL_THE_SAME}")
    return episode


def _was_out_of_action(episode: Episode) -> bool:
    return bool(episode["stopped"].any()) or _was_in(_OUT_OF_ACTION, episode)


def _was_in(modes: Collection[str], episode: Episode, group: Group = None) -> bool:
    names = episode.record.labels["mode"]
    return any(names[mode] in modes for mode in set(episode.column("mode", group).tolist()))


def _naming(episode: Episode, options: NamingOptions) -> Naming:
    """Unless the groups are named, an arm that leads in `episode` is none, whatever its name."""
    leaders = dict(episode.pairs)
    others = [g for g in episode.description.arms if not (g in leaders or is_leader(g))]
    return Naming(episode.description, replace(options, groups=options.groups or others))


def _check_arms(episode: Episode, first: Description, naming: Naming, named: bool) -> None:
    own = episode.description
    if (own.name, own.joint_names) != (first.name, first.joint_names):
        raise InvalidInput(f"it is of {own.name}, and the first of {first.name}")
    for leader, _ in episode.pairs:
        if leader in naming.arms and not named:
            raise InvalidInput(f"{leader} leads in it, but not in the first; choose with --group")
