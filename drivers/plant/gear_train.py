"""The records of the built-in plant's gears."""

from typing import Annotated

from controlsvc.layout import GROUPS, JOINTS, JointMatrix, Layout, PerJoint, Rows
from controlsvc.pose import Array


class Gear(Layout):
    """One joint's. The figures are those of `Gears`."""

    backlash: float
    stiffness: float
    damping: float
    load_friction: float
    load_friction_stribeck: float
    load_friction_speed: float
    load_friction_exponent: float
    load_friction_motor_share: float
    torque_gain: float
    cogging: float
    cogging_pitch: float
    motor_coulomb: float
    motor_viscous: float
    # Scratch.
    link_q: float
    link_qd: float
    carried: float  # [N m] that the spring passes on to the link
    on_rotor: float  # [N m] of the drive, friction and the stops
    on_motor: float  # [N m] of the coupled motor's friction


class GearTrain(Layout):
    """The gears of one `Tree`, in its order."""

    gears: Annotated[Rows[Gear], JOINTS]
    coupled: bool
    coupling: JointMatrix
    rotor_mobility: JointMatrix  # the inverse of the rotors' inertia
    motor_response: JointMatrix  # row i: the rotors' acceleration for each N m on motor i
    # Scratch.
    link_mobility: JointMatrix
    rotor_qd: PerJoint  # after the substep
    tip_positions: Annotated[Array, GROUPS, 3]  # with the links at the tree's `q`
    tip_forces: Annotated[Array, GROUPS, 3]  # [N] of the surfaces, in this substep
