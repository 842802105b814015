"""An arm's methods for recording episodes. See docs/reference/records.md."""

import time

from controlsvc.errors import Refused
from controlsvc.protocol.episodes import EPISODE_OPS, EpisodeOp, EpisodeStatus, not_recording
from controlsvc.protocol.parsing import parse

SAVING_TIMEOUT_S = 5.0
_POLL_PERIOD_S = 0.01


class EpisodeMethods:
    """They move nothing, so they neither need the lease nor take it. Each returns the status."""

    def start_episode(self, task: str | None = None) -> EpisodeStatus:
        """Begin a record of its own, with the text of its `task`; by default the last one given.

        Raises Refused if one is running, or if the disk has too little room.
        """
        return self._ask_episodes("start_episode", task=task)

    def end_episode(self, success: bool | None = None, wait: bool = True) -> EpisodeStatus:
        """End the running episode. Raises Refused if a fault or the disk has ended it already.

        Args:
            success: None leaves the outcome open.
            wait: up to 5 s, until the status is `saved`. Not for a thread that also streams.
        """
        outcome = success.item() if success is not None and hasattr(success, "item") else success
        status = self._ask_episodes("end_episode", success=outcome)
        status = self._once_saved(status) if wait else status
        if status.ending in ("disk_full", "disk_error"):
            raise Refused(str(status.trouble), code=status.trouble_code)
        return status

    def mark_episode(self, label: str = "") -> EpisodeStatus:
        """Note this moment of the running episode."""
        return self._ask_episodes("mark_episode", label=label)

    def discard_episode(self, wait: bool = True) -> EpisodeStatus:
        """Move the running episode, or else the latest, into the folder `discarded`."""
        status = self._ask_episodes("discard_episode")
        status = self._once_saved(status) if wait else status
        if status.trouble_code == "not_discarded":
            raise Refused(str(status.trouble), code=status.trouble_code)
        return status

    def set_episode_task(self, task: str) -> EpisodeStatus:
        """Give the task of episodes that are started without one, as by a handle's button."""
        return self._ask_episodes("set_episode_task", task=task)

    def episode(self) -> EpisodeStatus:
        """The running episode or else the latest, and any trouble with the disk."""
        return self._ask_episodes("episode")

    def _perform_episode_op(self, op: EpisodeOp) -> EpisodeStatus:
        raise not_recording()

    def _ask_episodes(self, op: str, **arguments: object) -> EpisodeStatus:
        return self._perform_episode_op(parse({"op": op, **arguments}, EPISODE_OPS))

    def _once_saved(self, status: EpisodeStatus) -> EpisodeStatus:
        # Polled: a reply that waited for the disk would hold up this client's `stop` and lease.
        deadline = time.monotonic() + SAVING_TIMEOUT_S
        while not status.saved and time.monotonic() < deadline:
            time.sleep(_POLL_PERIOD_S)
            if (newer := self.episode()).number != status.number:
                break
            status = newer
        return status
