"""What a hand does with a coupled pair, judged on the true plant."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.teleoperation.rig import FIRM, Grip, Hand, Rig
from controlsvc_drivers.plant import Surface

_WALL_AWAY = 0.03  # [m]
_MEAN_TIME = 0.04  # [s]: a hand does not feel the ticks


class Swing(NamedTuple):
    error_rad: float  # RMS, of the worst joint
    force_n: float  # RMS
    travel_m: float  # RMS, of the leader's tool


class Press(NamedTuple):
    contact_n: float
    felt_n: float
    ringing_m: float  # from peak to peak, of either tool


def eased(seconds: float, duration: float) -> float:
    return 0.5 - 0.5 * math.cos(math.pi * min(seconds / duration, 1.0))


def swing(rig: Rig, direction: ArrayLike, amplitude: float = 0.04, hz: float = 1.0) -> Swing:
    """The hand goes to and fro in free air. Two swings count, after two that do not."""
    hand, way = Hand(rig.leader, FIRM), amplitude * np.array(direction) / np.linalg.norm(direction)
    hand.follow(lambda t: way * eased(t, 1.0) * math.sin(math.tau * hz * t) * (t < 4.0 / hz))
    rig.sleep(2.0 / hz)
    seen = []
    rig.on_tick.append(lambda: seen.append(np.r_[rig.leader.true_pose().position, rig.gaps()]))
    rig.sleep(2.0 / hz)
    rig.on_tick.pop()
    forces = _felt(rig, hand.forces[-len(seen) :])
    rig.sleep(0.5)
    hand.let_go()
    places, gaps = np.hsplit(np.array(seen), [3])
    error = np.sqrt(np.mean(gaps**2, axis=0)).max()
    force = np.sqrt(np.mean(np.sum(forces**2, axis=1)))
    return Swing(float(error), float(force), float(np.sqrt(places.var(axis=0).sum())))


def press(
    rig: Rig, normal: ArrayLike, grip: Grip, force: float, speed: float = 0.1
) -> tuple[Press, Hand]:
    """The hand takes the follower to a rigid wall at `speed` [m/s], and on by as much as stretches
    its spring to `force` [N]. The second after the next counts. It still holds then."""
    normal = np.array(normal, dtype=float)
    point = rig.follower.true_pose().position - _WALL_AWAY * normal
    rig.plant.surfaces = [Surface(point=tuple(point), normal=tuple(normal))]
    hand, travel = Hand(rig.leader, grip), _WALL_AWAY + force / grip.stiffness
    hand.follow(lambda t: -normal * min(speed * t, travel))
    rig.sleep(travel / speed + 1.0)
    places, contacts = watch_tools(rig, 1.0)
    felt = _felt(rig, hand.forces[-len(places) :]) @ -normal
    ringing = np.ptp(places, axis=0).max()
    pressed = contacts @ normal
    return Press(pressed.mean(), felt.mean(), ringing), hand


def watch_tools(rig: Rig, seconds: float) -> tuple[np.ndarray, np.ndarray]:
    """Both tools' positions (ticks, 6), and the follower's contact force (ticks, 3)."""
    arms, contact, seen = (rig.leader, rig.follower), rig.follower.tool.contact_force, []
    rig.on_tick.append(
        lambda: seen.append(np.hstack([*(a.true_pose().position for a in arms), contact]))
    )
    rig.sleep(seconds)
    rig.on_tick.pop()
    places, contacts = np.hsplit(np.array(seen), [6])
    return places, contacts


def come_to_rest(rig: Rig, hand: Hand) -> tuple[float, float]:
    """Let go. Returns how far [m] the leader then goes, and how much a tool moves after 2 s."""
    hand.let_go()
    start = rig.leader.true_pose()
    rig.sleep(2.0)
    places, _ = watch_tools(rig, 1.0)
    return rig.leader.true_pose().distance_to(start), float(np.ptp(places, axis=0).max())


def _felt(rig: Rig, forces: ArrayLike) -> np.ndarray:
    ticks = round(_MEAN_TIME / rig.period)
    return np.lib.stride_tricks.sliding_window_view(np.array(forces), ticks, axis=0).mean(axis=-1)
