"""Prints a dataset as JSON, as LeRobot's own reader gives it. usage: read_dataset.py ROOT"""

import json
import sys

from lerobot.datasets import LeRobotDataset

dataset = LeRobotDataset("local/any", root=sys.argv[1], video_backend="pyav")
columns = "action", "observation.state", "episode_index", "intervention"
found = {
    name: [row[name].tolist() for row in dataset.select_columns(name)]
    for name in columns
    if name in dataset.features
}
first = dataset[0]
found["colours"] = {name: first[name].mean((1, 2)).tolist() for name in dataset.meta.camera_keys}
found |= {"features": dataset.features, "robot": dataset.meta.robot_type, "fps": dataset.fps}
print(json.dumps(found | {"tasks": list(dataset.meta.tasks.index)}))
