"""What `SimulatedDriver.read` and `write` do while all runs steadily, as kernels.

They must give the same bits. So no product here meets a sum, with which it would be fused.
"""

from typing import Annotated

import numpy as np

from controlsvc.driver import DriveCommand, Sample
from controlsvc.jit import kernel
from controlsvc.layout import GROUPS, JOINTS, Layout
from controlsvc.pose import Array

from .base import APPLIED, QD, TORQUE, Q

MOST_WAITING = 8
WIDTH, FORCE, OBJECT, NARROWEST, WIDEST, STRONGEST = range(6)  # the columns of `fingers`


class IdealDrives(Layout):
    joints: int
    groups: int
    quantised: bool
    steps: Annotated[Array, 2, JOINTS]  # of the positions and the velocities that are read
    fingers: Annotated[Array, GROUPS, 6]  # a group without any has no STRONGEST
    fingers_moved: bool
    grips: Annotated[Array, GROUPS, 2]  # in force
    # The commands on their way, the oldest first.
    waiting: int
    waiting_laws: Annotated[Array, MOST_WAITING, 5, JOINTS]
    waiting_grips: Annotated[Array, MOST_WAITING, GROUPS, 2]


@kernel
def move_fingers(drives: IdealDrives, travel: float) -> None:
    """As `IdealGripper.move`, by at most `travel` [m]."""
    for g in range(drives.groups):
        fingers, wanted, force = drives.fingers[g], drives.grips[g, 0], drives.grips[g, 1]
        drives.fingers_moved |= force != 0.0 or fingers[FORCE] != 0.0
        fingers[FORCE], width = 0.0, fingers[WIDTH]
        if fingers[STRONGEST] and force > 0:
            narrowest = max(fingers[NARROWEST], min(fingers[OBJECT], width))
            goal = min(max(wanted, narrowest), fingers[WIDEST])
            fingers[WIDTH] = min(max(goal, width - travel), width + travel)
            if fingers[WIDTH] == narrowest and narrowest > wanted:
                fingers[FORCE] = min(force, fingers[STRONGEST])


@kernel
def take_oldest(drives: IdealDrives, table: Array) -> None:
    """Put the command that is due into force."""
    laws, grips = drives.waiting_laws, drives.waiting_grips
    drives.waiting -= 1
    for row in range(5):
        for i in range(drives.joints):
            table[TORQUE + row, i] = laws[0, row, i]
            for k in range(drives.waiting):
                laws[k, row, i] = laws[k + 1, row, i]
    for g in range(drives.groups):
        for column in range(2):
            drives.grips[g, column] = grips[0, g, column]
            for k in range(drives.waiting):
                grips[k, g, column] = grips[k + 1, g, column]


@kernel
def read_drives(drives: IdealDrives, table: Array, sample: Sample) -> None:
    for i in range(drives.joints):
        q, qd = table[Q, i], table[QD, i]
        if drives.quantised:
            q = np.rint(q / drives.steps[0, i]) * drives.steps[0, i]
            qd = np.rint(qd / drives.steps[1, i]) * drives.steps[1, i]
        sample.q[i], sample.qd[i], sample.torque[i] = q, qd, table[APPLIED, i]
    for g in range(drives.groups if drives.fingers_moved else 0):
        sample.grippers[g, 0] = drives.fingers[g, WIDTH]
        sample.grippers[g, 1] = drives.fingers[g, FORCE]
    drives.fingers_moved = False


@kernel
def write_drives(drives: IdealDrives, command: DriveCommand) -> None:
    law, grips = drives.waiting_laws[drives.waiting], drives.waiting_grips[drives.waiting]
    drives.waiting += 1
    for i in range(drives.joints):
        law[0, i], law[1, i], law[2, i] = (
            command.torque[i],
            command.position[i],
            command.velocity[i],
        )
        law[3, i], law[4, i] = command.stiffness[i], command.damping[i]
    for g in range(drives.groups):
        grips[g, 0], grips[g, 1] = command.grippers[g, 0], command.grippers[g, 1]
