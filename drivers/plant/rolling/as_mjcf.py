"""Sets a robot's MuJoCo model free, on wheels that touch a floor. It uses no map of the wheels."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

from controlsvc.config.base import BaseSettings
from controlsvc.mechanics.chain import Chain, merged
from controlsvc.mechanics.records import BASE

from ..as_mjcf import STIFF_REFERENCE, _add_inertia, _text

# Soft enough to share the load among more than three wheels. It gives by some µm.
_CONTACT = {"geom1": "floor", "solref": STIFF_REFERENCE, "solimp": "0.99 0.99 0.001"}
_FRICTION_HARDNESS = "10"  # over the normal's, so that a wheel under load does not creep
_ROLLER_FRICTION = 1e-4  # next to none, as the robot file has it
_ROLLER_LENGTH, _SKID_RADIUS = 1e-5, 0.01  # [m]
_TRACE = "1e-6"  # [kg m²]


def on_floor(
    mjcf: str, base: BaseSettings, chain: Chain, radii: Sequence[float], mass_scale: float
) -> str:
    """`mjcf`, which is `as_mjcf`'s of `chain`, with its root as the free body `base`.

    Wheel k is the geom wheel{k}. If its steering turns it, that share is the joint carry{k}.
    """
    root = fromstring(mjcf)
    world, contacts = next(root.iter("worldbody")), SubElement(root, "contact")
    next(root.iter("option")).attrib |= {"cone": "elliptic", "impratio": _FRICTION_HARDNESS}
    body = Element("body", name="base")
    SubElement(body, "freejoint")
    links, frames = chain.description.links, chain.frames.items()
    fixed = [(links[name], pose) for name, (carrier, pose) in frames if carrier == BASE]
    _add_inertia(body, merged("base", fixed), mass_scale)
    for carried in world.findall("body"):
        world.remove(carried)
        body.append(carried)
    world.append(body)
    for table in root.findall("contact"):  # surfaces do not stop the base
        for pair in table.findall("pair[@geom2='tip0']"):
            table.remove(pair)

    def touch(parent: Element, name: str, friction: Sequence[float], **shape: str) -> None:
        SubElement(parent, "geom", shape, name=name)
        pair = SubElement(contacts, "pair", _CONTACT, geom2=name, condim="3" if friction else "1")
        if friction:
            pair.set("friction", _text([*friction, 0, 0, 0]))

    SubElement(world, "geom", name="floor", type="plane", size="0 0 1")
    grip, half = [base.floor_friction] * 2, [edge / 2 for edge in base.size_m]
    touch(body, "hull", grip, type="box", size=_text(half), pos=_text(base.box_center))
    for k, place in enumerate(base.supports):
        touch(body, f"skid{k}", (), size=_text([_SKID_RADIUS]), pos=_text([*place, _SKID_RADIUS]))
    motor = -1
    for k, (wheel, radius) in enumerate(zip(base.wheels.values(), radii, strict=True)):
        motor += len(wheel.motors)
        hub = root.findall(f".//joint[@name='drive{motor}']/..")[0]
        if base.roller_angle(wheel) is None:
            touch(hub, f"wheel{k}", grip, size=_text([radius]))
        else:  # a capsule's first direction of friction is its axis, which is kept the roller's
            size = _text([radius, _ROLLER_LENGTH])
            touch(hub, f"wheel{k}", (grip[0], _ROLLER_FRICTION), type="capsule", size=size)
        if wheel.coupling:
            SubElement(hub, "joint", name=f"carry{k}", axis="0 1 0", armature=_TRACE)
            tie = SubElement(SubElement(root, "equality"), "joint", joint1=f"carry{k}")
            tie.attrib |= {"joint2": f"drive{motor - 1}", "solref": STIFF_REFERENCE}
            tie.attrib |= {"polycoef": f"0 {wheel.coupling} 0 0 0", "solimp": "0.9999 0.9999 0.001"}
    return tostring(root, encoding="unicode")
