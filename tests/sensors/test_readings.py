"""What a sensor feels, what clients are told of it, and its calibration."""

import numpy as np
import pytest

from benchmarks.force import with_sensor
from benchmarks.scenarios import Trial, altered, shifted
from controlsvc.config.sensors import SimulatedSensorSettings
from controlsvc.records import load_record
from controlsvc.records.replay import replay
from controlsvc.robot import load_robot
from controlsvc.testing import Lockstep
from controlsvc_drivers.plant import Payload, Surface
from tests.cli.shell import controlsvc
from tests.commissioning.rig import LockstepDaemon
from tests.records.recording import recorded
from tests.sensors.files import WRIST, two_yams_file, yam_file
from tests.service.live import fails_with

OFFSETS = 4.0, -3.0, 6.0, 0.1, -0.2, 0.05
ASKEW = {"position": (0.01, 0.02, 0.0), "quat_xyzw": (0.5, 0.5, 0.5, 0.5), "sign": -1}
TILTED = 0.3, 1.2, 1.3, 0.4, 0.5, 1.0


def mean_wrench(arm):
    arm.sleep(0.3)
    seen = arm.watch(lambda: arm.state().external_wrench)
    arm.sleep(0.1)
    arm.on_tick.pop()
    return np.mean(seen, axis=0)


def test_the_simulated_reading_is_the_load_on_the_last_joint():
    """Newton and Euler's reaction is another route to it. A hand pushes, in fast motion."""
    quiet = SimulatedSensorSettings(noise_n=0.001, drift_n_s=0.0, delay_s=0.0)
    arm = Trial(with_sensor("panda", simulation=quiet), driver="sim").at_home()
    arm.plant.external_wrench = hand = np.array((2.0, -1.0, 3.0, 0.1, 0.2, -0.1))
    arm.move_joints(arm.state().q + 0.6, speed=2.0, wait=False)
    arm.sleep(0.08)
    before = arm.plant.qd.copy()
    arm.step()
    q, qd = arm.plant.q, arm.plant.qd
    load = np.array(arm.state().sensor.reading)
    reaction = arm.model.joint_reactions(q, qd, (qd - before) / arm.period, hand)[-1]
    assert (
        abs(
            np.linalg.norm(load[:3])
            - np.linalg.norm(arm.model.joint_reactions(q, 0 * q, 0 * q, hand)[-1][:3])
        )
        > 0.3
    )
    for part in slice(3), slice(3, 6):
        assert np.linalg.norm(load[part]) == pytest.approx(np.linalg.norm(reaction[part]), abs=0.02)


@pytest.mark.parametrize("driver", ["sim", "mujoco", "emulated"])
def test_the_external_wrench_is_the_hands_whatever_friction_the_joints_have(driver):
    arm = Trial(with_sensor("yam", **ASKEW), "rough", driver, mass_scale=1.0).at_home()
    arm.plant.external_wrench = hand = (0.5, -1.0, 1.5, 0.02, 0.03, -0.04)
    assert mean_wrench(arm) == pytest.approx(hand, abs=0.06)
    assert mean_wrench(arm)[3:] == pytest.approx(hand[3:], abs=0.01)


def test_weight_inertia_and_a_declared_payload_are_not_external():
    arm = Trial(with_sensor("panda"), driver="sim").at_home()
    arm.plant.payload = Payload(mass_kg=1.0, center_m=(0.02, 0.0, 0.05))
    assert mean_wrench(arm)[2] == pytest.approx(-9.81, abs=0.1)
    arm.set_payload(1.0, (0.02, 0.0, 0.05))
    assert mean_wrench(arm) == pytest.approx(np.zeros(6), abs=0.06)
    forces = arm.watch(lambda: np.linalg.norm(arm.state().external_wrench[:3]), every=5)
    speeds = arm.watch(lambda: arm.state().twist[:3], every=5)
    arm.move_to(shifted(arm.state().pose, (0, 0.2, 0), (0.5, 0, 0)), speed=0.8)
    inertial = 2.5 * np.linalg.norm(np.diff(speeds, axis=0), axis=1).max() / 0.005
    assert max(forces) < 0.2 * inertial


def test_in_a_scene_it_feels_what_the_fingers_touch():
    with Lockstep(with_sensor(altered("yam", limits={"table": None})), scene="table.xml") as arm:
        arm.enable()
        home = arm.move_joints(arm.describe().home, speed=1.5).pose
        start = arm.move_to(shifted(home, (0, 0, 0.04 - home.position[2]))).pose
        for _ in range(100):
            arm.servo(start, wrench=(0, 0, -8, 0, 0, 0), force_axes=("z",))
            arm.sleep(0.025)
        true = -arm.plant.scene.force("table", arm.plant.scene.links)
        assert true[2] == pytest.approx(8.0, abs=1.0)
        assert arm.state().external_wrench[:3] == pytest.approx(true, abs=0.5)


def test_a_tare_in_one_pose_holds_in_another():
    flaws = SimulatedSensorSettings(offsets=OFFSETS)
    arm = Trial(with_sensor("yam", simulation=flaws, **ASKEW), driver="sim").at_home()
    assert np.linalg.norm(mean_wrench(arm)[:3]) == pytest.approx(np.linalg.norm(OFFSETS[:3]), 0.02)
    arm.tare()
    arm.move_joints(TILTED, speed=1.5)
    assert mean_wrench(arm) == pytest.approx(np.zeros(6), abs=0.08)


