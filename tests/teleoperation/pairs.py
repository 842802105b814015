import numpy as np

from benchmarks.teleoperation.rig import Rig, pair_of
from controlsvc.testing import Lockstep
from tests.inputs.files import YAM_GELLO


def yams(plant="exact", driver="sim", delay=0):
    return Rig(pair_of("yam"), plant, driver, delay)


def at_home(robot, driver="sim", **options):
    arm = Lockstep(robot, driver, **options)
    arm.enable()
    arm.move_joints(arm.describe().home, speed=1.5)
    return arm


def with_gello(driver="sim"):
    arm = at_home(YAM_GELLO, driver)
    arm.teleoperate("gello", "follower")
    arm.sleep(0.5)
    return arm, arm.inputs["gello"]


def modes(arm):
    return [group.mode for group in arm.state().groups.values()]


def coupling(arm, group="follower"):
    return arm.state().group(group).coupling


def top_speed(arm, seconds, joints=slice(None)):
    speeds = []
    arm.on_tick.append(lambda: speeds.append(np.abs(arm.plant.qd[joints]).max()))
    arm.sleep(seconds)
    arm.on_tick.pop()
    return max(speeds)
