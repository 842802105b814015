"""Saves a small, untrained ACT policy for a dataset. usage: make_policy.py DATASET FOLDER"""

import sys

import torch
from lerobot.datasets import LeRobotDatasetMetadata
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.factory import make_policy, make_pre_post_processors

torch.manual_seed(0)
dataset = LeRobotDatasetMetadata("local/any", root=sys.argv[1])
config = ACTConfig(
    device="cpu", pretrained_backbone_weights=None, dim_model=64, dim_feedforward=64, use_vae=False
)
policy = make_policy(config, ds_meta=dataset)
for part in (policy, *make_pre_post_processors(config, dataset_stats=dataset.stats)):
    part.save_pretrained(sys.argv[2])
