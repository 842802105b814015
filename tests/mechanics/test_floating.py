"""Floating bases, against Pinocchio's free flyer and MuJoCo's free joint."""

import functools
import re

import mujoco
import numpy as np
import pinocchio as pin
import pytest

from benchmarks.reference import EXAMPLES, WORLD_AXES, constrained_dynamics, error
from controlsvc import Pose
from controlsvc.errors import ControlError, InvalidInput, ModelError
from controlsvc.mechanics import FloatingBase, Foot, stance_dynamics, stance_space, stance_torques
from controlsvc.mechanics.urdf_writer import write_urdf
from examples.mechanics import standing

SOLE = (0.2, 0.1)
ROBOTS = {
    "go1": (
        "go1_description/urdf/go1.urdf",
        [Foot(f"{leg}_foot") for leg in ("FL", "FR", "RL", "RR")],
    ),
    "talos": (
        "talos_data/robots/talos_reduced.urdf",
        [Foot("left_sole_link", sole=SOLE), Foot("right_sole_link", sole=SOLE)],
    ),
    "talos, leaning on a hand": (
        "talos_data/robots/talos_reduced.urdf",
        [Foot("arm_left_7_link"), Foot("right_sole_link", sole=SOLE)],
    ),
}
# Upside down, and at a pitch of 90°, where Euler's angles fail.
TURNS = [(0, 0, 0), (np.pi, 0, 0), (0, np.pi / 2, 0), (0.4, -2.0, 1.1), (-1.3, 0.2, 0.7)]


@functools.cache
def load(name):
    path, feet = ROBOTS[name]
    model = pin.buildModelFromUrdf(str(EXAMPLES / path), pin.JointModelFreeFlyer())
    model.armature[6:] = 0.02
    return FloatingBase.from_urdf(EXAMPLES / path, armature=0.02), model, feet


class Peer:
    """Pinocchio at our state. Its base's twist is in the base's axes, and its joints sorted."""

    def __init__(self, robot, model, q, qd):
        self.model, self.data = model, model.createData()
        order = np.array([model.idx_vs[model.getJointId(name)] for name in robot.joint_names])
        self.ours = np.zeros((model.nv, model.nv))  # from its velocities
        self.ours[:3, :3] = self.ours[3:6, 3:6] = pin.Quaternion(q[3:7]).matrix()
        self.ours[np.arange(6, model.nv), order] = 1
        self.q, self.qd = q.copy(), qd @ self.ours
        self.q[order + 1] = q[7:]
        self.turning = np.r_[np.cross(qd[3:6], qd[:3]), np.zeros(model.nv - 3)]

    def jacobian(self, frame):
        index, data = self.model.getFrameId(frame), self.model.createData()
        return pin.computeFrameJacobian(self.model, data, self.q, index, WORLD_AXES) @ self.ours.T

    def held(self, tau, feet):
        """q̈, the wrenches and Λ."""
        constraints = []
        for foot in feet:
            frame = self.model.frames[self.model.getFrameId(foot.frame)]
            kind = pin.ContactType.CONTACT_3D if foot.sole is None else pin.ContactType.CONTACT_6D
            place = frame.parentJoint, frame.placement
            constraints.append(pin.RigidConstraintModel(kind, self.model, *place, WORLD_AXES))
        pin.framesForwardKinematics(self.model, self.data, self.q)
        for constraint, foot in zip(constraints, feet, strict=True):
            constraint.joint2_placement = self.data.oMf[self.model.getFrameId(foot.frame)]
        forces = np.r_[np.zeros(6), tau] @ self.ours
        qdd, wrenches = constrained_dynamics(self.model, self.q, self.qd, forces, constraints)
        rows = np.vstack([self.jacobian(f.frame)[: 3 if f.sole is None else 6] for f in feet])
        inverse = self.ours @ pin.computeMinverse(self.model, self.data, self.q) @ self.ours.T
        return self.ours @ qdd + self.turning, wrenches, np.linalg.inv(rows @ inverse @ rows.T)


