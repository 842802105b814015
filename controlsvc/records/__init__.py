"""MCAP records of a run: every tick, every request and the robot. See docs/reference/records.md."""

from controlsvc.records.episode_notes import Mark
from controlsvc.records.episodes import Episode, EpisodeInfo, list_episodes, read_episode
from controlsvc.records.reader import Gap, Record, Request, load_record

__all__ = [
    "Episode",
    "EpisodeInfo",
    "Gap",
    "Mark",
    "Record",
    "Request",
    "list_episodes",
    "load_record",
    "read_episode",
]
