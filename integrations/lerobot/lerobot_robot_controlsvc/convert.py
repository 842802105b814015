"""The command controlsvc-to-lerobot."""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer
from lerobot.utils.constants import ACTION, OBS_STR
from lerobot.utils.feature_utils import build_dataset_frame, hw_to_dataset_features

from controlsvc.errors import ControlError, InvalidInput, escaped, shown
from controlsvc_lerobot.choosing import Chosen, Conversion, choose
from controlsvc_lerobot.frames import ActionKind
from controlsvc_lerobot.naming import NamingOptions
from lerobot_robot_controlsvc.robot import ControlsvcRobot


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
        bool, typer.Option("--keep-cut-short", help="Take those with a stop, fault or kill.")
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
    conversion = Conversion(
        fps=fps, action=action, skip_failed=skip_failed, keep_cut_short=keep_cut_short
    )
    chosen = choose(episodes, options, conversion, lambda line: print(escaped(line)))
    count = _write(chosen, root, fps)
    print(escaped(f"Episodes in {root}: {count}. They hold no images; lerobot-record takes those."))


def _write(episodes: Iterator[Chosen], root: Path, fps: int) -> int:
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
