"""A packed request reads back as the command that was sent."""

import numpy as np
import pytest

from benchmarks.scenarios import shipped
from controlsvc.errors import Refused
from controlsvc.link.requests import OPS, Packer, new_row, readers
from controlsvc.protocol import commands
from controlsvc.runtime.requests.dispatch import handles

POSE = commands.WirePose((1.0, 2.0, 3.0), (0.0, 0.6, 0.0, 0.8))
NUMBERS = [1, 2, 3, 0, 0.6, 0, 0.8]
SIX = (0.0, 1.0, 2.0, 3.0, 4.0, 5.0)


def through(command, robot="yam_bimanual"):
    """The head and the fields, read from a row that an earlier request left full."""
    row, packed = new_row() + 7.0, Packer(shipped(robot)).pack(41, command)
    row[: len(packed)] = packed
    fields = [read() for read in readers(type(command), row)]
    assert OPS[int(row[1])] is type(command)
    return row[0], row[2], [f.tolist() if isinstance(f, np.ndarray) else f for f in fields]


@pytest.mark.parametrize(
    ("command", "group", "fields"),
    [
        (commands.Disable(force=True), -1, [True]),
        (commands.Stop(group="nobody"), -1, []),
        (commands.MoveTo(pose=POSE, group="left"), 0, [NUMBERS, None, None, None, None]),
        (commands.MoveJoints(q=SIX, speed=0.5, group="right"), 1, [[*SIX], 0.5, None, False]),
        (commands.SetJointImpedance(stiffness=None), -1, [None, 1.0]),
        (commands.SetLaw(law="block"), -1, ["block", None]),
        (
            commands.Servo(
                pose=POSE,
                time=0.0,
                relative_to="tool",
                wrench=SIX,
                force_axes=("rz", "x") * 99,
                group="right",
            ),
            1,
            [NUMBERS, None, None, 0.0, "tool", [*SIX], [1, 0, 0, 0, 0, 1], None],
        ),
        (
            commands.ServoChunk(times=(*range(128),), poses=(POSE,) * 128, group="left"),
            0,
            [[*range(128)], [NUMBERS] * 128, None],
        ),
    ],
)
def test_every_kind_of_field(command, group, fields):
    assert through(command) == (41, group, fields)


@pytest.mark.parametrize(
    ("command", "robot", "code"),
    [
        (commands.MoveJoints(q=(0.0,) * 5000), "yam", "wrong_length"),
        (commands.MoveJoints(q=SIX), "yam_bimanual", "wrong_length"),
        (commands.SetJointImpedance(stiffness=(), group="left"), "yam_bimanual", "wrong_length"),
        (commands.Gripper(width=0.0), "yam_bimanual", "missing_group"),
        (commands.Gripper(width=0.0, group="Left"), "yam_bimanual", "unknown_group"),
        (commands.Enable(group=""), "yam", "unknown_group"),
    ],
)
def test_what_does_not_fit_the_robot_is_refused_before_the_loop(command, robot, code):
    with pytest.raises(Refused) as refusal:
        through(command, robot)
    assert refusal.value.code == code


def test_a_handler_that_does_not_take_its_commands_fields_is_turned_away():
    with pytest.raises(TypeError, match="'width', 'force'"):
        handles(commands.Gripper)(lambda supervisor, mover, force, width: None)
