"""The bytes of both families, against other implementations and over real sockets and terminals."""

import select
import struct
import threading
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pynetft
import pytest
from crccheck.crc import Crc16X25

from benchmarks.force import with_sensor
from controlsvc.driver import Sample, SensorStatus
from controlsvc_drivers.ati import codec as ati
from controlsvc_drivers.ati.driver import AtiSensor
from controlsvc_drivers.bota import codec as bota
from controlsvc_drivers.bus.host import Host
from controlsvc_drivers.emulation.sensors import SensorBox, SensorSockets, SensorTerminal
from controlsvc_drivers.hardware.sensors import SensorSession
from controlsvc_drivers.sensor import Reading, Table
from controlsvc_drivers.sensor.family import find_sensor_family
from tests.service.live import fails_with, until

WRENCH = 1.0, -2.0, 30.0, 0.1, -0.2, 0.3


@contextmanager
def served(family):
    """An emulated sensor that reads WRENCH, in real time: its place, and what sets its status."""
    gauge = SimpleNamespace(silent=False, status=SensorStatus.SOUND)
    gauge.measure = lambda now: Reading(WRENCH, gauge.status)
    box, done = SensorBox(find_sensor_family(family), gauge), threading.Event()

    def serve():
        while not done.is_set():
            if select.select([end.descriptor], [], [], 0.001)[0]:
                end.listen(0.0)
            box.tick(time.monotonic())
            end.answer(0.0)

    with ExitStack() as held:
        end = (SensorSockets if box.on_network else SensorTerminal)(box, held)
        (thread := threading.Thread(target=serve)).start()
        held.callback(thread.join)
        held.callback(done.set)
        yield end.device, gauge


def test_pynetft_reads_the_emulated_box():
    with served("ati") as (place, gauge):
        host, rdt, http = place.split(":")
        config = pynetft.Config(
            sensor_host=host,
            rdt_port=int(rdt),
            http_port=int(http),
            receive_timeout=10.0,
            configuration_timeout=10.0,
            deliver_samples_with_error_status=True,
        )
        with pynetft.Client(config) as client:
            sample = until(client.latest_sample)
            assert (sample.force_unit.value, sample.torque_unit.value) == ("lbf", "lbf-in")
            assert [4.44822 * x for x in sample.force] == pytest.approx(WRENCH[:3], abs=1e-4)
            assert [0.112985 * x for x in sample.torque] == pytest.approx(WRENCH[3:], abs=1e-4)
            assert (sample.status, client.health().malformed_count) == (0, 0)
            client.bias()
            until(lambda: client.latest_sample().raw_wrench == (0,) * 6, "the zeroed readings")
            gauge.status = SensorStatus.SATURATED
            until(lambda: client.health().last_status == 0x80020000, "the saturation")


@pytest.mark.parametrize("family", ["ati", "bota"])
def test_the_driver_reads_its_emulator_through_the_operating_system(family):
    def status():
        session.read(time.monotonic(), sample, 0)
        return sample.wrench_statuses[0]

    with served(family) as (place, gauge):
        session, sample = (
            SensorSession(with_sensor("yam", family), "wrist", {"wrist": place}, Host()),
            Sample(6),
        )
        session.open()
        assert status() == SensorStatus.SOUND
        assert sample.wrenches[0] == pytest.approx(WRENCH, abs=1e-5)
        for gauge.status in SensorStatus.SATURATED, SensorStatus.INVALID:
            until(lambda: status() == gauge.status)
        session.close()


def test_a_box_without_its_page_is_not_read_at_a_guessed_scale():
    with served("ati") as (place, gauge), fails_with("sensor_unavailable"):
        gauge.silent = True
        SensorSession(with_sensor("yam"), "wrist", {"wrist": place}, Host()).open()


def test_a_port_that_is_not_there_is_a_clear_error(tmp_path):
    robot = with_sensor("yam", "bota", device=str(tmp_path / "none"))
    with fails_with("sensor_unavailable"):
        SensorSession(robot, "wrist", {}, Host()).open()


def page(force="N", counts="1000"):
    tags = {"cfgcpf": counts, "cfgcpt": "2000", "scfgfu": force, "scfgtu": "Nmm"}
    return ("<a>" + "".join(f"<{t}> {text} </{t}>" for t, text in tags.items()) + "</a>").encode()


def test_the_scale_follows_the_boxs_units():
    assert ati.parse_scale(page("kgf")) == pytest.approx((0.00980665, 5e-7))


@pytest.mark.parametrize(
    "text", [b"", b"<html>", b"<a/>", page("stone"), page(counts="0"), page(counts="nan")]
)
def test_a_page_that_gives_no_scale_is_refused(text):
    with pytest.raises(ValueError, match="its "):
        ati.parse_scale(text)


def test_only_a_later_measurement_of_the_box_is_new():
    sensor = AtiSensor("127.0.0.1", Table(), SimpleNamespace(get_page=lambda *_: page()))
    sensor.prepare()

    def newest(*counts, status=0):
        records = [struct.pack(">III6i", 1, n, status, n % 1000, *[0] * 5) for n in counts]
        waiting = iter([b"short", *records])
        return sensor.newest(SimpleNamespace(read=lambda: next(waiting, b"")))

    assert newest(2**32 - 2, 3, 2**32 - 1).wrench[0] == 0.003  # it wraps, and one is overtaken
    assert newest(3, 3) is None
    assert newest(4, status=0x80010000).status is SensorStatus.SOUND


def bota_frame(bits=0, microseconds=0xAAAAAAAA):
    body = struct.pack("<H6fIf", bits, *WRENCH, microseconds, 25.0)
    return b"\xaa" + body + struct.pack("<H", Crc16X25.calc(body))


def test_a_bota_frame_is_found_wherever_the_stream_is_cut():
    stream = b"App Init\xaa\n" + bota_frame(microseconds=1) + bota_frame()
    for cut in range(len(stream)):
        _, rest = bota.last_frame(stream[:cut])
        frame, rest = bota.last_frame(rest + stream[cut:])
        assert (bota.encode(frame), rest) == (bota_frame(), b"")


def test_no_bota_frame_with_a_changed_byte_is_taken():
    for place in range(37):
        spoilt = bytearray(bota_frame())
        spoilt[place] ^= 0x10
        assert bota.last_frame(bytes(spoilt))[0] is None


def test_botas_status_bits():
    statuses = [bota.last_frame(bota_frame(bits))[0].status.name for bits in (0, 1, 2, 4, 8)]
    assert statuses == ["SOUND", "SOUND", "SATURATED", "INVALID", "INVALID"]
