"""The hostile-world campaign: a few episodes, and each that once failed."""

import re
from pathlib import Path

import numpy as np
import pytest

from benchmarks.world import clients
from benchmarks.world.bounds import BOUNDS, breaches
from benchmarks.world.episode import FIRST, Plan, plan_of, run
from benchmarks.world.judge import Outcome

OMX = "open_manipulator_x"
ONCE_FAILED = {
    12: (OMX, "rough", "stopped", ("reversed_encoder",), True),
    28: ("yam", "rough", "stopped", ("glitches",), True),
    36: ("openarm", "rough", "press", ("jumped_position",), False),
    44: ("yam", "rough", "shut_down", ("glitches", "stalls"), False),
    48: ("yam on RobStride", "exact", "shut_down", ("stalls",), False),
    53: ("yam", "exact", "freedrive", ("undeclared_load",), False),
    70: ("yam on RobStride", "exact", "chunks", ("glitches",), False),
    84: (f"{OMX} on CiA 402", "exact", "joint_spring", ("glitches",), False),
    88: ("openarm", "exact", "move_to", ("frozen_encoder",), True),
    127: ("openarm", "rough", "joint_spring", ("frozen_encoder", "stalls"), False),
    138: (f"{OMX} on ODrive", "exact", "press", ("glitches",), False),
    162: ("yam", "rough", "chunks", ("frozen_encoder", "stalls"), False),
    170: ("yam", "exact", "joint_spring", ("undeclared_load",), False),
    267: (f"{OMX} on ODrive", "rough", "move_to", ("reversed_encoder",), False),
    284: (OMX, "rough", "press", ("lost_replies",), False),
    395: ("yam", "rough", "move_joints", ("frozen_velocity",), False),
    461: ("yam", "rough", "joint_spring", ("push",), False),
    533: (f"{OMX} on ODrive", "rough", "chunks", ("reversed_encoder",), True),
    1692: ("yam", "rough", "servo", ("reversed_encoder",), False),
    3339: ("openarm", "exact", "into_wall", ("reversed_encoder",), True),
    6139: ("openarm", "exact", "press", ("push", "lost_replies"), True),
    6189: ("openarm", "rough", "deltas", ("reversed_encoder", "lost_replies"), False),
    6354: ("yam", "exact", "hold_joints", ("frozen_velocity", "push"), False),
    6458: ("yam", "exact", "deltas", ("push",), False),
    6513: ("openarm", "rough", "move_to", ("reversed_encoder", "push"), True),
    6518: ("openarm", "exact", "servo", ("reversed_encoder", "push"), False),
    7107: ("yam", "rough", "deltas", ("push", "lost_replies"), True),
    7472: ("yam", "rough", "hold_tool", ("push",), True),
    8091: ("yam", "rough", "stopped", ("push", "stalls"), False),
    8304: ("openarm", "rough", "stopped", ("reversed_encoder", "push"), True),
    9204: ("openarm", "exact", "into_wall", ("reversed_encoder",), False),
    9547: ("yam", "exact", "twist", ("reversed_encoder",), False),
    9572: ("yam on moteus", "exact", "hold_tool", ("reversed_encoder", "push"), False),
    9666: ("yam on moteus", "rough", "chunks", ("reversed_encoder",), False),
    9831: ("yam on RobStride", "rough", "joint_spring", ("reversed_encoder", "push"), True),
    10693: ("openarm", "exact", "joint_spring", ("reversed_encoder", "push"), True),
    10934: ("yam", "rough", "tool_spring", ("reversed_encoder",), False),
    11072: (
        "yam on RobStride",
        "rough",
        "move_joints",
        ("reversed_encoder", "lost_replies"),
        False,
    ),
    11919: ("yam on RobStride", "exact", "freedrive", ("reversed_encoder", "push"), False),
    471167: ("openarm", "exact", "twist", ("frozen_velocity", "push"), False),
    2588333: (f"{OMX} on CiA 402", "rough", "servo", ("frozen_velocity",), True),
    2588625: ("yam on RobStride", "exact", "move_joints", ("frozen_position", "push"), True),
    2588812: ("yam on RobStride", "exact", "into_wall", ("reversed_encoder",), False),
    474161: ("yam on RobStride", "exact", "hold_joints", ("frozen_velocity", "push"), True),
    474411: ("yam", "exact", "joint_spring", ("frozen_position", "push"), True),
    5419: ("openarm", "rough", "press", ("reversed_encoder",), False),
    5466: ("openarm", "exact", "chunks", ("reversed_encoder",), False),
    3950: ("yam on RobStride", "rough", "into_wall", ("frozen_encoder",), False),
    3437678: ("openarm", "exact", "deltas", ("stalls", "lost_replies"), False),
    3438041: ("yam on RobStride", "exact", "joint_spring", ("push",), True),
    3438058: ("openarm_bimanual", "exact", "stopped", ("glitches", "stalls"), False, "move_to"),
    37485484: (
        "openarm_bimanual",
        "rough",
        "shut_down",
        ("reversed_encoder",),
        False,
        "hold_joints",
    ),
    37485621: ("yam on moteus", "rough", "press", ("push", "stalls"), True),
    37485792: (
        "yam_bimanual",
        "rough",
        "shut_down",
        ("frozen_position", "push"),
        True,
        "hold_joints",
    ),
}
# Beyond these bounds, as docs/safety.md and docs/performance.md say. They must keep the others.
STILL_FAIL = {
    3437054: (
        "strayed",
        (f"{OMX} on CiA 402", "exact", "stopped", ("dropped_load", "stalls"), False),
    ),
    37486501: (
        "strayed",
        ("openarm_bimanual", "rough", "stopped", ("dropped_load", "stalls"), False, "chunks"),
    ),
    2: (
        "too fast, strayed",
        ("openarm_bimanual", "exact", "stopped", ("dropped_load", "stalls"), False, "extra_torque"),
    ),
    1092088: (
        "a fault without its cause",
        ("yam on RobStride", "exact", "servo", ("stalls", "lost_replies"), False),
    ),
    9: ("too fast", ("yam", "exact", "freedrive", ("reversed_encoder", "push"), False)),
    32: (
        "too fast",
        ("yam on RobStride", "exact", "freedrive", ("reversed_encoder", "push"), False),
    ),
    97: ("too fast", ("yam", "exact", "freedrive", ("reversed_encoder", "push"), False)),
}


