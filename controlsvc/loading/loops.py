"""A robot file's closed chains: which joints are passive, and that its poses can be assembled.

Only a robot that has one loads the kernels.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from controlsvc.config.checking import Problem, file_error
from controlsvc.config.schema import Joint, RobotFile
from controlsvc.defaults import closed_model
from controlsvc.errors import InvalidInput, shown
from controlsvc.mechanics import Description, Loop
from controlsvc.mechanics.chain import Chain


def with_loops(description: Description, settings: RobotFile) -> Description:
    """On a loop, the joints with a `drive` are driven. In a file that has no drives, those with a
    table are, and those that an MJCF gives an actuator."""
    loops = [Loop(*loop.frames, loop.kind) for loop in settings.loops]
    driven = {name for name, table in settings.joints.items() if table.drive}
    if not driven:
        own = (joint for loop in description.loops for joint in description.joints_on(loop))
        driven = {*settings.joints, *(joint.name for joint in own if not joint.passive)}
    moving = {joint.name for joint in description.joints.values() if joint.moves}
    return description.closed_by(loops, driven & moving, settings.assembly)


def assembled_at_home(
    settings: RobotFile, chain: Chain, joints: Sequence[Joint], source: str
) -> RobotFile:
    """`settings` with every member's position at home as its `assembly`; or a ControlError."""
    if not chain.is_closed:
        return replace(settings, assembly={})
    model, home = closed_model(chain), [joint.home for joint in joints]
    for key, q in ("home", home), ("rest", [joint.rest for joint in joints]):
        try:
            model = model.assembled_at(q)
        except InvalidInput as error:
            remedy = f"{error.message} Or give an [assembly] that is near it."
            raise file_error(source, Problem(key, tuple(q), remedy)) from None
        for joint, position in zip(model.members, model.member_positions(q), strict=True):
            lower, upper = joint.range
            if joint not in model.joints and not lower - 1e-6 <= position <= upper + 1e-6:
                remedy = (
                    f"That puts the passive {shown(joint.name)} at {position:.4g}, beyond the "
                    "URDF's limits. Choose another pose, or with [assembly] another branch."
                )
                raise file_error(source, Problem(key, tuple(q), remedy))
    if (distance := model.singular_distance(home)) < settings.limits.singularity_margin_rad:
        remedy = (
            f"It is about {distance:.2g} rad from a parallel singularity, which is within "
            "limits.singularity_margin_rad. Choose one further away, or lower that."
        )
        raise file_error(source, Problem("home", tuple(home), remedy))
    names = [joint.name for joint in model.members]
    return replace(
        settings, assembly=dict(zip(names, model.member_positions(home).tolist(), strict=True))
    )
