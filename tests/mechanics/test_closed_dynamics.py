"""Closed chains' accelerations, forces and Λ, against Pinocchio's constrained dynamics."""

import dataclasses

import numpy as np
import pinocchio as pin
import pytest

from benchmarks.reference import Reference, error
from controlsvc.mechanics import ClosedChain, Description, Joint, Link, Loop
from controlsvc.mechanics.description import Mimic
from controlsvc.mechanics.task import task_rows
from controlsvc.mechanics.urdf_writer import write_urdf
from controlsvc.robot import build_description, load_robot
from tests.mechanics.closed import ROBOTS, closed, states

AXES = {"five_bar": "y z", "parallelogram": "x y z", "delta": "x y z", "hexapod": None}


def description_of(name):
    return build_description(load_robot(ROBOTS[name]))


class Peer:
    """Pinocchio's tree, with a constraint for each loop; a revolute one is two points."""

    def __init__(self, description, ours):
        self.ours, names = ours, [joint.name for joint in ours.members]
        self.drives = np.eye(len(names))[[names.index(name) for name in ours.joint_names]]
        self.tree = Reference(
            write_urdf(description), names, ours.armature.diagonal() @ self.drives
        )
        self.pins = [
            (index, pin.SE3(np.eye(3), np.array([0.0, 0.0, z])))
            for index, loop in enumerate(ours.loops)
            for z in ((-0.1, 0.1) if loop.kind == "revolute" else (0,))
        ]

    def constraint(self, index, shift):
        loop, model = self.ours.loops[index], self.tree.model
        first, second = (model.frames[self.tree.frame(name)] for name in (loop.first, loop.second))
        kind = pin.ContactType.CONTACT_6D if loop.kind == "fixed" else pin.ContactType.CONTACT_3D
        ends = (
            first.parentJoint,
            first.placement * shift,
            second.parentJoint,
            second.placement * shift,
        )
        return pin.RigidConstraintModel(kind, model, *ends, pin.LOCAL)

    def solve(self, q, qd, tau, wrench=(0,) * 6):
        """The members' accelerations, the tool's, and the loops' wrenches."""
        tree, tool = self.tree, self.ours.tool
        members, rates, _ = self.ours.member_motion(q, qd, 0 * qd)
        for loop in self.ours.loops:  # we give the state, so it must be one of the closed chain
            gap = tree.pose(members, loop.first) - tree.pose(members, loop.second)
            parting = tree.jacobian(members, loop.first) - tree.jacobian(members, loop.second)
            assert max(abs(gap[:3, 3]).max(), abs(parting[:3] @ rates).max()) < 1e-10
        data = tree.model.createData()
        models, datas = pin.StdVec_RigidConstraintModel(), pin.StdVec_RigidConstraintData()
        for each in self.pins:
            models.append(constraint := self.constraint(*each))
            datas.append(constraint.createData())
        pin.initConstraintDynamics(tree.model, data, models, datas)
        forces = tau @ self.drives + wrench @ tree.jacobian(members, tool)
        state = tree.configuration(members), tree.vector(rates), tree.vector(forces)
        # Its proximal steps take rows that repeat others, and end at the least forces.
        settings = pin.ProximalSettings(1e-15, 1e-4, 50)
        qdd = pin.constraintDynamics(tree.model, data, *state, models, datas, settings)[tree.order]
        wrenches = np.zeros((len(self.ours.loops), 2, 3))
        for (index, shift), found in zip(self.pins, datas, strict=True):
            rotation = tree.pose(members, self.ours.loops[index].first)[:3, :3]
            wrenches[index] += shift.act(found.contact_force).vector.reshape(2, 3) @ rotation.T
        return qdd, tree.acceleration(members, rates, qdd, tool), wrenches.reshape(-1, 6)


def determined(model, q, wrenches):
    """Of the wrench in the parallelogram's hinge, that is only the force in its plane."""
    if model.loops[0].kind != "revolute":
        return wrenches
    return wrenches[:, :3] @ model.pose(q, model.loops[0].first).rotation[:, :2]


