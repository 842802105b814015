"""A closed chain on MuJoCo: its loops as equalities, and its passive joints.

MuJoCo alone moves those. The robot's own kinematics only puts them in place, when the driven
joints are put somewhere from outside.
"""

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np

from controlsvc.config.schema import Robot
from controlsvc.mechanics import ClosedChain
from controlsvc.mechanics.assembling import PIN_POINTS
from controlsvc.mechanics.chain import Chain
from controlsvc.pose import Array
from controlsvc.robot import build_model


def joint_name(chain: Chain, member: int) -> str:
    joint = chain.members[member]
    return f"drive{chain.joints.index(joint)}" if joint in chain.joints else f"passive{member}"


def add_loops(
    root: Element, chain: Chain, bodies: Mapping[int, Element], stiff: Mapping[str, str]
) -> None:
    """`bodies` are those of the chain's members, and of the base."""
    equalities, index = (
        SubElement(root, "equality"),
        {j.name: i for i, j in enumerate(chain.members)},
    )
    pins = [(loop, point) for loop in chain.loops for point in PIN_POINTS[loop.kind]]
    for number, (loop, point) in enumerate(pins):
        sites = {"site1": f"pin{number}a", "site2": f"pin{number}b"}
        for site, frame in zip(sites.values(), (loop.first, loop.second), strict=True):
            carrier, pose = chain.frames[frame]
            place = " ".join(map(repr, (pose.position + pose.rotation @ point).tolist()))
            SubElement(bodies[carrier], "site", name=site, pos=place)
        SubElement(equalities, "connect", {**stiff, **sites})
    for joint in chain.followers:
        assert joint.mimic is not None
        first, second = (joint_name(chain, index[name]) for name in (joint.name, joint.mimic.joint))
        line = f"{joint.mimic.offset!r} {joint.mimic.multiplier!r} 0 0 0"
        SubElement(equalities, "joint", {**stiff}, joint1=first, joint2=second, polycoef=line)


class PassiveJoints:
    def __init__(self, robot: Robot, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        chain = build_model(robot)
        assert isinstance(chain, ClosedChain)
        self._chain, self._data, self._left = chain, data, b""
        self._members = [i for i, joint in enumerate(chain.members) if joint not in chain.joints]
        joints = [model.joint(f"passive{i}").id for i in self._members]
        self._positions, self._speeds = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        chain.member_motion(*[chain.assembled] * 3)  # compile now

    @property
    def q(self) -> Array:
        """In the order of the chain's members."""
        return np.array(self._data.qpos[self._positions])

    def follow(self, q: Array, qd: Array) -> None:
        """Put them in place for the links' `q` and `qd`, unless the last step has left those."""
        if q.tobytes() != self._left:
            members, rates, _ = self._chain.member_motion(q, qd, 0 * qd)
            self._data.qpos[self._positions] = members[self._members]
            self._data.qvel[self._speeds] = rates[self._members]
        elif not qd.any():
            self._data.qvel[self._speeds] = 0.0
        self.note(q)

    def note(self, q: Array) -> None:
        self._left = q.tobytes()

    def load_on_drives(self, q: Array, torques: Array) -> Array:
        """(n,): what the passive ones of all MuJoCo's `torques` put on the driven joints."""
        load: Array = torques[self._speeds] @ self._chain.member_rates(q)[self._members]
        return load
