"""Arms that several of these tests use."""

import gc
import json
import shutil
import threading
from collections import deque
from contextlib import contextmanager
from pathlib import Path

import can
import numpy as np
import pytest
import tomlkit

from controlsvc.config.files import update_robot_file
from controlsvc.driver import DriverOptions
from controlsvc.robot import load_robot, shipped_robots
from controlsvc.testing import Lockstep
from controlsvc_drivers.bus.link import as_frame, as_message
from controlsvc_drivers.contract import Bench, bench_robot
from controlsvc_drivers.emulated import EmulatedDriver
from controlsvc_drivers.emulation.lockstep import LockstepHost
from controlsvc_drivers.emulation.server import Server
from controlsvc_drivers.hardware.scan import scan_bus
from controlsvc_drivers.plant import Flaws

LOCKSTEP = DriverOptions(lockstep=True)
SERIAL = {"interface": "serial", "device": "/dev/ttyUSB0"}
# For tests in real time, on machines that stall for a third of a second.
PATIENT = {"buses.arm.timeout_s": 2.0, "limits.max_stall_s": 1.0, "limits.max_unanswered": 100}


def damiao_arm(folder, **keys):
    return bench_robot(folder, "damiao", **{"options": {"model": "DM4310"}} | keys)


def dynamixel_arm(folder, **keys):
    usual = {"options": {"model": "XM430-W350"}, "bus": SERIAL}
    return bench_robot(folder, "dynamixel", **usual | keys)


def robstride_arm(folder, **keys):
    return bench_robot(folder, "robstride", **{"options": {"model": "RS02"}} | keys)


def odrive_arm(folder, firmware="0.6", options=None, **keys):
    """0.6 has an absolute encoder on the joint; 0.5 an incremental one on the motor."""
    usual = {"torque_constant": 0.05, "current_limit_a": 8.0, "velocity_limit_turns_s": 10.0}
    own = {"encoder_cpr": 8192} if firmware == "0.5" else {"encoder_ratio": 5.0, "absolute": True}
    drive = {"gear_ratio": 5.0, "homing": "rest"} if firmware == "0.5" else {}
    keys = {"drive": drive, "bus": {"timeout_acknowledged": True}} | keys
    options = {"firmware": firmware} | usual | own | (options or {})
    return bench_robot(folder, "odrive", options=options, **keys)


def moteus_arm(folder, options=None, **keys):
    options = {"max_torque": 5.0} | (options or {})
    keys = {"bus": {"data_bitrate": 5_000_000}, "ids": (1, 2, 9)} | keys
    return bench_robot(folder, "moteus", options=options, **keys)


def cia402_arm(folder, options=None, **keys):
    usual = {"nm_per_thousandth": 0.002, "counts_per_turn": 524288, "velocity_unit": "counts/s"}
    options = usual | {"absolute": True} | (options or {})
    return bench_robot(folder, "cia402", options=options, **keys)


FAMILIES = {
    "damiao": damiao_arm,
    "dynamixel": dynamixel_arm,
    "robstride": robstride_arm,
    "odrive": odrive_arm,
    "moteus": moteus_arm,
    "cia402": cia402_arm,
}


_TREE_LINK = """<link name="{0}"><inertial><origin xyz="0.1 0.01 0"/><mass value="0.15"/>
<inertia ixx="0.002" iyy="0.003" izz="0.004" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="{0}" type="revolute"><parent link="{1}"/><child link="{0}"/>
<origin xyz="{2}"/><axis xyz="{3}"/><limit lower="-2.5" upper="2.5" effort="9" velocity="3"/>
</joint>"""


