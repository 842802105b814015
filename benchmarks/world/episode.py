"""One seeded episode: an arm, a task, one or two troubles."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from benchmarks.scenarios import Side, Trial, sides
from benchmarks.world import clients, troubles
from benchmarks.world.arms import ARMS, robot_of
from benchmarks.world.judge import Judge, Outcome
from controlsvc import ControlError
from controlsvc_drivers.plant import Payload

LIES = (
    "frozen_position",
    "jumped_position",
    "frozen_velocity",
    "frozen_encoder",
    "reversed_encoder",
)
OTHERS = ("glitches", "heat", "undeclared_load", "dropped_load", "wrong_model", "push")
FIRST = ("stalls", "stalls", "stalls", "lost_replies", "frozen_position", *LIES, *OTHERS)
SECOND = ("stalls", "stalls", "lost_replies", "lost_replies", "heat")  # these come beside any other
_SECONDS, _LONGEST = 3.0, 40.0  # an arm that is being lowered is watched until it is off
_CLIENT_PERIOD = 0.02


class Plan(NamedTuple):
    arm: str
    plant: str
    task: str
    troubles: tuple[str, ...]
    interjects: bool
    beside: str = ""  # the task of a second arm, which has no trouble of its own


def plan_of(seed: int) -> Plan:
    random = np.random.default_rng([seed, 0])
    names = [*ARMS, "yam", "openarm"]
    kinds = [str(random.choice(FIRST))]
    if random.random() < 0.3 and (second := str(random.choice(SECOND))) not in kinds:
        kinds.append(second)
    elif kinds[0] in LIES and random.random() < 0.4:  # a joint that is at rest tells no lie
        kinds.append("push")
    if "heat" in kinds:
        names.remove("open_manipulator_x on CiA 402")  # which has no temperature to read
    tasks = clients.HOLDS if random.random() < 0.3 else clients.TASKS
    plan = Plan(
        names[random.integers(len(names))],
        "rough" if random.random() < 0.6 else "exact",
        tasks[random.integers(len(tasks))].__name__,
        tuple(kinds),
        random.random() < 0.4,
    )
    if len(robot_of(plan.arm).groups) == 1:
        return plan
    if random.random() < 0.15:
        return plan._replace(task="grasp", beside="hold_tool")
    # A surface is endless, and a second arm that moved might meet it.
    tasks = clients.BESIDE[:2] if plan.task in ("press", "into_wall") else clients.BESIDE
    return plan._replace(beside=tasks[random.integers(len(tasks))].__name__)


def run(plan: Plan, seed: int, on_start: Callable[[Side], object] = id) -> Outcome:
    random = np.random.default_rng([seed, 1])
    with Trial(robot_of(plan.arm), plan.plant, "emulated") as trial:  # type: ignore[arg-type]
        arm, *others = arms = sides(trial)[:: -1 if seed % 2 else 1]
        _prepare(arms, plan, random)
        streams, sends_at = [], 0.0
        for each, task in (*((other, plan.beside) for other in others), (arm, plan.task)):
            with suppress(ControlError):
                streams.append(getattr(clients, task)(each, random))
        # A spring or a guided arm first settles; a move is caught at any point of its way.
        settles = any(getattr(clients, t, None) in clients.HOLDS for t in (plan.task, plan.beside))
        onset = arm.now() + random.uniform(0.0, 0.6) + 0.6 * settles
        steps = [getattr(troubles, kind)(arm, random) for kind in plan.troubles]
        extras, judges = clients.interjections(arm, random), []
        while arm.now() < onset + (_LONGEST if _is_going_down(trial, plan) else _SECONDS):
            if arm.now() >= sends_at:
                sends_at = arm.now() + _CLIENT_PERIOD
                for stream in streams:
                    with suppress(ControlError):
                        if stream is not None and arm.now() < onset + troubles.LASTING:
                            stream()
                with suppress(ControlError):
                    if plan.interjects and arm.now() > onset and random.random() < 0.1:
                        extras[random.integers(len(extras))]()
            if not judges and arm.now() >= onset:
                judges = [Judge(each) for each in arms]
                on_start(arm)
            _tick(trial, sum(map(_step, steps)) if judges else 0, judges)
        outcome, *beside = (judge.outcome() for judge in judges)
        return outcome._replace(beside=next(iter(beside), None))


def _prepare(arms: list[Side], plan: Plan, random: np.random.Generator) -> None:
    arm, trial, home = arms[0], arms[0].trial, arms[0].trial.robot.per_joint("home")
    start = clients.within(trial, home + random.uniform(-0.25, 0.25, len(home)))
    trial.plant.held = True
    for q in np.linspace(trial.plant.q, start, 80):  # lifted by hand
        trial.plant.q[:] = q
        trial.step()
    trial.enable()
    trial.plant.held = False
    if "dropped_load" in plan.troubles:
        mass = random.uniform(0.2, 1.0) * troubles.rated_payload(arm)
        for share in np.linspace(0.2, 1.0, 5):
            arm.tool.payload = Payload(mass_kg=share * mass)
            arm.set_payload(share * mass)
            arm.sleep(0.05)
    trial.sleep(0.3)


def _step(steps: Iterator[int]) -> int:
    with suppress(ControlError):
        return int(next(steps, 0))
    return 0


def _is_going_down(arm: Trial, plan: Plan) -> bool:
    ending = "heat" in plan.troubles or plan.task == "shut_down"
    return ending and bool(arm.controller.sample.powered.any())


def _tick(arm: Trial, missed: int, judges: list[Judge]) -> None:
    """The arm moves on during a stall, so the judge looks then too."""
    rig = arm.driver.rig
    for _ in range(missed):
        rig.advance(rig.now + arm.period)
        for judge in judges:
            judge.look(ticked=False)
    arm.stall(missed)
    for judge in judges:
        judge.look(ticked=True)
