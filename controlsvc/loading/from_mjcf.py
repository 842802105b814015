"""The defaults that an MJCF gives, and a URDF cannot: armature, friction, gravity and home."""

from collections.abc import Sequence

from msgspec.structs import replace

from controlsvc.config.groups import Values
from controlsvc.config.schema import Joint, RobotFile
from controlsvc.errors import shown
from controlsvc.mechanics import Description
from controlsvc.mechanics.chain import Chain

DRIVE_FIGURES = "armature", "coulomb", "viscous"


def default_gravity(description: Description, warnings: list[str]) -> Values:
    """The robot file's `gravity` key as the MJCF would have it, or no key."""
    if description.gravity is None:
        return {}
    if not any(description.gravity):  # a convenience in simulation, which would drop a real arm
        warnings.append(
            "The MJCF turns gravity off, but the Earth's is used. "
            "For none, give gravity = [0, 0, 0] in a robot file."
        )
        return {}
    return {"gravity": description.gravity}


def keyframe_home(
    chain: Chain, joints: Sequence[Joint], warnings: list[str]
) -> tuple[float, ...] | None:
    """The keyframe `home` for `joints`, which are of `chain`, if it is within their limits."""
    home = []
    for joint in joints:
        mjcf = chain.description.joints[joint.name].mjcf
        if mjcf is None or mjcf.home is None:
            return None
        if not joint.lower <= mjcf.home <= joint.upper:
            warnings.append(
                f"The MJCF's keyframe home is not used: {shown(joint.name)} is beyond its limits."
            )
            return None
        home.append(mjcf.home)
    return tuple(home)


def with_drive_figures(settings: RobotFile, joints: Sequence[Joint]) -> RobotFile:
    """`settings` with numbers where its `[joints]` tables leave out armature or friction."""
    tables = dict(settings.joints)
    for joint in joints:
        if joint.name in tables:
            figures = {key: getattr(joint, key) for key in DRIVE_FIGURES}
            tables[joint.name] = replace(tables[joint.name], **figures)
    return replace(settings, joints=tables)
