"""Draws two-arms.gif. Nothing is posed: the controller drives both arms, and MuJoCo the cubes.

MUJOCO_GL=osmesa python docs/images/two_arms.py
"""

from pathlib import Path

from PIL import Image

from controlsvc import Pose
from controlsvc.testing import Lockstep

HERE = Path(__file__).parent
SIDE_M, OPEN_M, FORCE_N = 0.04, 0.07, 10.0
TOWER = 0.3, 0.0
CUBES = {"left": (0.3, 0.24), "right": (0.3, -0.24)}  # as in two_arms.xml
FRAME_S, SIZE = 0.12, (600, 280)


def move(robot, **places):
    """Take each named tool, pointing down, to its x, y and z. All move at once."""
    for side, place in places.items():
        robot.group(side).move_to(Pose(position=place, quat_xyzw=[0, 1, 0, 0]), wait=False)
    robot.wait_for_move()


def grip(robot, width, *sides):
    for side in sides:
        robot.group(side).gripper(width, FORCE_N)
    robot.sleep(0.5)


def over_cubes(height):
    return {side: (*place, height) for side, place in CUBES.items()}


def stack(robot):
    move(robot, **over_cubes(SIDE_M / 2))
    grip(robot, 0.0, *CUBES)
    move(robot, **over_cubes(0.14))
    for level, side in enumerate(CUBES):
        move(robot, **{side: (*TOWER, 0.14)})
        move(robot, **{side: (*TOWER, SIDE_M * (level + 0.5) + 0.001)})
        grip(robot, OPEN_M, side)
        move(robot, **{side: (*TOWER, 0.14)})
        move(robot, **{side: (*CUBES[side], 0.14)})


def main():
    frames = []
    with Lockstep("yam_bimanual", scene=HERE / "two_arms.xml") as robot:
        robot.enable()
        robot.move_home()
        grip(robot, OPEN_M, *CUBES)
        move(robot, **over_cubes(0.14))
        start = robot.now()

        def film():
            if robot.now() - start >= FRAME_S * len(frames):
                large = robot.image(width=2 * SIZE[0], height=2 * SIZE[1])
                frames.append(Image.fromarray(large).reduce(2))

        robot.on_tick.append(film)
        stack(robot)
        assert robot.plant.scene.body("upper").pose.position[2] > SIDE_M
    palette = frames[0].quantize(48, Image.Quantize.MAXCOVERAGE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(
        HERE / "two-arms.gif", save_all=True, append_images=rest, duration=1e3 * FRAME_S, loop=0
    )


if __name__ == "__main__":
    main()
