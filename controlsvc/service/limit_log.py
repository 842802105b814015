"""Logs the names in `state.limits` that call for a remedy, as they appear."""

import logging
import math
from collections.abc import Iterable

_REPEAT_S = 60.0
_LASTING = "ringing"  # until a restart, so it is logged once
_TEXTS = {
    "slow_loop": "The loop is too slow for its gains, so they are lowered and the drives hold "
    "where they can. Run `controlsvc check` and mend the real-time set-up, or lower rate_hz.",
    "ringing": "The arm rang, as it does behind gears that twist or have play, so its gains are "
    "lowered until the daemon restarts. Run `controlsvc identify`, and declare backlash and "
    "gear_stiffness: it then starts calm, and is more accurate.",
    "payload": "The joints do not feel the payload as it is declared, so the model carries the "
    "one that they do. Send set_payload if it is gone for good.",
    "overload": "The joint's RMS torque is near its rated_torque. Lighten its load, or the arm "
    "will be lowered.",
}

_log = logging.getLogger(__name__)


class LimitLog:
    def __init__(self) -> None:
        self._logged_at: dict[str, float] = {}

    def note(self, limits: Iterable[str], time: float) -> None:
        """Log those of `limits` that have not been for a minute."""
        for limit in limits:
            text = _TEXTS.get(limit.partition(":")[0])
            if text and time >= self._logged_at.get(limit, -math.inf) + _REPEAT_S:
                self._logged_at[limit] = math.inf if limit.startswith(_LASTING) else time
                _log.warning("%s: %s", limit, text)
