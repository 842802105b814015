"""Kinematics and dynamics of rigid chains, trees and loops. See docs/reference/mechanics.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from controlsvc.mechanics.description import Description, Joint, Link, Loop
from controlsvc.mechanics.urdf import read_urdf
from controlsvc.transmission import Transmission

if TYPE_CHECKING:
    from controlsvc.mechanics.closed_chain import ClosedChain
    from controlsvc.mechanics.contact import (
        Contact,
        IndeterminateContact,
        Surface,
        contact_dynamics,
        remove_drift,
        touch_down,
    )
    from controlsvc.mechanics.floating import FloatingBase
    from controlsvc.mechanics.held_member import Hold, Member, member_dynamics
    from controlsvc.mechanics.model import Model
    from controlsvc.mechanics.numerical_ik import Unreachable, inverse_kinematics, is_reachable
    from controlsvc.mechanics.operational_space import RankLoss
    from controlsvc.mechanics.rolling import Car, WheeledBase, pose_after
    from controlsvc.mechanics.serial321 import Serial321
    from controlsvc.mechanics.simulation import runge_kutta, simulate
    from controlsvc.mechanics.stance import Foot, stance_dynamics, stance_space, stance_torques
    from controlsvc.mechanics.symbolic import equations_of_motion
    from controlsvc.mechanics.transforms import Transforms, impedance_at

__all__ = [
    "Car",
    "ClosedChain",
    "Contact",
    "Description",
    "FloatingBase",
    "Foot",
    "Hold",
    "IndeterminateContact",
    "Joint",
    "Link",
    "Loop",
    "Member",
    "Model",
    "RankLoss",
    "Serial321",
    "Surface",
    "Transforms",
    "Transmission",
    "Unreachable",
    "WheeledBase",
    "contact_dynamics",
    "equations_of_motion",
    "impedance_at",
    "inverse_kinematics",
    "is_reachable",
    "member_dynamics",
    "pose_after",
    "read_urdf",
    "remove_drift",
    "runge_kutta",
    "simulate",
    "stance_dynamics",
    "stance_space",
    "stance_torques",
    "touch_down",
]

# Searched in turn on first use, so that reading a URDF needs no numba, and only the last sympy.
_LAZY_MODULES = (
    "model",
    "closed_chain",
    "operational_space",
    "contact",
    "held_member",
    "simulation",
    "transforms",
    "numerical_ik",
    "serial321",
    "rolling",
    "floating",
    "stance",
    "symbolic",
)


def __getattr__(name: str) -> Any:
    for module in _LAZY_MODULES if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.{module}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
