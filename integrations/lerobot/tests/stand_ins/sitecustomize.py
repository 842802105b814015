"""Gives an unchanged LeRobot command a webcam, and an operator's hand on the leader.

The hand is in LeRobot's process because `drag`, as any command, needs the lease.
"""

import time

import cv2
import numpy as np

from controlsvc import Pose
from controlsvc_lerobot.station import Station

REACH_M = np.array([0.05, 0.10, 0.05])
RATES = 2 * np.pi * np.array([0.23, 0.3, 0.37])  # [rad/s]


class Webcam:
    """As much of cv2.VideoCapture as LeRobot uses. It sees red."""

    def __init__(self, *_):
        self._settings = {cv2.CAP_PROP_FRAME_WIDTH: 640, cv2.CAP_PROP_FRAME_HEIGHT: 480}

    def isOpened(self):
        return True

    def set(self, setting, value):
        self._settings[setting] = value
        return True

    def get(self, setting):
        return self._settings.get(setting, 0)

    def read(self):
        time.sleep(1 / 30)
        size = self.get(cv2.CAP_PROP_FRAME_HEIGHT), self.get(cv2.CAP_PROP_FRAME_WIDTH), 3
        return True, np.full([int(side) for side in size], (0, 0, 255), np.uint8)

    def release(self):
        pass


def with_hand(observe):
    grasped = None

    def observe_and_drag(station):
        nonlocal grasped
        leader = station._robot.group("leader")
        state = leader.state()
        if state.coupling is None:
            grasped = None
        else:
            grasped = grasped or state
            shift = REACH_M * np.sin(RATES * (state.time - grasped.time))
            leader.drag(Pose(position=shift) @ grasped.pose)
        return observe(station)

    return observe_and_drag


cv2.VideoCapture = Webcam
Station.observe = with_hand(Station.observe)
