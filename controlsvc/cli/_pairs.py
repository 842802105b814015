"""Which arm leads which, for `teleop`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from controlsvc.errors import InvalidInput, shown
from controlsvc.protocol.description import known_group
from controlsvc.text import bare, choices


class Pair(NamedTuple):
    leader: str  # a group, or a leader that is only read
    follower: str | None  # None on a robot without groups


def find_pairs(
    groups: Sequence[str], read_leaders: Mapping[str, str | None], given: Sequence[str]
) -> list[Pair]:
    """The pairs that are `given` as LEADER:FOLLOWER, or else those that the names tell.

    Args:
        read_leaders: each leader that is only read, with the group that it is a copy of.
    """
    followers = dict(read_leaders)
    for name in groups:
        if "leader" in name and (follower := name.replace("leader", "follower")) in groups:
            followers[name] = follower
    if not read_leaders and len(groups) < 2:
        raise InvalidInput(
            "The robot has no leader. Use one of two arms, such as yam_teleop, or add "
            "[leaders.NAME] to its file."
        )
    pairs = []
    for text in given or followers:
        leader, _, named = text.partition(":")
        if leader not in (names := [*groups, *read_leaders]):
            raise InvalidInput(
                f"--pair takes LEADER:FOLLOWER, and there is no leader {shown(leader)}. "
                f"{choices(leader, names)}"
            )
        pairs.append(Pair(leader, known_group(named, groups) if named else followers.get(leader)))
    if not pairs or (groups and any(pair.follower is None for pair in pairs)):
        raise InvalidInput(
            "The names do not tell which arm leads which. Give --pair LEADER:FOLLOWER, of "
            f"{', '.join(map(bare, [*groups, *read_leaders]))}."
        )
    arms = [name for pair in pairs for name in pair]
    if twice := [name or "The arm" for name in arms if arms.count(name) > 1]:
        raise InvalidInput(f"{twice[0]} would be coupled twice. Name each arm once, with --pair.")
    return pairs
