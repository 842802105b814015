"""A reset arm is a new one, and a restored arm is the one that was, to the last bit."""

import gc
import threading
import time

import numpy as np
import pytest
from mcap.reader import make_reader

from controlsvc import Pose
from controlsvc.driver import DriverOptions
from controlsvc.errors import InvalidInput
from controlsvc.records import load_record
from controlsvc.records.replay import replay
from controlsvc.robot import build_model, load_robot
from controlsvc.shapes import Sphere
from controlsvc.testing import Lockstep, Spread
from controlsvc_drivers.mujoco import MujocoDriver
from controlsvc_drivers.plant import Payload, Surface, flaws_of
from controlsvc_drivers.sim import SimDriver
from tests.learning.runs import fingerprint, tools, wander, work
from tests.sensors.files import WRIST, yam
from tests.service.live import fails_with

YAM = load_robot("yam")
HOME = YAM.per_joint("home")
UP = Pose(position=[0, 0, 0.04])
ARMS = {
    "sim": ("yam", "sim", {}),
    "geared": ("yam", "sim", {"plant": "geared"}),
    "two arms": ("yam_bimanual", "sim", {"plant": "rough"}),
    "mujoco geared": ("yam", "mujoco", {"plant": "geared"}),
    "scene and sensor": ("sensed", "mujoco", {"scene": "table.xml"}),
    "emulated sensor": ("sensed", "emulated", {"plant": "rough"}),
    "emulated scene": ("yam", "emulated", {"scene": "table.xml"}),
    "emulated serial": ("open_manipulator_x", "emulated", {}),
}


@pytest.fixture(params=ARMS)
def arm(request, tmp_path):
    robot, driver, options = ARMS[request.param]
    if robot == "sensed":
        robot = yam(tmp_path, WRIST + 'family = "ati"\nsimulation.noise_n = 0.05')
    with Lockstep(robot, driver, **options) as arm:
        yield arm


def upset(arm):
    """Change all that there is to change, and leave the arm in a fault."""
    plant, tool = arm.plant, tools(arm)[0]
    tool.set_payload(0.05)
    tool.set_impedance([100, 100, 100, 1, 1, 1])
    tool.add_task("link3")
    arm.set_obstacles([Sphere([1, 1, 1], 0.1)])
    plant.payload, plant.surfaces = Payload(mass_kg=0.1), [Surface(point=(0, 0, -0.1))]
    plant.external_wrench = [0.5, 0, 0, 0, 0, 0]
    if hasattr(plant, "scene"):
        plant.scene.body("cube").twist = [0.2, 0, 0.5, 0, 3, 0]
        plant.model.geom("table").friction[0], plant.model.opt.wind[0] = 0.1, 5.0
    if hasattr(arm.driver, "faults"):
        arm.driver.faults.corrupt(arm.robot.joints[0].name, 3)
        arm.driver.faults.heat(arm.robot.joints[1].name, 55.0)
    tool.move_to(UP, relative_to="base", wait=False)
    arm.sleep(0.05)
    arm.stall(round(0.3 / arm.period))
    arm.sleep(0.05)
    assert arm.state().fault


def test_a_reset_arm_is_a_new_one(arm):
    new = [fingerprint(arm), *work(arm)]
    upset(arm)
    arm.reset(seed=5)
    assert work(arm)[0] != new[1]
    tools(arm)[0].move_to(UP, relative_to="base", wait=False)
    assert arm.reset().time == arm.period
    assert [fingerprint(arm), *work(arm)] == new


def test_a_restored_arm_goes_on_as_it_did_from_a_stream_a_move_and_a_fault(arm):
    def go_on():
        arm.sleep(0.1)
        return [fingerprint(arm), *wander(arm, 3)]

    assert arm.reset(arm.describe().home, seed=2).mode == "hold"
    assert arm.state().q == pytest.approx(arm.plant.q, abs=0.003)
    assert arm.plant.q == pytest.approx(arm.describe().home, abs=0.003)
    wander(arm, 3)
    taken = [(arm.snapshot(), arm.state().mode, go_on())]
    arm.move_joints(arm.state().q - 0.2, wait=False)
    arm.sleep(0.1)
    taken.append((arm.snapshot(), arm.state().mode, go_on()))
    upset(arm)
    taken.append((arm.snapshot(), arm.state().mode, go_on()))
    assert [mode for _, mode, _ in taken] == ["cartesian", "joint", "fault"]
    arm.reset()
    for snapshot, mode, then in (*taken, *reversed(taken)):
        assert arm.restore(snapshot).mode == mode
        assert go_on() == then


def test_a_weighing_is_restored_and_one_that_is_cut_short_leaves_no_trace():
    arm = Lockstep(YAM, plant="rough")
    arm.reset(HOME)
    arm.plant.payload = Payload(mass_kg=0.3)
    before, taken = arm.snapshot(), []
    arm.on_tick.append(lambda: taken.append(arm.snapshot()) if arm.now() % 0.4 < 0.004 else None)
    mass, end = arm.weigh(), fingerprint(arm)
    assert mass > 0.2
    ticks, arm.on_tick = round(arm.now() / arm.period), []
    for snapshot in taken[:2]:
        assert arm.restore(snapshot).move.status == "moving"
        arm.step(7)
        later = arm.snapshot()
        arm.restore(before)
        arm.restore(later)
        arm.step(ticks - round(arm.now() / arm.period))
        assert fingerprint(arm) == end
    arm.restore(taken[0])
    arm.restore(before)
    assert (arm.weigh(), fingerprint(arm)) == (mass, end)


