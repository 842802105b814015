"""A robot of each kind of base."""

from pathlib import Path

from controlsvc.robot import shipped_robots

ROOT = Path(__file__).parents[2]
FILES = {
    "casters": shipped_robots()["yam_mobile"],
    "differential": ROOT / "examples/robots/differential.toml",
    "mecanum": ROOT / "examples/robots/mecanum.toml",
    "omni": ROOT / "tests/samples/robot_base_1/robot.toml",
}


def edited(folder, kind, *pairs):
    """The file of `kind`, with each old text of `pairs` replaced by the new one after it."""
    text = FILES[kind].read_text(encoding="utf-8")
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    (folder / "robot.toml").write_text(text, encoding="utf-8")
    return folder / "robot.toml"


def drive(robot, twist, seconds, frame="base"):
    """Stream vx, vy and the turn to the base."""
    base, until = robot.group("base"), robot.now() + seconds
    while robot.now() < until:
        base.servo_twist([twist[0], twist[1], 0, 0, 0, twist[2]], frame)
        robot.sleep(0.02)


def as_new(robot):
    """A robot that an earlier test has used, at home and without that test's watchers and lies."""
    robot.on_tick.clear()
    vars(robot.driver).pop("read", None)
    robot.reset(robot.robot.per_joint("home"))
    return robot
