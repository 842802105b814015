"""Gives the bare MuJoCo model of a robot its parts. They have no mass: its bodies have all."""

from collections.abc import Iterable

import mujoco
import numpy as np

from controlsvc.mechanics.records import BASE
from controlsvc.pose import Array, Pose

from .loading import HAS_MIXING_RULES
from .parts import Part, Parts
from .solids import Solid

# MuJoCo's default contact is as soft as its bodies are light: fingers would close through a cube.
_CONTACT = {
    "solref": (-5e5, -1400.0),  # as stiffness and damping, which prevail over the other geom's
    "solimp": (0.999, 0.999, 0.001, 0.5, 2.0),
    "contype": 1,
    "conaffinity": 1,
    "density": 0.0,
}
# Sliding, spinning and rolling. As a rule the greater of two counts, so the scene's geoms decide.
_LOW_FRICTION, _FULL_FRICTION = (0.1, 0.002, 0.0), (1.0, 0.005, 0.0001)
_FRICTION_HARDNESS = 20.0  # or what is held creeps out of the grip


def body_name(part: str) -> str:
    return f"link/{part}"


def flesh_out(spec: mujoco.MjSpec, parts: Parts, ignored: Iterable[tuple[str, str]]) -> None:
    """Add a body for each part. The pairs `ignored` pass through each other."""
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, _FRICTION_HARDNESS
    spec.option.disableflags &= ~mujoco.mjtDisableBit.mjDSBL_ISLAND.value
    fingers = parts.fingers
    greater = not HAS_MIXING_RULES or spec.option.fricmix == mujoco.mjtFricMix.mjFRICMIX_MAX
    for part in parts.by_name.values():
        body = _parent(spec, part).add_body(name=body_name(part.name), **_placed(part.pose))
        for solid in part.solids:
            geom = _add_geom(spec, body, solid)
            geom.friction = _LOW_FRICTION if greater else _FULL_FRICTION
            # A pad has width, so that what it holds at two points does not swing freely.
            geom.condim = 4 if part.name in fingers else 3
    for first, second in sorted(ignored):
        spec.add_exclude(bodyname1=body_name(first), bodyname2=body_name(second))


def _parent(spec: mujoco.MjSpec, part: Part) -> mujoco.MjsBody:
    if part.parent is not None:
        return spec.body(body_name(part.parent))
    return spec.worldbody if part.carrier == BASE else spec.joint(f"drive{part.carrier}").parent


def _placed(pose: Pose) -> dict[str, Array]:
    return {"pos": pose.position, "quat": np.roll(pose.quat_xyzw, 1)}


def _add_geom(spec: mujoco.MjSpec, body: mujoco.MjsBody, solid: Solid) -> mujoco.MjsGeom:
    kind = getattr(mujoco.mjtGeom, f"mjGEOM_{solid.kind.upper()}")
    geom = body.add_geom(type=kind, **_placed(solid.pose), **_CONTACT)
    if solid.kind == "mesh":
        geom.meshname = f"mesh{len(spec.meshes)}"
        spec.add_mesh(name=geom.meshname, uservert=solid.size.ravel())
    else:
        geom.size[: len(solid.size)] = solid.size
    return geom