def states(robot):
    rng, count = np.random.default_rng(0), len(robot.joints)
    for turn in TURNS:
        base = Pose.from_rotation_vector(position=rng.uniform(-2, 2, 3), rotation_vector=turn)
        joints = rng.uniform(0.3, 1.2, count) * rng.choice([-1, 1], count)
        yield robot.configuration(base, joints), *rng.normal(size=(2, 6 + count))


@pytest.mark.parametrize("name", ["go1", "talos"])
def test_flight_matches_pinocchio_in_any_orientation(name):
    robot, model, feet = load(name)
    frame = feet[0].frame
    for q, qd, qdd in states(robot):
        peer, tau = Peer(robot, model, q, qd), 10 * qdd[6:]
        ours, state = peer.ours, (model, peer.data, peer.q)
        center = pin.jacobianCenterOfMass(*state) @ ours.T
        falling = pin.aba(*state, peer.qd, np.r_[np.zeros(6), tau] @ ours)
        pairs = {
            "q̈": (robot.forward_dynamics(q, qd, tau), ours @ falling + peer.turning),
            "H": (robot.mass_matrix(q), ours @ pin.crba(*state) @ ours.T),
            "b": (robot.bias_forces(q, qd), ours @ pin.rnea(*state, peer.qd, -peer.turning @ ours)),
            "τ": (
                robot.inverse_dynamics(q, qd, qdd, {frame: qd[:6]}),
                ours @ pin.rnea(*state, peer.qd, (qdd - peer.turning) @ ours)
                - qd[:6] @ peer.jacobian(frame),
            ),
            "J": (robot.jacobian(q, frame), peer.jacobian(frame)),
            "centre": (robot.center_of_mass(q), pin.centerOfMass(*state)),
            "its J": (robot.center_jacobian(q), center),
        }
        pin.framesForwardKinematics(*state)
        pairs["pose"] = robot.pose(q, frame).matrix, peer.data.oMf[model.getFrameId(frame)].np
        for what, (actual, expected) in pairs.items():
            assert error(actual, expected) < 1e-10, what


@pytest.mark.parametrize("name", ROBOTS)
def test_accelerations_forces_and_inertia_on_held_feet_match_pinocchio(name):
    robot, model, feet = load(name)
    for q, qd, noise in states(robot):
        # A sole that is held does not turn, and only then do the two mean the same by held.
        space = stance_space(robot, q, feet)
        qd = qd - space.consistent_inverse @ space.jacobian @ qd
        qdd, wrenches, inertia = Peer(robot, model, q, qd).held(10 * noise[6:], feet)
        motion = stance_dynamics(robot, q, qd, 10 * noise[6:], feet)
        assert error(motion.qdd, qdd) < 1e-8
        assert error(list(motion.wrenches.values()), wrenches) < 1e-8
        assert error(space.inertia, inertia) < 1e-8


def test_the_inertia_of_point_feet_is_that_of_their_frames_along_x_y_z():
    robot, _, feet = load("go1")
    q = next(states(robot))[0]
    space = robot.operational_space(q, [foot.frame for foot in feet], "x y z")
    assert error(space.inertia, stance_space(robot, q, feet).inertia) < 1e-12


def test_integrating_follows_the_twists_and_accelerations():
    robot, _, feet = load("go1")
    frame, step = feet[0].frame, 1e-6
    for q, qd, qdd in states(robot):
        ends = [(robot.integrate(q, h * qd), qd + h * qdd) for h in (step, -step)]
        after, before = (robot.pose(q, frame) for q, _ in ends)
        moved = np.r_[after.position - before.position, (after @ before.inverse()).rotation_vector]
        assert error(moved / (2 * step), robot.twist(q, qd, frame)) < 1e-7
        change = np.subtract(*(robot.twist(*end, frame) for end in ends))
        assert error(change / (2 * step), robot.acceleration(q, qd, qdd, frame)) < 1e-7


