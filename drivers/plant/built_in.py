"""The plant on controlsvc's own dynamics."""

from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from controlsvc.config.schema import Payload, Robot
from controlsvc.config.simulation import Surface
from controlsvc.mechanics import ClosedChain, Model
from controlsvc.mechanics.linkage import LOOPS
from controlsvc.mechanics.surfaces import SurfaceRecord
from controlsvc.pose import Array
from controlsvc.robot import build_model

from .base import Plant
from .flaws import Flaws
from .gear_train import Gear, GearTrain
from .geared_stepping import integrate_geared
from .gears import Gears
from .limbs import trees_of
from .stepping import integrate
from .tree import Tree


class BuiltInPlant(Plant):
    def __init__(self, robot: Robot, flaws: Flaws) -> None:
        super().__init__(robot, flaws)
        trees = trees_of(robot)
        self._trees: NDArray[Any] = np.zeros(len(trees), Tree.dtype)
        self._unscaled = [self._plant_tree(i, groups) for i, groups in enumerate(trees)]
        self._fit_engine()
        self._build()
        # Compile now. With every joint still, it changes nothing.
        self._integrate(1e-3)

    @property
    def is_driven(self) -> bool:
        """Whether `advance` is nothing but the stepping kernel, and then `note_advance`."""
        return self._all_driven and not (self.held or self._was_held)

    def arrays(self) -> tuple[Any, Any, Any, Array, Array, Array, NDArray[np.uint8]]:
        """Those that `integrate_geared` takes; without gears the trains are None."""
        trains, state = None if self._gears is None else self._trains, (self.table, self._plays)
        return self._trees, trains, self._planes, *state, self._on_tools, self._modes

    def note_advance(self) -> bytes:
        """The present `q`, which it returns, was not set from outside."""
        self._last_q = self.q.tobytes()
        return self._last_q

    def _plant_tree(self, index: int, members: list[int]) -> tuple[Tree, Model]:
        """Fill in the tree of the groups `members`. Returns it, and its model with no payloads."""
        robot, tree = self.robot, Tree(self._trees[index, None])
        groups = [replace(robot.groups[i], payload=Payload()) for i in members]
        joints = list(dict.fromkeys(joint for group in groups for joint in group.joints))
        unloaded = replace(robot, settings=replace(robot.settings, payload=Payload()))
        part = replace(
            unloaded.alone(replace(groups[0], joints=tuple(joints))),
            named_groups=tuple(
                replace(group, joints=tuple(map(joints.index, group.joints))) for group in groups
            ),
        )
        model = build_model(part)
        count = len(joints)
        tree.count, tree.tip_count, tree.gravity[:] = count, len(groups), model.gravity
        tree.joints[:count], tree.stops[:count] = joints, self._stops[joints]
        tree.members, tree.linkage.driven[:count] = len(model.members), range(count)
        if isinstance(model, ClosedChain):
            LOOPS.provide()
            tree.linkage, tree.closure = model.linkage_records(range(tree.members))
        for number, (member, group) in enumerate(zip(members, part.groups, strict=True)):
            tip = tree.tips[number]
            tip.tool, tip.frame.array[0] = member, build_model(part.alone(group)).frame_record()
            tip.frame.link = model.frame_record(group.tool)["link"]
        return tree, model

    def _fit_engine(self) -> None:
        scale = self.flaws.mass_scale
        self._models = [(tree, model.with_scaled_masses(scale)) for tree, model in self._unscaled]
        for tree, _ in self._models:
            own, joints = slice(tree.count), tree.joints[: tree.count]
            tree.coulomb[own], tree.viscous[own] = self._coulomb[joints], self._viscous[joints]
        if self._gears is not None:
            self._trains = np.concatenate([train_of(self._gears, tree) for tree, _ in self._models])

    def _build(self) -> None:
        armature = self._armature if self._gears is None else self._gears.link_armature
        self._loaded: list[tuple[NDArray[np.int64], Model]] = []
        for tree, model in self._models:
            for number in range(tree.tip_count):
                tool = tree.tips[number].tool
                payload, flange = self.tools[tool].payload, self.robot.groups[tool].tool
                model = model.with_payload(payload.mass_kg, payload.center_m, flange)
            links, driven = model.link_records(), tree.linkage.driven[: tree.count]
            links["armature"][driven] = armature[tree.joints[: tree.count]]
            self._loaded.append((tree.joints[: tree.count], model))
            tree.array["links"][0, : tree.members] = links
        self._planes = planes_of(self._surfaces)

    def _gravity_torque(self, link_q: Array) -> Array:
        torque = np.zeros_like(link_q)
        for joints, model in self._loaded:
            torque[joints] = model.gravity_torque(link_q[joints])
        return torque

    def _integrate(self, seconds: float) -> None:
        inputs = self._on_tools, self._modes, float(seconds)
        if self._gears is None:
            integrate(self._trees, self._planes, self.table, *inputs)
        else:
            trees, planes = self._trees, self._planes
            integrate_geared(trees, self._trains, planes, self.table, self._plays, *inputs)


def planes_of(surfaces: tuple[Surface, ...]) -> NDArray[Any]:
    planes = np.zeros(len(surfaces), SurfaceRecord.dtype)
    for index, surface in enumerate(surfaces):
        plane = SurfaceRecord(planes[index, None])
        plane.point[:], plane.normal[:] = surface.point, surface.unit_normal
        plane.friction = surface.friction
    return planes


def train_of(gears: Gears, tree: Tree) -> NDArray[Any]:
    """(1,): the `GearTrain` of `tree`."""
    train, count = GearTrain(), tree.count
    joints = tree.joints[:count]
    for name in Gear.fields.keys() & Gears._fields:
        train.array["gears"][name][0, :count] = getattr(gears, name)[joints]
    square = np.ix_(joints, joints)
    coupling, mobility = gears.coupling[square], np.linalg.inv(gears.rotor_inertia[square])
    train.coupled = bool(
        (gears.motor_armature + gears.motor_coulomb + gears.motor_viscous)[joints].any()
    )
    train.coupling[:count, :count], train.rotor_mobility[:count, :count] = coupling, mobility
    train.motor_response[:count, :count] = coupling @ mobility
    return train.array
