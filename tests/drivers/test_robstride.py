"""RobStride: the makers' bytes, the checks, and each way in which these drives can drop an arm."""

import math

import pytest
from robstride_dynamics import Motor, ParameterType, RobstrideBus

from controlsvc.errors import DriverError, RobotFileError
from controlsvc_drivers.bus.framing import RobStrideUsb
from controlsvc_drivers.bus.wire import EXTENDED
from controlsvc_drivers.contract import Bench, with_drive
from controlsvc_drivers.hardware.wiring import Wiring
from controlsvc_drivers.robstride import codec
from controlsvc_drivers.robstride.codec import MODELS, Model, Parameter, Scales
from tests.drivers.arms import (
    RigBus,
    abandon,
    damiao_arm,
    emulated,
    golden,
    pushing,
    robstride_arm,
    scanned,
)

ENABLE = codec.request(codec.ENABLE, 2)
USB = {"interface": "robstride_usb", "device": "/dev/ttyUSB0"}


@pytest.fixture
def driver(tmp_path):
    return emulated(robstride_arm(tmp_path))


def frame_of(vector):
    return int(vector["id"], 16) | EXTENDED, bytes.fromhex(vector["data"])


def scales_of(vector):
    p, v, t, kp, kd = (vector["ranges"][key] for key in ("p", "v", "t", "kp", "kd"))
    if vector["model"] in MODELS:
        assert MODELS[vector["model"]][:4] == (v, t, kp, kd)
    return Scales(Model(v, t, kp, kd, 1, position_range=p))


@golden("robstride", lambda vector: vector["kind"] == "mit")
def test_a_command_has_the_makers_bytes(vector):
    arguments = (vector["values"][key] for key in ("drive", "t", "p", "v", "kp", "kd"))
    ours, theirs = scales_of(vector).command(*arguments), frame_of(vector)

    def counts(frame):
        words = (int.from_bytes(frame[1][at : at + 2], "big") for at in range(0, 8, 2))
        return [codec.split(frame[0])[1], *words]

    assert counts(ours) == pytest.approx(counts(theirs), abs=vector.get("tol_counts", 0))
    assert codec.split(ours[0])[::2] == codec.split(theirs[0])[::2]


@golden("robstride", lambda vector: vector["dir"] == "cmd" and vector["kind"] != "mit")
def test_a_request_has_the_makers_bytes(vector):
    values = vector["values"]
    drive, index = values["drive"], int(values.get("index", "0"), 16)
    assert (
        frame_of(vector)
        == {
            "enable": codec.request(codec.ENABLE, drive),
            "disable": codec.request(codec.DISABLE, drive),
            "clear_fault": codec.clear_fault(drive),
            "set_zero": codec.request(codec.SET_ZERO, drive, b"\1"),
            "param_read": codec.read(drive, index),
            "param_write": codec.write(drive, index, values.get("u32", values.get("u8", 0))),
        }[vector["kind"]]
    )


@golden("robstride", lambda vector: vector["dir"] == "fb")
def test_a_reply_is_read_as_the_maker_reads_it(vector):
    (identifier, data), values = frame_of(vector), vector["values"]
    kind, field, _ = codec.split(identifier)
    assert field & 0xFF == values["drive"]
    if kind == codec.READ:
        assert codec.decode_parameter(data) == (int(values["index"], 16), values["f32"])
        return
    mode, error = codec.decode_status(field)
    named = {0: None, 5: "under-voltage"}[values["fault_bits"]]
    assert (mode, codec.ERRORS.get(error)) == (values["mode"], named)
    expected = [values[key] for key in ("p", "v", "t", "temp")]
    assert scales_of(vector).decode_state(data) == pytest.approx(expected, abs=1e-5)


@golden("robstride", lambda vector: "serial" in vector)
def test_the_makers_adapter_carries_a_frame_as_captured(vector):
    framing, line = RobStrideUsb(), bytes.fromhex(vector["serial"])
    assert framing.encode(*frame_of(vector)) == line
    pieces = [framing.decode(bytes([byte])) for byte in b"OK\r\nAT" + line]
    assert [frame for piece in pieces for frame in piece] == [frame_of(vector)]


def test_an_arm_runs_through_the_makers_adapter_and_no_other_family_may(tmp_path):
    bench = pushing(driver := emulated(robstride_arm(tmp_path, bus=USB)))
    assert driver.plant.applied_torque[1] == pytest.approx(0.3, abs=0.001)
    assert bench.count("lost") == 0
    with pytest.raises(RobotFileError, match="another adapter"):
        Wiring(damiao_arm(tmp_path, bus=USB))


