"""How the arm and the bridge are, for /diagnostics: topics have no replies to tell it in."""

from controlsvc.protocol.state import State
from controlsvc.ros import messages as ros
from controlsvc.ros.refusals import Refusals

_OK, _WARN, _ERROR, _STALE = range(4)


def diagnose(
    name: str, robot: str, state: State | None, refusals: Refusals
) -> ros.DiagnosticStatus:
    """`state` is None while the daemon gives none."""
    values = {"refused": str(refusals.total), "last_refusal": refusals.latest}
    if state is None:
        level, summary = _STALE, "no_daemon"
    else:
        if state.fault is not None:
            level, summary = _ERROR, f"{state.fault.code}: {state.fault.message}"
        elif state.mode in ("disabled", "lowering"):
            level, summary = _WARN, state.mode
        else:
            level, summary = (_WARN, "stopped") if state.stopped else (_OK, state.mode)
        for group, own in (state.groups or {"": state}).items():
            values[f"{group}/move".lstrip("/")] = own.move.status if own.move else ""
        values["limits"] = " ".join(state.limits)
    pairs = [ros.KeyValue(key, value) for key, value in values.items()]
    return ros.DiagnosticStatus(level, name, summary, robot, pairs)
