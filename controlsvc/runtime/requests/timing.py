"""Which timestamps a stream may have."""

from controlsvc.errors import Refused
from controlsvc.pose import Array

MAX_SETPOINT_AGE, MAX_SETPOINT_LEAD, MAX_WRENCH_LEAD = 0.5, 2.0, 0.2  # [s]
MAX_CHUNK_LEAD = 30.0  # [s] to a chunk's last point
_OLDEST = 0.15  # [s]: an older setpoint is followed late, not extrapolated so far


def checked_setpoint_time(time: float, now: float, lead: float = MAX_SETPOINT_LEAD) -> float:
    _check_time(time, now, MAX_SETPOINT_AGE, lead)
    return max(time, now - _OLDEST)


def check_chunk_time(times: Array, now: float) -> None:
    _check_time(float(times[-1]), now, 0.0, MAX_CHUNK_LEAD)


def _check_time(time: float, now: float, most_behind: float, most_ahead: float) -> None:
    if not -most_behind <= time - now <= most_ahead:
        raise Refused(
            f"The time {time:.3f} s is {time - now:+.3f} s from "
            f"the daemon's clock; {most_behind:g} s behind to {most_ahead:g} s ahead is taken. "
            "Take times from `now()` or from the state.",
            code="bad_time",
        )