def assert_matches(peer, axes):
    model, wrench = peer.ours, np.array([3.0, -5.0, 4.0, 0.5, -0.3, 0.2])
    for q, qd, noise in states(model):
        tau = model.gravity_torque(q) + 10 * noise
        members, tool, wrenches = peer.solve(q, qd, tau, wrench)
        qdd = model.forward_dynamics(q, qd, tau, wrench)
        assert error(model.member_motion(q, qd, qdd)[2], members) < 1e-8
        assert error(model.acceleration(q, qd, qdd), tool) < 1e-8
        assert error(model.inverse_dynamics(q, qd, peer.drives @ members, wrench), tau) < 1e-8
        ours = model.loop_wrenches(q, qd, qdd, wrench)
        assert error(determined(model, q, ours), determined(model, q, wrenches)) < 1e-8

        pushed = np.array([peer.solve(q, qd, tau, wrench + unit)[1] - tool for unit in np.eye(6)])
        rows = task_rows(axes)
        inertia = np.linalg.inv(pushed[np.ix_(rows, rows)])
        assert error(model.operational_inertia(q, axes=axes), inertia) < 1e-8


@pytest.mark.parametrize("name", ROBOTS)
def test_every_closed_chain_that_ships_matches_pinocchio(name):
    assert_matches(Peer(description_of(name), closed(name)), AXES[name])


def test_a_fixed_loop_bears_moments_as_in_pinocchio():
    """The hexapod, with leg 2 cut through its piston, and that piston's ball as three hinges."""
    whole = description_of("hexapod")
    links, joints, parent = [*whole.links.values()], [*whole.joints.values()], "socket2"
    for name, axis in ("yaw", (0, 0, 1)), ("pitch", (0, 1, 0)), ("roll", (1, 0, 0)):
        links.append(Link(name, mass=0.1, center=(0, 0.01, -0.1), inertia=(1e-3,) * 3))
        joints.append(Joint(name, "continuous", parent=parent, child=name, axis=axis, passive=True))
        parent = name
    cut = Description(links, joints, loops=[Loop("piston2", "roll", "fixed"), *whole.loops[1:]])
    model = ClosedChain(cut, "platform", assembly={"yaw": 2.6, "pitch": 0.3}, armature=3.0)
    assert abs(model.loop_wrenches(*next(states(model)))[0, 3:]).min() > 1e-3
    assert_matches(Peer(cut, model), None)


def with_mimics():
    """The arm with a parallelogram, as a URDF without loops has to write it."""
    looped = description_of("parallelogram")
    mimics = {"level": Mimic("shoulder", -1.0), "rod_pivot": Mimic("shoulder")}
    joints = [dataclasses.replace(j, mimic=mimics.get(j.name)) for j in looped.joints.values()]
    urdf = write_urdf(Description(looped.links.values(), joints))
    return ClosedChain.from_urdf(urdf, armature=closed("parallelogram").armature)


def test_a_parallelogram_written_with_mimic_joints_agrees_with_the_true_loop():
    looped, mimicking = closed("parallelogram"), with_mimics()
    assert (mimicking.tool, mimicking.joint_names) == ("tool", looped.joint_names)
    for q, qd, tau in states(looped):
        for ask in (
            lambda model: model.pose(q, "rod_end").matrix,  # noqa: B023
            lambda model: model.jacobian(q),  # noqa: B023
            lambda model: model.forward_dynamics(q, qd, tau),  # noqa: B023
            lambda model: model.operational_inertia(q, axes="x y z"),  # noqa: B023
        ):
            assert error(ask(mimicking), ask(looped)) < 1e-10
        assert mimicking.loop_wrenches(q, qd, tau).shape == (0, 6)


def test_the_rod_of_a_parallelogram_bears_the_moment_of_a_load_at_the_tool():
    """By statics: 10 N down at 0.4 m from the elbow, against a rod 0.12 m behind it."""
    model = ClosedChain(description_of("parallelogram"), "tool", gravity=(0, 0, 0))
    still = np.zeros(3)
    (on_the_rod,) = model.loop_wrenches(still, still, still, (0, 0, -10, 0, 0, 0))
    assert on_the_rod == pytest.approx([0, 0, 10 * 0.4 / 0.12, 0, 0, 0], abs=1e-7)