@pytest.mark.parametrize(
    ("kind", "plant", "scene"),
    [
        (SimDriver, "rough", None),
        (SimDriver, "geared", None),
        (MujocoDriver, "geared", None),
        (MujocoDriver, "exact", "table.xml"),
    ],
)
def test_a_seed_gives_the_plant_that_would_be_built_with_its_figures(kind, plant, scene):
    options = DriverOptions(lockstep=True, plant=plant, scene=scene)
    arm = Lockstep(YAM, kind(YAM, options))
    arm.reset(seed=8)
    arm.reset(seed=7)
    assert work(arm) == work(Lockstep(YAM, kind(YAM, options, flaws=arm.plant.flaws)))
    assert arm.plant.flaws == Spread().draw(YAM, flaws_of(YAM, plant), 7)


def test_the_true_weight_varies_by_the_spread_and_the_controller_is_not_told():
    arm, scales = Lockstep("panda", spread=Spread(mass=0.05)), []
    home = arm.describe().home
    nominal = build_model(arm.robot).gravity_torque(home)[3]
    for seed in range(12):
        assert arm.reset(home, seed).tau_commanded[3] == pytest.approx(nominal, rel=0.005)
        arm.sleep(0.4)
        scales.append(arm.plant.applied_torque[3] / nominal)
        assert scales[-1] == pytest.approx(arm.plant.flaws.mass_scale, abs=0.003)
    assert 0.95 < min(scales) < 0.98 < 1.02 < max(scales) < 1.05


def test_emulated_drives_start_alike_whether_they_were_there_before_or_not():
    arm, runs = Lockstep(YAM, "emulated"), []
    for q in HOME, HOME, HOME + 0.1, HOME:
        arm.reset(q, seed=1)
        runs.append(wander(arm, 2))
    assert runs[0] == runs[1] == runs[3] != runs[2]


def test_what_cannot_be_kept_is_refused_and_changes_nothing():
    arm, twin = Lockstep(YAM), Lockstep(YAM)
    for each in arm, twin:
        each.enable()
        each.move_joints(HOME, wait=False)
    with fails_with("cannot_snapshot"):
        arm.snapshot()
    for bad in {"q": HOME[:5]}, {"q": HOME * np.nan}, {"q": HOME + 9}, {"seed": -1}, {"seed": 0.5}:
        with pytest.raises(InvalidInput):
            arm.reset(**bad)
    with pytest.raises(InvalidInput, match="own snapshot"):
        arm.restore(Lockstep(YAM).snapshot())
    with pytest.raises(InvalidInput, match=r"Spread\.mass"):
        Spread(mass=1.5)
    assert wander(arm) == wander(twin)

    emulated = Lockstep(YAM, "emulated")
    emulated.on_tick.append(emulated.snapshot)
    with fails_with("cannot_snapshot"):
        emulated.enable()

    driver = SimDriver(YAM, DriverOptions(lockstep=True))
    driver.lock = threading.Lock()
    locked = Lockstep(YAM, driver)
    for call in locked.reset, locked.snapshot:
        with fails_with("cannot_snapshot"):
            call()


@pytest.mark.parametrize("driver", ["sim", "emulated"])
def test_each_episode_has_a_record_that_replays(tmp_path, driver):
    ends = []
    with Lockstep(YAM, driver, record=tmp_path / "run.mcap") as arm:
        for seed in 1, 2:
            arm.reset(HOME, seed)
            with fails_with("outside_limits"):
                arm.move_joints(HOME + 9)
            wander(arm, 3)
            ends.append(arm.state())
        with fails_with("cannot_snapshot"):
            arm.restore(arm.snapshot())
        (tmp_path / "run-3.mcap").write_text("mine")
        with pytest.raises(InvalidInput, match="run-3"):
            arm.reset()
    assert (tmp_path / "run-3.mcap").read_text() == "mine"
    for name, end in zip(("run.mcap", "run-2.mcap"), ends, strict=True):
        result = replay(tmp_path / name)
        assert (result.identical, result.ending, result.ticks) == (True, "end", end.tick)
        assert load_record(tmp_path / name)["q"][-1].tolist() == end.q.tolist()


def test_a_record_that_nobody_closes_is_whole_and_begins_when_its_episode_did(tmp_path):
    began = time.time()
    arm = Lockstep(YAM, record=tmp_path / "run.mcap")
    arm.reset(HOME)
    arm.sleep(0.4)
    ticks = arm.state().tick
    del arm
    gc.collect()
    record = load_record(tmp_path / "run.mcap")
    assert (record.complete, len(record["tick"])) == (True, ticks)
    with (tmp_path / "run.mcap").open("rb") as file:
        first = make_reader(file).get_summary().statistics.message_start_time
    assert began < 1e-9 * first < time.time() + 0.01