def test_the_makers_sdk_identifies_configures_and_drives_the_emulator(driver, elbow):
    driver.rig.advance(0.01)
    driver.rig.buses["arm"].take(math.inf)
    sdk = RobstrideBus("rig", {"elbow": Motor(2, "rs-02")})
    sdk.channel_handler = RigBus(driver.rig)
    assert sdk.read_id("elbow", 0.1) == (2, elbow.unique_id)
    sdk.write("elbow", ParameterType.CAN_TIMEOUT, 2000)
    assert sdk.read("elbow", ParameterType.CAN_TIMEOUT) == 2000
    sdk.enable("elbow")
    for _ in range(600):
        sdk.write_operation_frame("elbow", position=1.0, kp=20.0, kd=1.0, torque=0.5)
        position, _, torque, celsius = sdk.read_operation_frame("elbow")
    assert (position, torque, celsius) == pytest.approx((1.025, 0.0, 30.0), abs=0.005)
    assert elbow.shaft.position == pytest.approx(position, abs=0.002)
    sdk.disconnect()
    assert elbow.shaft.law is None


def test_a_drive_takes_two_extended_frames_of_the_bus(tmp_path):
    assert Wiring(robstride_arm(tmp_path)).budget("arm").cycle_s == pytest.approx(3 * 320e-6)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda d: setattr(d, "version", (0, 3, 1, 7)), "for RS03, not RS02.*options.model"),
        (lambda d: setattr(d, "version", (0, 9, 1, 7)), "for no known model"),
        (lambda d: d.flash.update({Parameter.TORQUE_LIMIT: 60.0}), "limit of 60.*options.model"),
        (lambda d: d.flash.update({Parameter.TORQUE_LIMIT: 0.5}), "commands up to 0.5"),
        (lambda d: d.flash.pop(Parameter.TIMEOUT), "has no timeout"),
        (lambda d: setattr(d, "_obey", lambda *_: None), "did not accept its timeout"),
        (
            lambda d: setattr(d, "figures", d.figures._replace(position_range=12.5)),
            "options.position_range to 12.5",
        ),
    ],
)
def test_a_drive_that_differs_from_the_file_stops_the_start(driver, elbow, change, words):
    change(elbow)
    elbow.boot(0.0)
    with pytest.raises(DriverError, match=f"elbow .*{words}"):
        driver.open()
    assert not any(frame[1:] == ENABLE for frame in elbow.received)


@pytest.mark.parametrize("version", [(10, 5, 0, 4), (1, 0, 5, 0), (0, 5, 0, 4), (9, 9, 0, 4)])
def test_an_el05_takes_six_newton_metres_as_its_whole_range(tmp_path, version):
    driver = emulated(robstride_arm(tmp_path, options={"model": "EL05"}))
    (elbow := driver.rig.drives["elbow"]).version = version
    pushing(driver, 0.9)
    _, identifier, _ = next(f for f in reversed(elbow.received) if f[1] & 0xFF == 2)
    assert codec.split(identifier)[1] == pytest.approx((6 - 0.9) / 12 * 65535, abs=1)  # reversed
    assert driver.plant.applied_torque[1] == pytest.approx(0.9, abs=0.001)


def test_an_el05_is_scanned_as_one_and_not_taken_for_an_rs05(tmp_path):
    (tmp_path / "true").mkdir()
    truth = robstride_arm(tmp_path / "true", options={"model": "EL05"})
    driver = emulated(robstride_arm(tmp_path, options={"model": "RS05"}), truth=truth)
    assert scanned(driver, "robstride")[0].options == {"model": "EL05"}
    with pytest.raises(DriverError, match="for EL05, not RS05"):
        driver.open()


def test_two_drives_with_one_id_are_refused_and_shown(driver):
    driver.rig.drives["wrist"].id = 2
    with pytest.raises(DriverError, match=r"elbow .* shares its id"):
        driver.open()
    first, second = scanned(driver, "robstride")
    assert (first.options, first.description) == ({"model": "RS02"}, "RS02, firmware 0.2.3.32")
    assert "SEVERAL" in second.description


def test_neither_a_start_nor_a_scan_sends_a_disable_to_a_drive_that_is_on(driver, elbow):
    elbow.receive(0.0, *ENABLE)
    with pytest.raises(DriverError, match="already on"):
        driver.open()
    assert "switched on" in scanned(driver, "robstride")[1].description
    assert (elbow.mode, elbow.parameters) == (codec.RUNNING, elbow.flash)


def test_a_stored_run_mode_is_replaced_and_nothing_lasting_is_ever_sent(driver, elbow):
    elbow.flash[Parameter.RUN_MODE] = 2
    elbow.boot(0.0)
    pushing(driver)
    assert driver.plant.applied_torque[1] == pytest.approx(0.3, abs=0.001)
    kinds = {codec.split(identifier)[0] for _, identifier, _ in elbow.received}
    assert kinds == {0, 1, 3, 4, 17, 18}


@pytest.mark.parametrize("field", [0, codec.HOST])
def test_a_command_with_no_torque_code_is_nearly_full_negative_torque(elbow, field):
    elbow.receive(0.0, *ENABLE)
    elbow.receive(0.0, *codec.frame(codec.COMMAND, field, 2))
    assert elbow.shaft.law[0] < -16.8
    elbow.tick(100.0)  # and with the factory's timeout it stays
    assert elbow.shaft.law[0] < -16.8


