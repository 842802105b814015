"""A rolling base on controlsvc's own dynamics. It neither slides nor tips."""

import numpy as np

from controlsvc.config.base import BODY_LINK
from controlsvc.config.schema import Robot
from controlsvc.errors import DriverError
from controlsvc.layout import JOINTS
from controlsvc.mechanics import Description, Joint, Link, Model, wheels
from controlsvc.pose import Array, Pose

from ..base import APPLIED, EXTERNAL, LIMP, QD, Q
from ..built_in import planes_of, train_of
from ..flaws import Flaws
from ..geared_stepping import integrate_geared
from ..gears import Gears
from ..no_slip import PLANAR, ROLLING, find_slip
from ..stepping import integrate
from ..tree import Tree
from .plant import RollingPlant
from .wheeled import tips_of, wheeled

_SLIP_MASS = 1e4  # times the base's. What slip remains is some tenths of a µm/s
_WRENCH_ROWS = [0, 1, 5]


class BuiltInRollingPlant(RollingPlant):
    """Its one tree has x, y and yaw ahead of the plant's joints, and so has wider arrays."""

    is_driven = False  # as `BuiltInPlant`'s: `advance` is always more than the kernel

    def __init__(self, robot: Robot, flaws: Flaws) -> None:
        super().__init__(robot, flaws)
        count = PLANAR + len(self.q)
        if count > JOINTS.capacity:
            raise DriverError(
                f"The built-in physics takes {JOINTS.capacity - PLANAR} joints and motors on a "
                f"base, not {len(self.q)}. Choose mujoco."
            )
        self._wide, self._wide_plays = np.zeros((len(self.table), count)), np.zeros((2, count))
        self._wide_modes = np.full(count, LIMP, np.uint8)
        ROLLING.provide()
        self._tree = tree = Tree()
        tree.count, tree.tip_count, tree.joints[:count] = count, len(robot.arms), range(count)
        tree.stops[:PLANAR], tree.stops[PLANAR:count] = (-np.inf, np.inf), self._stops
        tree.members, tree.gravity[:] = count, robot.settings.gravity
        tree.footing.slip_mass = _SLIP_MASS * self._base.mass_kg
        self._fit_engine()
        self._build()
        self._integrate(1e-3)  # compile now. With every joint still, it changes nothing
        self._put_base(np.zeros(PLANAR))

    @property
    def base_coordinates(self) -> Array:
        return self._links_state()[Q, :PLANAR]

    @property
    def base_pose(self) -> Pose:
        x, y, yaw = self.base_coordinates
        return Pose.from_rotation_vector(position=(x, y, 0.0), rotation_vector=(0.0, 0.0, yaw))

    @property
    def base_velocity(self) -> Array:
        x, y, turning = self._links_state()[QD, :PLANAR]
        return np.array([x, y, 0.0, 0.0, 0.0, turning])

    @property
    def slip(self) -> float:
        footing = self._tree.footing
        find_slip(footing.array[0], *self._links_state())
        return float(np.abs(footing.slip).max())

    def _links_state(self) -> Array:
        """(2, 3 + n). With gears the base is three links, whose rotors stay behind."""
        return np.asarray(self._wide[: QD + 1] + self._wide_plays)

    def _put_base(self, coordinates: Array) -> None:
        self._wide[Q, :PLANAR] = coordinates
        self._wide[QD] = self._wide_plays[:, :PLANAR] = self._tree.change[:PLANAR] = 0.0

    def _fit_engine(self) -> None:
        tree, robot = self._tree, self.robot
        own = slice(PLANAR, tree.count)
        tree.coulomb[own], tree.viscous[own] = self._coulomb, self._viscous
        tree.footing.wheels = self._true_wheels()
        description = _on_floor(wheeled(robot, self._radii))
        armature, gravity = np.ones(tree.count), robot.settings.gravity
        model = Model(
            description, BODY_LINK, branches=tips_of(robot), armature=armature, gravity=gravity
        )
        self._unloaded = model.with_scaled_masses(self.flaws.mass_scale)
        for number, arm in enumerate(robot.arms):
            tip, flange = tree.tips[number], model.frame_record(arm.tool)
            offset = arm.tool_offset.pose
            tip.tool, tip.frame.array[0] = number + 1, flange
            tip.frame.position += flange["rotation"] @ offset.position
            tip.frame.rotation = flange["rotation"] @ offset.rotation
        if self._gears is not None:
            self._trains = train_of(_widened(self._gears), tree)

    def _true_wheels(self) -> wheels.Wheels:
        record = wheels.Wheels()
        for wheel, radius in zip(self._base.wheels.values(), self._radii, strict=True):
            if wheel.offset_m:
                fork = wheel.offset_m, wheel.sideways_offset_m, wheel.coupling
                wheels.add_caster(record, wheel.position, radius, *fork, wheel.heading_rad)
            else:
                rollers = self._base.roller_angle(wheel)
                wheels.add_wheel(record, wheel.position, radius, wheel.heading_rad, rollers)
        return record

    def _build(self) -> None:
        model = self._unloaded
        for tool, group in zip(self.tools, self.robot.groups, strict=True):
            model = model.with_payload(tool.payload.mass_kg, tool.payload.center_m, group.tool)
        links = model.link_records()
        armature = self._armature if self._gears is None else self._gears.link_armature
        links["armature"] = np.pad(armature, (PLANAR, 0))
        self._tree.array["links"][0, : len(links)] = links
        self._loaded, self._planes = model, planes_of(self._surfaces)

    def _gravity_torque(self, link_q: Array) -> Array:
        return self._loaded.gravity_torque(np.pad(link_q, (PLANAR, 0)))[PLANAR:]

    def _integrate(self, seconds: float) -> None:
        wide, plays, tree = self._wide, self._wide_plays, self._tree.array
        wide[:, PLANAR:], self._wide_modes[PLANAR:] = self.table, self._modes
        wide[EXTERNAL, :PLANAR] = self._on_tools[0, _WRENCH_ROWS]
        inputs = self._on_tools, self._wide_modes, float(seconds)
        if self._gears is None:
            integrate(tree, self._planes, wide, *inputs)
        else:
            plays[:, PLANAR:] = self._plays
            integrate_geared(tree, self._trains, self._planes, wide, plays, *inputs)
            self._plays[:] = plays[:, PLANAR:]
        self.table[: APPLIED + 1] = wide[: APPLIED + 1, PLANAR:]


def _on_floor(description: Description) -> Description:
    names = [f"{BODY_LINK}/{name}" for name in ("floor", "x", "y")]
    kinds, children = ("prismatic", "prismatic", "continuous"), (*names[1:], BODY_LINK)
    joints = [
        Joint(f"{child}/joint", kind, parent=parent, child=child, axis=tuple(axis))
        for parent, child, kind, axis in zip(names, children, kinds, np.eye(3), strict=True)
    ]
    links = *map(Link, names), *description.links.values()
    return Description(links, [*joints, *description.joints.values()])


def _widened(gears: Gears) -> Gears:
    """With rotors for x, y and yaw, which no spring joins to anything."""
    never_zero = "armature", "load_friction_speed", "cogging_pitch"
    figures = {
        name: np.pad(figure, (PLANAR, 0), constant_values=name in never_zero)
        for name, figure in gears._asdict().items()
    }
    return Gears(**figures)