def torso_robot(folder, brakes=True):
    """Two arms on a torso, and a free-standing one; all on two buses."""
    joints = [("waist", "floor", "0 0 0.5", "0 0 1"), ("back", "waist", "0 0 0.1", "0 1 0")]
    groups, buses = {}, {"body": {"device": "can0"}, "side": {"device": "can1"}}
    for name, parent, y in ("left", "back", 0.2), ("right", "back", -0.2), ("apart", "floor", 1):
        for number, axis in enumerate(("0 0 1", "0 1 0", "0 1 0"), start=1):
            origin = f"0 {y} {0.2 + abs(y)}" if number == 1 else "0.2 0 0"
            joints.append((f"{name}{number}", parent, origin, axis))
            parent = f"{name}{number}"
        pose = [0.0, 0.1] * (name != "apart") + [y / 2, -0.5, 1.2]
        groups[name] = {"tool": parent, "home": pose, "rest": pose, "control": {"axes": [*"xyz"]}}
        groups[name]["tool_offset"] = {"position": [0.2, 0.0, y / 10]}

    def drive(bus, id):
        return {"bus": bus, "family": "damiao", "id": id, "options": {"model": "DM4310"}}

    groups["right"]["gripper"] = {
        "max_width_m": 0.08,
        "max_force_n": 20,
        "drive": drive("body", 12),
    }
    tables = {
        name: {"armature": 0.02, "drive": drive("side" if "apart" in name else "body", id)}
        for id, (name, *_) in enumerate(joints, start=1)
    }
    links = "".join(_TREE_LINK.format(*joint) for joint in joints)
    (folder / "robot.urdf").write_text(f'<robot name="torso"><link name="floor"/>{links}</robot>')
    settings = {"format": 1, "name": "torso", "rate_hz": 200, "brakes": brakes}
    settings |= {"buses": buses, "joints": tables, "groups": groups}
    (folder / "robot.toml").write_text(tomlkit.dumps(settings))
    return load_robot(folder)


def edited(robot, changes):
    """`robot` after `changes`, by dotted key, to its file."""
    update_robot_file(robot.source, {tuple(key.split(".")): new for key, new in changes.items()})
    return load_robot(robot.source)


def own_copy(name, folder, changes=None):
    shutil.copytree(shipped_robots()[name].parent, folder / name)
    return edited(load_robot(folder / name / "robot.toml"), changes or {})


def emulated(robot, **keywords):
    return EmulatedDriver(robot, LOCKSTEP, **keywords)


def powered_up_at(robot, q):
    driver = emulated(robot)
    driver.plant.held, driver.plant.q[:] = True, q
    driver.rig.advance(0.001)
    driver.faults.power_cycle()
    return driver


def holding_at_home(name):
    arm = Lockstep(name, "emulated")
    arm.plant.held = True
    for q in np.linspace(arm.plant.q, arm.robot.per_joint("home"), 60):  # lifted by hand
        arm.plant.q[:] = q
        arm.step()
    arm.step(10)
    arm.enable()
    arm.plant.held = False
    arm.sleep(0.1)
    return arm


def laws(arm):
    return [arm.driver.rig.drives[name].shaft.law for name in arm.robot.joint_names]


def pushing(driver, torque=0.3):
    """A bench whose drives are on, with the elbow pushed."""
    bench = Bench(driver)
    bench.enable()
    bench.command.torque[1] = torque
    bench.tick(10)
    return bench


def scanned(driver, family):
    return scan_bus(driver.rig.buses["arm"].settings, family, LockstepHost(driver.rig))


def abandon(driver, seconds):
    """The host dies, and `seconds` pass."""
    driver.close()
    driver.rig.advance(driver.rig.now + seconds)


def golden(family, where=lambda vector: True):
    """Runs a test on each `vector` of a family. Each names the software that made its bytes."""
    vectors = json.loads((Path(__file__).parent / "vectors" / f"{family}.json").read_text())
    chosen = [pytest.param(vector, id=vector["name"]) for vector in vectors if where(vector)]
    assert chosen
    return pytest.mark.parametrize("vector", chosen)


class RigBus(can.BusABC):
    """The emulated bus for others' software, on the virtual clock, which runs while it waits."""

    def __init__(self, rig):
        super().__init__("rig")
        self._is_shutdown = True
        self._rig, self._bus, self._arrived = rig, rig.buses["arm"], deque()

    def send(self, msg, timeout=None):
        self._bus.send(self._rig.now, as_frame(msg))

    def recv(self, timeout=None):
        deadline = self._rig.now + (1.0 if timeout is None else timeout)
        while not self._arrived and self._rig.now < deadline:
            self._rig.advance(self._rig.now + 0.001)
            self._arrived.extend(self._bus.take(self._rig.now))
        return as_message(*self._arrived.popleft().frame, fd=False) if self._arrived else None


@contextmanager
def served(robot, interfaces=None):
    """The robot's emulators in real time, in a thread."""
    stop = threading.Event()
    with Server(robot, "sim", Flaws(), interfaces or {}) as server:
        thread = threading.Thread(target=server.serve, args=[lambda: not stop.is_set()])
        thread.start()
        try:
            yield server
        finally:
            stop.set()
            thread.join()
            gc.unfreeze()  # the server takes the process for its own
