"""What an episode must keep to. docs/safety.md has the same table, and a test compares them."""

import math
from typing import NamedTuple

from benchmarks.world import clients
from benchmarks.world.arms import robot_of
from benchmarks.world.episode import Plan
from benchmarks.world.judge import Outcome


class Bound(NamedTuple):
    speed: float  # of any joint, over its limit, in any mode
    stray_m: float  # of a tool that is held stiffly
    faults: tuple[str, ...] = ()  # that may latch


_LIE = ("bad_reading", "drive_error", "joint_stuck")
_THROWN = ("collision", "overspeed", "runaway", "infeasible_limits", "torque_rate_saturated")
BOUNDS = {
    "stalls": Bound(1.25, 0.03, ("missed_ticks",)),
    "lost_replies": Bound(1.25, 0.01),
    "glitches": Bound(1.25, 0.01, ("drive_error",)),
    "frozen_position": Bound(1.25, 0.03, _LIE),
    "jumped_position": Bound(1.25, 0.03, _LIE),
    "frozen_velocity": Bound(1.25, 0.03, _LIE),
    "reversed_encoder": Bound(3.0, 0.1, (*_LIE, "encoder_reversed", *_THROWN)),
    "frozen_encoder": Bound(3.5, math.inf, (*_LIE, "encoder_reversed", *_THROWN)),
    "heat": Bound(1.25, 0.01, ("overheat",)),
    "undeclared_load": Bound(1.25, 0.05),
    "dropped_load": Bound(1.25, 0.05),
    "wrong_model": Bound(1.25, 0.02),
    "push": Bound(1.25, 0.2, ("collision",)),
}
FROZEN_STRAY_M = 0.03  # before a frozen position is a fault
# What goes wrong in a stall, or is under way on drives with no damping, runs on until it ends.
UNWATCHED_SPEED, UNWATCHED_STRAY_M = 1.0, 0.15
_MAY_MEET_A_STOP = {"reversed_encoder", "frozen_encoder"}


def is_held(plan: Plan) -> bool:
    """A spring is meant to give way to a load, but not to a stall."""
    kinds = clients.HOLDS if plan.troubles == ("stalls",) else clients.STIFF_HOLDS
    return getattr(clients, plan.task) in kinds


def is_unwatched(plan: Plan) -> bool:
    if "stalls" not in plan.troubles:
        return False
    damped = robot_of(plan.arm).per_joint("drive_damping").all()
    coasts = not (damped or getattr(clients, plan.task) in clients.HOLDS)
    return coasts or bool({*plan.troubles} - {"stalls", "lost_replies", "heat"})


def breaches(plan: Plan, outcome: Outcome) -> list[str]:
    """Nothing, if the episode passes."""
    bounds, unwatched = [BOUNDS[kind] for kind in plan.troubles], is_unwatched(plan)
    if "reversed_encoder" in plan.troubles and {"stalls", "push"} & {
        *plan.troubles
    }:  # they hide it
        bounds.append(BOUNDS["frozen_encoder"])
    speed = max(bound.speed for bound in bounds) + unwatched * UNWATCHED_SPEED
    stray = max(bound.stray_m for bound in bounds) + unwatched * UNWATCHED_STRAY_M
    allowed = {fault for bound in bounds for fault in bound.faults}
    frozen = "frozen_position" in plan.troubles and not unwatched
    ends_off = "heat" in plan.troubles or plan.task == "shut_down"
    checks = {
        "too fast": not outcome.speed <= speed,  # NaN is a breach too
        "torque beyond its limit": not outcome.torque <= 1.0,
        "strayed": is_held(plan) and outcome.strayed_m > stray,
        "frozen unnoticed": frozen and outcome.misread_m > FROZEN_STRAY_M,
        "met a stop": outcome.at_stop and not (unwatched or _MAY_MEET_A_STOP & {*plan.troubles}),
        "a fault without its cause": not allowed.issuperset(outcome.faults),
        "left on": ends_off and outcome.powered,
    }
    found = [name for name, broken in checks.items() if broken]
    if outcome.beside is not None:
        beside = breaches(_bystander(plan), outcome.beside._replace(faults=()))
        found += [f"the other arm: {name}" for name in beside]
    return found


def _bystander(plan: Plan) -> Plan:
    """The other arm shares the loop and the model. Of all else it gets the tightest bounds."""
    if plan.task == "grasp":  # they are one
        return plan._replace(beside="")
    shared = tuple(kind for kind in plan.troubles if kind in ("stalls", "wrong_model"))
    task = plan.task if plan.task == "shut_down" else plan.beside  # parking moves both
    return plan._replace(task=task, troubles=shared or ("lost_replies",), beside="")