def test_no_digits_are_lost_far_from_the_origin():
    robot, _, feet = load("go1")
    q, qd, noise = next(states(robot))
    far = robot.integrate(q, np.r_[1e6, np.zeros(17)])
    near, there = (stance_dynamics(robot, each, qd, noise[6:], feet).qdd for each in (q, far))
    assert error(there, near) < 1e-12


def test_a_hold_that_repeats_another_changes_no_acceleration():
    robot, _, feet = load("talos")
    q, _, noise = next(states(robot))
    state = q, np.zeros(len(noise)), noise[6:]
    twice = stance_dynamics(robot, *state, [*feet, Foot("leg_left_6_link")])
    assert error(twice.qdd, stance_dynamics(robot, *state, feet).qdd) < 1e-8


def crouched_talos():
    robot, model, feet = load("talos")
    bends = {"3": -0.4, "4": 0.8, "5": -0.4}
    joints = [bends.get(n.split("_")[2], 0) if "leg" in n else 0 for n in robot.joint_names]
    return robot, model, feet, robot.configuration(Pose(position=(0, 0, 1)), joints)


def test_a_motion_that_the_feet_allow_is_the_one_that_the_torques_give():
    robot, model, feet, q = crouched_talos()
    space, rng = stance_space(robot, q, feet), np.random.default_rng(1)
    qd = rng.normal(0, 0.2, 6 + len(robot.joints)) @ space.null_projector
    center, hand = (0.2, -0.3, 0.5), (1.0, 0.5, -0.5)
    plan = stance_torques(robot, q, qd, feet, {"arm_left_7_link": hand}, center=center)

    peer = Peer(robot, model, q, qd)
    qdd, wrenches, _ = peer.held(plan.tau, feet)
    assert error(plan.qdd, qdd) < 1e-8
    assert error(list(plan.wrenches.values()), wrenches) < 1e-8
    pin.centerOfMass(model, peer.data, peer.q, peer.qd, (qdd - peer.turning) @ peer.ours)
    assert peer.data.acom[0] == pytest.approx(center, abs=1e-3)
    assert robot.acceleration(q, qd, qdd, "arm_left_7_link")[:3] == pytest.approx(hand, abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_too_much_is_asked_and_still_soles_neither_tip_nor_slip_nor_pull(seed):
    robot, model, feet, q = crouched_talos()
    still, rng = np.zeros(6 + len(robot.joints)), np.random.default_rng(seed)
    efforts = np.array([joint.max_torque for joint in robot.joints])
    for wanted in rng.normal(0, 30, (10, 6)):
        plan = stance_torques(robot, q, still, feet, {robot.base: wanted}, center=wanted[:3])
        qdd, wrenches, _ = Peer(robot, model, q, still).held(plan.tau, feet)
        assert (abs(plan.tau) <= efforts).all()
        assert error(plan.qdd, qdd) < 1e-6
        for x, y, z, roll, pitch, _ in wrenches:
            assert np.hypot(x, y) <= 0.7 * z + 1e-3
            assert abs(pitch) <= z * SOLE[0] / 2 + 1e-3
            assert abs(roll) <= z * SOLE[1] / 2 + 1e-3


def test_with_nothing_wanted_a_robot_stands_still():
    robot, _, feet, q = crouched_talos()
    assert abs(stance_torques(robot, q, np.zeros(38), feet).qdd).max() < 1e-8


def test_feet_cannot_pull_a_robot_down_or_push_it_sideways_beyond_friction():
    robot, feet, state = standing.robot, standing.feet, (standing.start, np.zeros(18))
    drop = stance_torques(robot, *state, feet, center=(0, 0, -30))
    assert robot.center_jacobian(standing.start) @ drop.qdd == pytest.approx(
        robot.gravity, abs=1e-6
    )
    dash = stance_torques(robot, *state, feet, center=(30, 0, 0))
    total = sum(dash.wrenches.values())
    assert total[0] / total[2] == pytest.approx(standing.FRICTION, abs=1e-3)


def test_a_slope_is_stood_on_only_within_the_friction_angle():
    def fall(slope):
        normal = np.sin(slope), 0, np.cos(slope)
        feet = [Foot(foot.frame, friction=0.3, normal=normal) for foot in standing.feet]
        plan = stance_torques(standing.robot, standing.start, np.zeros(18), feet, center=(0, 0, 0))
        return np.linalg.norm(standing.robot.center_jacobian(standing.start) @ plan.qdd)

    assert fall(np.arctan(0.29)) < 1e-3 < 0.05 < fall(np.arctan(0.31))


def test_feet_that_must_leave_the_ground_are_refused():
    qd = np.r_[np.zeros(6), [0, 200, -400] * 4]
    with pytest.raises(ControlError, match="must lift or slide") as refusal:
        stance_torques(standing.robot, standing.start, qd, standing.feet)
    assert refusal.value.code == "no_stance"


@pytest.fixture(scope="module")
def quadruped_mjcf(tmp_path_factory):
    """The example's robot on a floor, with a free joint and a small ball for each foot."""
    spec = mujoco.MjSpec.from_string(
        write_urdf(standing.quadruped())
        .decode()
        .replace("</robot>", '<mujoco><compiler fusestatic="false"/></mujoco></robot>')
    )
    spec.option.timestep, spec.option.cone = 0.001, mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.option.impratio = 100  # or feet creep
    for joint in spec.joints:
        joint.armature = 0.01
    spec.body("trunk").add_freejoint()
    contact = {"friction": (standing.FRICTION, 0, 0), "solref": (0.004, 1)}
    plane = mujoco.mjtGeom.mjGEOM_PLANE
    spec.worldbody.add_geom(type=plane, size=(1, 1, 1), pos=(0, 0, -0.002), **contact)
    for foot in standing.feet:
        spec.body(foot.frame).add_geom(size=(0.002, 0, 0), mass=0, **contact)
    path = tmp_path_factory.mktemp("mjcf") / "quadruped.xml"
    path.write_text(spec.to_xml())
    return path


def our_state(data):
    """MuJoCo's quaternion begins with w, and its angular velocity is in the body's axes."""
    q = np.r_[data.qpos[:3], data.qpos[4:7], data.qpos[3], data.qpos[7:]]
    spin = Pose(quat_xyzw=q[3:7]).rotation @ data.qvel[3:6]
    return q, np.r_[data.qvel[:3], spin, data.qvel[6:]]


def test_an_mjcf_with_a_free_joint_flies_as_in_mujoco(quadruped_mjcf):
    robot, model = (
        FloatingBase.from_urdf(quadruped_mjcf),
        mujoco.MjModel.from_xml_path(str(quadruped_mjcf)),
    )
    assert (robot.base, robot.joint_names) == ("trunk", standing.robot.joint_names)
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    data.qpos[:] = np.r_[0, 0, 5, np.array([1, 2, -3, 4]) / 30**0.5, rng.normal(size=12)]
    data.qvel[:], data.qfrc_applied[6:] = rng.normal(size=18), rng.normal(size=12)
    mujoco.mj_forward(model, data)
    q, qd = our_state(data)
    expected = np.r_[data.qacc[:3], robot.pose(q).rotation @ data.qacc[3:6], data.qacc[6:]]
    assert error(robot.forward_dynamics(q, qd, data.qfrc_applied[6:]), expected) < 1e-10


def test_the_examples_controller_takes_its_shove_on_mujocos_floor(quadruped_mjcf):
    model = mujoco.MjModel.from_xml_path(str(quadruped_mjcf))
    data, q = mujoco.MjData(model), standing.start
    data.qpos[:] = np.r_[q[:3], q[6], q[3:6], q[7:]]
    sway = []
    while data.time < standing.DURATION:
        data.qfrc_applied[:] = np.r_[standing.shove(data.time), standing.torques(*our_state(data))]
        mujoco.mj_step(model, data, 2)
        sway.append(data.qpos[1])
        assert data.ncon == 4 or data.time < 0.02
    assert 0.01 < max(sway) < 0.03
    assert standing.robot.pose(our_state(data)[0]).distance_to(standing.home) < 0.001
    for foot in standing.feet:
        start = standing.robot.pose(q, foot.frame).position
        assert data.body(foot.frame).xpos == pytest.approx(start, abs=0.001)


def test_the_example_runs_and_its_held_feet_never_have_to_pull(tmp_path, capsys):
    standing.main(tmp_path / "plot.png")
    gave, left, least = map(float, re.findall(r"-?\d+\.\d+", capsys.readouterr().out)[:3])
    assert (0.01 < gave < 0.03, abs(left) < 1e-4, least > 0) == (True,) * 3
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def floating_urdf(*children):
    joints = "".join(
        f'<joint name="to {child}" type="floating"><parent link="world"/><child link="{child}"/>'
        '<origin xyz="1 2 3"/></joint>'
        for child in children
    )
    extra = '<link name="world"/>' + '<link name="ball"/>' * ("ball" in children) + joints
    return write_urdf(standing.quadruped()).replace(b"</robot>", f"{extra}</robot>".encode())


def test_a_urdfs_floating_joint_names_the_base():
    robot = FloatingBase.from_urdf(floating_urdf("trunk"), armature=0.01)
    assert (
        error(robot.mass_matrix(standing.start), standing.robot.mass_matrix(standing.start)) < 1e-12
    )
    assert robot.pose(standing.start, "trunk").distance_to(standing.home) < 1e-12
    with pytest.raises(ModelError, match=r"Several links float.*trunk.*ball"):
        FloatingBase.from_urdf(floating_urdf("trunk", "ball"))
    assert FloatingBase.from_urdf(floating_urdf("trunk", "ball"), "trunk").mass == pytest.approx(13)


def test_joints_off_the_branches_and_those_that_mimic_are_parked_with_their_mass():
    leg = FloatingBase(standing.quadruped(), branches=["fl_foot"])
    assert (leg.joint_names, leg.mass) == (("fl_hip", "fl_thigh", "fl_shank"), pytest.approx(13))
    panda = FloatingBase.from_urdf(EXAMPLES / "panda_description/urdf/panda.urdf")
    assert panda.joint_names[7:] == ("panda_finger_joint1",)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda robot, q, qd: robot.pose(qd), "quaternion and the joints, must be 19"),
        (lambda robot, q, qd: robot.pose(0 * q), "unit quaternion"),
        (lambda robot, q, qd: robot.twist(q, q), "the base's six and the joints', must be 18"),
        (lambda robot, q, qd: robot.forward_dynamics(q, qd, qd), "tau must be 12"),
        (lambda robot, q, qd: stance_space(robot, q, []), "use forward_dynamics"),
        (lambda robot, q, qd: stance_space(robot, q, ["fl_foot"]), "one Foot or more"),
        (lambda robot, q, qd: stance_space(robot, q, [Foot("fl_fot")]), "fl_foot"),
        (lambda robot, q, qd: stance_space(robot, q, standing.feet * 2), "twice"),
        (lambda robot, q, qd: stance_torques(robot, q, qd, standing.feet, qd), "a dict"),
        (lambda robot, q, qd: stance_torques(robot, q, qd, standing.feet, {"trunk": qd}), "trunk"),
        (lambda *_: Foot("a", sole=(0.2, 0)), "shorter side"),
        (lambda *_: Foot("a", normal=(0, 0, 0)), "normal"),
        (lambda *_: Foot("a", friction=-1), "friction"),
        (lambda *_: FloatingBase("robot.urdf"), "from_urdf"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(InvalidInput, match=words):
        call(standing.robot, standing.start, np.zeros(18))
