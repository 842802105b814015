"""Writes gears into a MuJoCo model.

MuJoCo integrates a joint's own spring explicitly, which a light link would make unstable. So a
gear's spring is a soft constraint on the joint of its play. With impedance 1/2, a constraint whose
inverse weight is 1/D exerts -K x - C v - D a, and the small inertia D makes it stable at any K.
"""

from xml.etree.ElementTree import Element, SubElement

import numpy as np

from controlsvc.pose import Array

from .gears import Gears

GEARED_STEP_S = 0.00025
_IMPEDANCE = 0.5


def constraint_inertia(gears: Gears) -> Array:
    """(n,): D [kg m²]. The compiled model must be given its inverse, as `dof_invweight0`."""
    return gears.stiffness * GEARED_STEP_S**2 + gears.damping * GEARED_STEP_S / 2


def add_spring(root: Element, play: Element, gears: Gears, i: int) -> None:
    """Make the joint `play` that of gear i."""
    scale, half = _IMPEDANCE / constraint_inertia(gears)[i], gears.backlash[i] / 2
    reference = f"{-scale * gears.stiffness[i]} {-scale * gears.damping[i] - 1e-12}"
    impedance = f"{_IMPEDANCE} {_IMPEDANCE} 0.001"
    play.attrib |= {"name": f"play{i}", "armature": str(gears.link_armature[i])}
    if half:
        play.attrib |= {"solreflimit": reference, "solimplimit": impedance}
        play.set("range", f"{-half} {half}")
    else:
        equalities = SubElement(root, "equality")
        SubElement(equalities, "joint", joint1=f"play{i}", solref=reference, solimp=impedance)


def add_motors(root: Element, gears: Gears, stiff: dict[str, str]) -> None:
    """A tendon for each coupled motor. `stiff` has the solref and solimp of dry friction."""
    figures = np.array([gears.motor_armature, gears.motor_coulomb, gears.motor_viscous]).T
    for row, motor in zip(gears.coupling, figures, strict=True):
        if motor.any():
            own = dict(zip(("armature", "frictionloss", "damping"), map(str, motor), strict=True))
            own |= {f"{key}friction": value for key, value in stiff.items()}
            tendon = SubElement(SubElement(root, "tendon"), "fixed", own)
            for joint in np.flatnonzero(row):
                SubElement(tendon, "joint", joint=f"drive{joint}", coef=str(row[joint]))
