"""The command controlsvc-to-lerobot."""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated, NamedTuple

import typer
from lerobot.utils.constants import ACTION, OBS_STR
from lerobot.utils.feature_utils import build_dataset_frame, hw_to_dataset_features

from controlsvc.errors import ControlError, InvalidInput, escaped, shown
from controlsvc.records import list_episodes, read_episode
from controlsvc_lerobot.frames import ActionKind, Frame, frames_of, objection
from controlsvc_lerobot.naming import Naming, NamingOptions
from lerobot_robot_controlsvc.robot import ControlsvcRobot


class _Converted(NamedTuple):
    task: str
    frames: list[Frame]


def convert(
    episodes: Annotated[Path, typer.Argument(help="The folder that was given as --episodes.")],
    root: Annotated[Path, typer.Argument(help="A new folder for the dataset.")],
    fps: Annotated[int, typer.Option(min=1, max=1000)] = 30,
    action: Annotated[
        ActionKind, typer.Option(help="As the leader asked, or after the limits.")
    ] = ActionKind.ASKED,
    skip_failed: Annotated[
        bool, typer.Option("--skip-failed", help="Leave out episodes that ended as failures.")
    ] = False,
    keep_cut_short: Annotated[
        bool, typer.Option("--keep-cut-short", help="Take those that a fault or a kill ended.")
    ] = False,
    group: Annotated[
        list[str] | None, typer.Option(help="Once for each of --robot.groups.")
    ] = None,
    joint_name: Annotated[
        list[str] | None, typer.Option(help="Once for each of --robot.joint_names.")
    ] = None,
    gripper_open: Annotated[float, typer.Option(help="As --robot.gripper_open.")] = 100.0,
    use_velocity: Annotated[
        bool, typer.Option("--use-velocity", help="As --robot.use_velocity.")
    ] = False,
    use_external_torque: Annotated[
        bool, typer.Option("--use-external-torque", help="As --robot.use_external_torque.")
    ] = False,
) -> None:
    """Convert controlsvc's episodes to a LeRobot dataset. They hold no images."""
    if root.exists():
        raise InvalidInput(f"{shown(str(root), 200)} exists. Name a new folder for the dataset.")
    options = NamingOptions(
        groups=group,
        joint_names=joint_name,
        gripper_open=gripper_open,
        use_velocity=use_velocity,
        use_external_torque=use_external_torque,
    )

    def chosen() -> Iterator[_Converted]:
        robot = naming = None
        for info in list_episodes(episodes):
            why = objection(info, skip_failed, keep_cut_short)
            if why is None:
                episode = read_episode(info)
                own = episode.description.name, episode.description.joint_names
                robot, naming = robot or own, naming or Naming(episode.description, options)
                try:
                    if own != robot:
                        raise InvalidInput(f"it is of {own[0]}, and the first of {robot[0]}")
                    yield _Converted(episode.task, frames_of(episode, naming, fps, action))
                except InvalidInput as error:
                    why = error.message
            print(escaped(f"{info.path.name}: {f'left out, as {why}' if why else info.task}"))

    count = _write(chosen(), root, fps)
    print(escaped(f"Episodes in {root}: {count}. They hold no images; lerobot-record takes those."))


def _write(episodes: Iterator[_Converted], root: Path, fps: int) -> int:
    from lerobot.datasets import LeRobotDataset  # here, as it takes seconds

    if (first := next(episodes, None)) is None:
        raise InvalidInput("There is no episode to convert, so nothing was written.")
    observation, action = (dict.fromkeys(values, float) for values in first.frames[0])
    features = hw_to_dataset_features(action, ACTION) | hw_to_dataset_features(observation, OBS_STR)
    dataset = LeRobotDataset.create(
        f"local/{root.name}",
        fps,
        features,
        root,
        ControlsvcRobot.name,
        use_videos=False,
        video_backend="pyav",  # none is used, and a search for one prints pages without FFmpeg
    )
    try:
        for task, frames in chain([first], episodes):
            for frame in frames:
                dataset.add_frame(
                    build_dataset_frame(features, frame.observation, OBS_STR)
                    | build_dataset_frame(features, frame.action, ACTION)
                    | {"task": task}
                )
            dataset.save_episode()
    finally:
        dataset.finalize()
    return int(dataset.num_episodes)


def main() -> None:
    application = typer.Typer(
        add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    application.command()(convert)
    try:
        application()
    except (ControlError, OSError) as error:
        print(escaped(str(error)), file=sys.stderr)
        sys.exit(2 if isinstance(error, InvalidInput) else 1)
