"""Scenes and plants for tests."""

from msgspec.structs import replace

from controlsvc.config.shapes import ShapeSettings
from controlsvc.robot import Robot, load_robot
from controlsvc_drivers.plant import Flaws, make_plant


def scene_file(folder, bodies="", rest=""):
    path = folder / "scene.xml"
    path.write_text(f"<mujoco>{rest}<worldbody>{bodies}</worldbody></mujoco>")
    return path


def plant_in(scene, robot="yam", **flaws):
    robot = robot if isinstance(robot, Robot) else load_robot(robot)
    return make_plant("mujoco", robot, Flaws(**flaws), scene)


def hold(plant, q, stiffness=200.0):
    """Have the drives pull toward `q`."""
    plant.powered, plant.position[:] = True, q
    plant.stiffness[:], plant.damping[:] = stiffness, stiffness / 20


def with_shapes(robot, **links):
    return replace(robot, settings=replace(robot.settings, shapes=ShapeSettings(links=links)))