def test_the_version_is_never_taken_for_a_state(driver):
    bench = Bench(driver)
    bench.command.power[0] = True
    while not bench.sample.powered.all():
        bench.tick()
        assert bench.sample.temperature.tolist() == [30] * 3
        assert bench.sample.q == pytest.approx(driver.plant.q, abs=0.001)


@pytest.mark.parametrize(
    "turned",
    [
        None,
        "answers_commands_while_off",
        "enable_restores_command",
        "timeout_needs_clearing",
        "any_frame_feeds_timeout",
    ],
)
def test_a_timeout_is_told_and_recovered_however_the_manuals_gaps_are_filled(driver, elbow, turned):
    if turned:
        setattr(elbow, turned, not getattr(elbow, turned))
    bench = pushing(driver, 0.9)
    bench.wait(0.25)
    bench.until(lambda: not bench.sample.powered.any(), 0.03)
    assert bench.sample.unanswered.max() < bench.robot.settings.limits.max_unanswered
    bench.run(0.3)
    bench.command.torque[:] = 0
    bench.each_tick = lambda: exerted.append(abs(driver.plant.applied_torque[1]))
    exerted = []
    bench.recover()
    assert max(exerted) < 0.001


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(
    ("error", "name"),
    [(4, "over-voltage"), (13, "bit 12 of its fault word"), (34, "an encoder fault")],
)
def test_a_fault_is_named_even_if_the_state_has_no_bit_for_it(driver, elbow, swapped, error, name):
    elbow.swaps_ids_in_fault_reports = swapped
    bench = pushing(driver)
    driver.faults.trip("elbow", error)
    bench.run(0.1)
    assert bench.errors == [None, name, None]
    bench.recover()


def test_a_warning_is_no_fault_and_heat_is_one(driver):
    bench = pushing(driver)
    warning = codec.frame(codec.FAULT_REPORT, 2, codec.HOST, bytes([0, 0, 0, 0, 1]))
    driver.rig.drives["elbow"]._unsent.append(warning)
    bench.tick(5)
    assert bench.errors == [None] * 3
    driver.faults.heat("elbow", 136)
    bench.run(0.1)
    assert bench.errors[1] == "over-temperature"


def test_a_joint_just_below_zero_comes_back_a_turn_higher_and_is_placed_right(driver):
    driver.plant.held, driver.plant.q[0] = True, -0.1
    driver.rig.advance(0.01)
    driver.faults.power_cycle()
    reply = driver.rig.drives["shoulder"].receive(0.0, *codec.read(1, Parameter.POSITION))[0]
    assert codec.decode_parameter(reply[1])[1] == pytest.approx(6.18, abs=0.01)
    assert Bench(driver).sample.q[0] == pytest.approx(-0.1, abs=0.001)


def test_a_drive_with_one_encoder_must_be_homed_after_every_power_up(tmp_path):
    with pytest.raises(DriverError, match="no absolute position"):
        emulated(robstride_arm(tmp_path, options={"model": "RS01"})).open()
    robot = robstride_arm(tmp_path, options={"model": "RS01"}, drive={"homing": "rest"})
    bench = Bench(driver := emulated(robot))
    bench.enable()
    bench.command.power[0] = False
    bench.run(0.1)
    driver.faults.power_cycle("elbow")  # it reads as before, and might be 0.81 rad away
    bench.command.power[0] = True
    bench.run(0.3)
    assert "lost its position" in bench.errors[1]
    assert not driver.plant.powered


@pytest.mark.parametrize("version", [(0, 2, 3, 5), (0, 2, 3, 6)])
def test_old_firmware_gets_gains_that_it_multiplies_to_the_wanted_ones(driver, elbow, version):
    elbow.version = version
    bench = pushing(driver)
    bench.command.law[:, 1] = [0.0, -0.4, 0.0, 30.0, 1.0]
    bench.tick(2)
    assert elbow.shaft.law[3:] == pytest.approx((30.0, 1.0), rel=0.001)


def test_a_joint_is_followed_and_held_where_the_position_wraps(tmp_path):
    robot = robstride_arm(tmp_path, drive={"gear_ratio": 6.0, "homing": "rest"})
    bench = pushing(driver := emulated(robot), -1.0)
    bench.until(lambda: driver.plant.q[1] < -2.2)  # 14.7 rad at the drive
    bench.command.law[:, 1] = [0.0, -2.15, 0.0, 10.0, 0.5]
    bench.run(1.0)
    assert (bench.sample.q[1], driver.plant.q[1]) == pytest.approx((-2.15, -2.15), abs=0.005)


def test_a_wrong_model_would_scale_the_torque_and_is_caught(tmp_path):
    robot = robstride_arm(tmp_path)
    driver = emulated(robot, truth=with_drive(robot, "elbow", options={"model": "RS04"}))
    with pytest.raises(DriverError, match="for RS04, not RS02"):
        driver.open()
    abandon(driver, 0.1)
    assert not driver.plant.powered
