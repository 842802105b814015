"""What the laws of a tree's groups ask for together."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from controlsvc.control.laws.damping import Modes
from controlsvc.layout import JOINTS, JointFlags, JointMatrix, Layout, Matrix6, PerJoint


class Effort(Layout):
    """`support` and H `acceleration` carry the weight, follow the references and damp any other
    motion. All that could press on an obstacle at standstill is in the groups' `push` instead."""

    activity: Annotated[NDArray[np.int64], JOINTS]  # of the group that owns each joint
    support: PerJoint
    acceleration: PerJoint
    pushed: PerJoint  # the acceleration that the pushes in joint space add
    velocity: PerJoint  # that the joints should have
    lagging: PerJoint  # the part of it that the tools lack
    felt: PerJoint  # what the contacts take along force axes
    exerted: PerJoint  # the part of that which is wanted
    # For the model of the gears.
    planned: PerJoint  # the references' acceleration
    short: PerJoint  # how far the joints are from stiff references
    pressing: PerJoint  # their velocity for a unit along the force axes
    # The sum, on its way to the gate.
    feedforward: PerJoint  # of friction
    aided: JointFlags  # the law has any
    step: PerJoint  # what is left of the step that a switch would make
    torque: PerJoint
    mean_velocity: PerJoint  # over the last `swing_time`
    undamping: PerJoint  # in `torque`, for the drives' damping toward that velocity
    switched: bool  # a law or the model has changed: fade out that step
    # Scratch.
    joints: PerJoint
    more_joints: PerJoint
    misjudged: PerJoint
    locked: JointFlags
    block_inertia: Matrix6
    locked_factor: JointMatrix
    modes: Modes
