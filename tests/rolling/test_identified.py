"""What `identify` writes for an arm on a base can be loaded."""

from controlsvc.commissioning.changes import rough_plant_keys
from controlsvc.robot import load_robot
from tests.rolling.robots import edited


def test_the_figures_before_a_fit_are_written_for_the_arms_alone(tmp_path):
    path = edited(tmp_path, "casters")
    robot = load_robot(path)
    keys = rough_plant_keys(robot, robot.arms[0], [], real_arm=False)
    lines = "".join(f"{'.'.join(key)} = {value}\n" for key, value in keys.items())
    path.write_text(lines + path.read_text(encoding="utf-8"), encoding="utf-8")
    kept = load_robot(path).settings.simulation.before_fit
    assert kept.coulomb == tuple(robot.per_joint("coulomb"))
