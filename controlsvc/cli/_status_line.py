"""The line that `teleop` keeps up to date."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from controlsvc.cli._coupler import Coupler, Misfit
from controlsvc.errors import escaped
from controlsvc.protocol.state import State, fault_text
from controlsvc.text import fixed

_PHASE_STYLES = {"coupled": "green", "approaching": "yellow", "clutched": "cyan"}


class Phrase(NamedTuple):
    """A log gets a new line whenever the `words` change, whatever the `figures` do."""

    words: str
    figures: str = ""
    style: str = ""


def status_line(coupler: Coupler, has_keys: bool) -> list[Phrase]:
    state = coupler.state
    phrases = [*_episode(state), *_arms(coupler, has_keys)]
    if state.limits:
        phrases.append(Phrase("", f"limits: {', '.join(state.limits)}", "yellow"))
    return [phrase._replace(words=escaped(phrase.words)) for phrase in phrases]


def _arms(coupler: Coupler, has_keys: bool) -> Iterator[Phrase]:
    if coupler.held_by:
        fault, resume = coupler.state.fault, " Press r to resume." if has_keys else ""
        reason = fault_text(fault) if fault else coupler.held_by
        yield Phrase(reason + resume, style="bold red" if fault else "bold yellow")
        return
    for pair in coupler.pairs:
        name = f"{pair.leader}: " if len(coupler.pairs) > 1 else ""
        if coupling := coupler.coupling(pair):
            gap = f", gap {fixed(coupling.gap, 3)} rad"
            yield Phrase(name + coupling.phase, gap, _PHASE_STYLES.get(coupling.phase, ""))
        if misfit := coupler.misfit(pair):
            yield Phrase(f"{name}bring the leader's {misfit.joint}", _way(misfit), "bold yellow")


def _way(misfit: Misfit) -> str:
    factor, unit = (1e3, " mm") if misfit.slides else (math.degrees(1), "°")
    now, goal = (fixed(factor * q, 0) + unit for q in (misfit.leader_at, misfit.follower_at))
    return f" from {now} to {goal}"


def _episode(state: State) -> Iterator[Phrase]:
    if (episode := state.episode) is None:
        return
    if episode.trouble:
        yield Phrase(str(episode.trouble_code), f": {episode.trouble}", "bold red")
    if episode.running:
        yield Phrase(
            f"recording episode {episode.number}", f", {episode.duration:.1f} s", "reverse"
        )
    else:
        yield Phrase("not recording", style="dim")