@pytest.mark.parametrize("kind", sorted(set(FIRST)))
def test_an_episode_of_each_kind(kind):
    seed = next(seed for seed in range(1000) if plan_of(seed).troubles == (kind,))
    assert breaches(plan_of(seed), run(plan_of(seed), seed)) == []


@pytest.mark.parametrize("task", [*(task.__name__ for task in clients.TASKS), "grasp"])
def test_an_episode_of_each_task(task):
    seed = next(
        seed
        for seed in range(1000)
        if (plan := plan_of(seed)).task == task and len(plan.troubles) == 1
    )
    assert breaches(plan_of(seed), run(plan_of(seed), seed)) == []


@pytest.mark.parametrize("seed", ONCE_FAILED)
def test_an_episode_that_once_failed(seed):
    plan = Plan(*ONCE_FAILED[seed])
    assert breaches(plan, run(plan, seed)) == []


@pytest.mark.parametrize("seed", STILL_FAIL)
def test_an_episode_that_is_known_to_fail_breaks_no_other_bound(seed):
    known, plan = STILL_FAIL[seed][0], Plan(*STILL_FAIL[seed][1])
    assert set(breaches(plan, run(plan, seed))) <= set(known.split(", "))


@pytest.mark.parametrize(
    ("kind", "change", "breach"),
    [
        ("stalls", {"speed": 1.26}, "too fast"),
        ("stalls", {"speed": np.nan}, "too fast"),
        ("stalls", {"torque": 1.01}, "torque beyond its limit"),
        ("stalls", {"strayed_m": 0.031}, "strayed"),
        ("stalls", {"at_stop": True}, "met a stop"),
        ("stalls", {"faults": ("runaway",)}, "a fault without its cause"),
        ("frozen_position", {"misread_m": 0.031}, "frozen unnoticed"),
        ("heat", {"powered": True}, "left on"),
    ],
)
def test_every_bound_can_be_breached(kind, change, breach):
    plan, calm = Plan("yam", "rough", "stopped", (kind,), False), Outcome(0, 0, 0, 0, 0, (), False)
    assert (breaches(plan, calm), breaches(plan, calm._replace(**change))) == ([], [breach])


def test_the_bounds_are_those_of_the_manual():
    page = (Path(__file__).parents[2] / "docs/safety.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| \*([a-z ]+)\*[^|]*\| ([\d.]+) \| (\d+|any)", page, re.MULTILINE)
    stated = {
        name.replace(" ", "_"): (float(speed), np.inf if cm == "any" else int(cm) / 100)
        for name, speed, cm in rows
    }
    assert stated == {kind: bound[:2] for kind, bound in BOUNDS.items()}
