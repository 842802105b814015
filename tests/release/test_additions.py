"""What a later release may add, tried on today's code."""

from dataclasses import dataclass

import numpy as np
import pytest
from msgspec.structs import replace

from controlsvc import Pose, State
from controlsvc.names import Limit
from controlsvc.pose import Array
from controlsvc.protocol.state import Move
from controlsvc.records import layout, load_record
from controlsvc.records.reader import open_record
from controlsvc.records.replay import replay
from tests.records.recording import recorded
from tests.release.pins import FIRST
from tests.service.live import fails_with


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class LaterState(State):
    heat: Array | None = None
    goal: Pose | None = None
    queued: Move | None = None
    warnings: tuple[str, ...] = ()
    degraded: bool = False


def test_a_new_field_of_the_state_has_its_default_until_a_daemon_sends_it(release):
    wire = release.pinned("replies")["state"]["state"]
    old = LaterState.from_wire(wire)
    assert (old.heat, old.goal, old.queued, old.warnings, old.degraded) == (*[None] * 3, (), False)
    added = {"heat": [1, 2], "goal": wire["pose"], "queued": wire["move"], "warnings": ["a"]}
    new = LaterState.from_wire(wire | added | {"degraded": True})
    assert (new.goal, new.queued, new.warnings, new.degraded) == (old.pose, old.move, ("a",), True)
    assert (new.heat.dtype, new.heat.tolist()) == (np.float64, [1, 2])


@pytest.mark.parametrize("change", [{"pose": {}}, {"move": {"id": 1}}, {"q": "abc"}, None])
def test_what_is_no_state_is_a_clear_error(change):
    with fails_with("wrong_protocol"):
        State.from_wire(
            FIRST.pinned("replies")["state"]["state"] | change if change else {"tick": 1}
        )


@pytest.mark.parametrize("limits", [1, len(Limit) - 1])
def test_a_record_with_fewer_limits_and_fields_replays(tmp_path, monkeypatch, limits):
    def older(setup, columns=layout.columns):
        kept = [c for c in columns(setup) if c.name not in ("twist", "sample_temperature")]
        return [c._replace(length=limits) if c.name == "limits" else c for c in kept]

    path = tmp_path / "older.mcap"
    with monkeypatch.context() as patch:
        patch.setattr(layout, "columns", older)
        with recorded(path) as arm:
            arm.enable()
            arm.move_joints(arm.describe().home, wait=False)
            arm.sleep(0.2)
    assert load_record(path)["limits"].shape[1] == limits
    result = replay(path)
    assert (result.identical, result.ticks) == (True, len(arm.ticks))


@pytest.mark.parametrize("joints", [1, len(Limit) - 1, len(Limit)])
def test_every_limit_is_stored_however_many_joints_there_are(joints):
    with open_record(FIRST.folder / "run.mcap") as reader:
        setup = reader.setup()
    setup = replace(setup, robot=replace(setup.robot, joints=setup.robot.joints[:1] * joints))
    lengths = {column.name: column.length for column in layout.columns(setup)}
    assert (lengths["limits"], lengths["q"]) == (len(Limit), joints)
