"""The records of the built-in plant."""

from typing import Annotated, TypeAlias

import numpy as np
from numpy.typing import NDArray

from controlsvc.layout import GROUPS, JOINTS, Array3, JointMatrix, Layout, PerJoint, Rows
from controlsvc.mechanics.linkage import MEMBERS, Closure, Linkage
from controlsvc.mechanics.records import BodyRecord, FrameRecord, LinkRecord
from controlsvc.pose import Array

from .base import EXTERNAL
from .no_slip import Footing

_Integers: TypeAlias = Annotated[NDArray[np.int64], JOINTS]
_ROWS = EXTERNAL + 1


class Tip(Layout):
    """A tool on a tree."""

    tool: int  # which of the plant's
    frame: FrameRecord
    # Scratch.
    loaded: bool  # a force may act on it, so its Jacobian is needed
    jacobian: Annotated[Array, 6, JOINTS]
    response: Annotated[Array, 3, JOINTS]  # the tree's `change` for each newton on it
    contact: Array3  # [N] of the surfaces


class Tree(Layout):
    """Joints that move each other, parents first. Independent arms are a tree each."""

    count: int
    members: int  # of `links`: more than `count` in a closed chain
    tip_count: int
    joints: _Integers  # where each is in the plant's arrays
    gravity: Array3
    coulomb: PerJoint
    viscous: PerJoint
    stops: Annotated[Array, JOINTS, 2]
    links: Annotated[Rows[LinkRecord], MEMBERS]
    tips: Annotated[Rows[Tip], GROUPS]
    footing: Footing
    # Kept from step to step, as first guesses.
    regime: _Integers
    saturation: _Integers  # -1, 0 or 1: the drive is at its cap
    change: PerJoint  # of velocity, over the step
    # Scratch. The step solves (mass / step + resistance) change = force + constraints.
    table: Annotated[Array, _ROWS, JOINTS]  # its columns of the plant's
    mode: _Integers
    bodies: Annotated[Rows[BodyRecord], MEMBERS]
    q: PerJoint
    qd: PerJoint
    mass: JointMatrix
    factor: JointMatrix
    force: PerJoint
    resistance: PerJoint
    drive_force: PerJoint
    drive_resistance: PerJoint
    bounds: Annotated[Array, JOINTS, 3]  # of `change`: on the lower stop, stuck, on the upper
    # Of a closed chain.
    linkage: Linkage
    closure: Closure