def test_a_tare_is_refused_in_a_move_and_in_a_press():
    arm = Trial(with_sensor("yam"), driver="sim").at_home()
    start = arm.state().pose
    arm.move_joints(TILTED, speed=0.2, wait=False)
    with fails_with("wrong_mode"):
        arm.tare()
    arm.on_tick.append(lambda: arm.servo(start, wrench=(0, 0, -5, 0, 0, 0), force_axes=("z",)))
    with fails_with("wrong_mode"):
        arm.tare()


def test_a_guarded_move_stops_at_a_force_far_below_the_joints_friction():
    peaks = []
    for robot in with_sensor("yam"), "yam":
        arm = Trial(robot, "rough", "sim").at_home()
        start = arm.true_pose()

        def spring(arm=arm, height=start.position[2] - 0.03):
            arm.plant.external_wrench[2] = 500.0 * max(height - arm.true_pose().position[2], 0.0)
            return arm.plant.external_wrench[2]

        forces = arm.watch(spring)
        move = arm.move_to(shifted(start, (0, 0, -0.08)), speed=0.02, stop_force=1.0).move
        assert move.status == "contact"
        peaks.append(max(forces))
    assert 0.8 < peaks[0] < 1.5 < peaks[1]


def test_a_blow_on_the_elbow_is_a_collision_though_the_sensor_feels_none():
    arm = Trial(with_sensor("panda"), driver="sim").at_home()
    arm.plant.external_torque[3] = 60.0
    arm.sleep(0.3)
    assert arm.state().fault.code == "collision"


def test_a_press_with_a_tare_and_a_fault_replays_exactly(tmp_path):
    path = yam_file(tmp_path, WRIST + 'family = "bota"')
    with recorded(tmp_path / "run.mcap", path, "emulated", plant="rough") as arm:
        arm.enable()
        start = arm.move_joints(arm.describe().home, speed=1.5).pose
        arm.tare()
        arm.plant.surfaces = [Surface(point=(0, 0, start.position[2] - 0.002))]
        for _ in range(10):
            arm.servo(start, wrench=(0, 0, -10, 0, 0, 0), force_axes=("z",))
            arm.sleep(0.05)
        arm.driver.faults.shift_sensor("wrist", 1000.0)
        arm.sleep(0.1)
        reading = arm.state().sensor.reading
    record = load_record(tmp_path / "run.mcap")
    assert tuple(record["sample_wrenches"][-1]) == reading
    assert record.labels["fault_code"][record["fault_code"][-1]] == "sensor_saturated"
    assert replay(tmp_path / "run.mcap").identical


def calibrate(path, monkeypatch, *arguments, status=0, prepare=lambda daemon: None):
    daemon = LockstepDaemon(path, plant="rough")
    prepare(daemon)
    monkeypatch.setattr("controlsvc.cli.calibrate_sensor.Client", lambda *_, **__: daemon)
    return controlsvc(
        "calibrate-sensor", path, "--yes", "--speed", 2, "--poses", 6, *arguments, status=status
    )


def test_calibration_writes_mass_centre_and_offsets_besides_the_payload(tmp_path, monkeypatch):
    tables = f"[payload]\nmass_kg = 0.2\n{WRIST}sign = -1\nsimulation.offsets = {list(OFFSETS)}"
    path = yam_file(tmp_path, tables)
    calibrate(path, monkeypatch)
    sensor = load_robot(path).settings.sensors["wrist"]
    assert sensor.mass_kg == pytest.approx(1.1 * 0.692533, abs=0.005)
    assert sensor.center_m == pytest.approx((0.039412, -0.000199, 2.9e-05), abs=0.001)
    assert sensor.offsets == pytest.approx(OFFSETS, abs=0.25)  # they have drifted


def test_calibration_of_an_included_arm_writes_under_its_group(tmp_path, monkeypatch):
    path = two_yams_file(tmp_path)
    assert "no_sensor" in calibrate(path, monkeypatch, "--group", "right", status=2).err
    calibrate(path, monkeypatch, "--group", "left")
    assert load_robot(path).settings.sensors["left_wrist"].mass_kg == pytest.approx(0.762, abs=0.01)


@pytest.mark.parametrize(
    ("lie", "words"),
    [
        (lambda w: -w, "sign = -1 and quat_xyzw = [0.0, 0.0, 0.0, 1.0]"),
        (lambda w: w[[1, 2, 0, 4, 5, 3]], "sign = 1 and quat_xyzw = [0.5, 0.5, 0.5, 0.5]"),
        (lambda w: w * (1, 3, 1, 1, 1, 1), "No weight explains"),
    ],
)
def test_calibration_names_wrong_axes_and_writes_nothing(tmp_path, monkeypatch, lie, words):
    def spoil(daemon):
        daemon.driver.sensors["wrist"].lie = lie

    path = yam_file(tmp_path)
    before = path.read_text()
    result = calibrate(path, monkeypatch, status=1, prepare=spoil)
    assert words in result.words
    assert path.read_text() == before
