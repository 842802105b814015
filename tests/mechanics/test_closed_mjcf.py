"""An MJCF's equalities close the chain that MuJoCo makes of the same file."""

import mujoco
import numpy as np
import pytest

from benchmarks.reference import error
from controlsvc import Model
from controlsvc.errors import ModelError
from controlsvc.mechanics import ClosedChain, read_urdf
from controlsvc.robot import build_model, load_robot
from controlsvc.testing import Lockstep
from tests.cli.shell import controlsvc
from tests.mechanics.closed import states

# A five-bar in a tilted plane, drawn closed at (0, 0, -0.5) in it. Its left leg is on a stand.
FIVE_BAR = """<mujoco>
  <default><joint axis="1 0 0" armature="0.01"/><geom type="capsule" size="0.01"/></default>
  <worldbody><frame pos="0.1 0.2 1" euler="5 10 0">
    <body name="stand" pos="0 0.1 0"><body name="left">
      <joint name="left" range="-40 60" ref="10"/><geom fromto="0 0 0 0 0.15 -0.25"/>
      <body name="left_rod" pos="0 0.15 -0.25">
        <joint name="left_elbow" ref="-30"/><geom fromto="0 0 0 0 -0.25 -0.25"/>
        <site name="left_end" pos="0 -0.25 -0.25" euler="20 30 40"/>
        {left}
      </body>
    </body></body>
    <body name="right" pos="0 -0.1 0">
      <joint name="right" range="-50 50"/><geom fromto="0 0 0 0 -0.15 -0.25"/>
      <body name="right_rod" pos="0 -0.15 -0.25" euler="90 0 0">
        <joint name="right_elbow"/><geom fromto="0 0 0 0 -0.25 -0.25"/>
        <site name="right_end" pos="0 -0.25 -0.25"/>
        <site name="attachment" pos="0 -0.26 -0.26"/>
        {right}
      </body>
    </body>
  </frame></worldbody>
  <equality>{equality}</equality>
  <actuator>
    <motor joint="left" ctrlrange="-20 20"/><motor joint="right" ctrlrange="-20 20"/>
  </actuator>
  {more}
</mujoco>"""
HINGE = """<body name="hinge" pos="0 -0.25 -0.25"><joint name="hinge"/>
  <geom fromto="0 0 0 0 0.05 0"/><site name="hinge_end" euler="20 30 40"/></body>"""
CONNECT = '<connect body1="left_rod" body2="right_rod" anchor="0 -0.25 -0.25"/>'


def five_bar(equality=CONNECT, left="", right="", more=""):
    return FIVE_BAR.format(equality=equality, left=left, right=right, more=more)


# A crank and a rocker, whose far end is pinned to a body that has no joint.
FOUR_BAR = """<mujoco>
  <default><joint axis="0 1 0"/><geom type="capsule" size="0.01"/></default>
  <worldbody>
    <body name="post" pos="0.3 0 0" euler="0 0 90"><site name="foot" pos="0 0 0.1"/></body>
    <body><joint name="crank"/><geom fromto="0 0 0 0 0 0.3"/>
      <body pos="0 0 0.3"><joint name="knee"/><geom fromto="0 0 0 0.4 0 0.1"/>
        <body name="rocker" pos="0.4 0 0.1"><joint name="hip"/><geom fromto="0 0 0 -0.1 0 -0.3"/>
          <site name="toe" pos="-0.1 0 -0.3"/>
    </body></body></body>
  </worldbody>
  <equality>{}</equality>
  <actuator><motor joint="crank"/></actuator>
</mujoco>"""
GEARED = """<mujoco>
  <default><joint axis="0 1 0" armature="0.01"/><geom type="capsule" size="0.01"/></default>
  <worldbody><body><joint name="first" ref="20"/><geom fromto="0 0 0 0 0 0.3"/>
    <body pos="0 0 0.3"><joint name="second" ref="-10"/><geom fromto="0 0 0 0.4 0 0.1"/></body>
  </body></worldbody>
  <equality><joint joint1="second" joint2="first" polycoef="0.1 -0.5 0 0 0"/></equality>
  <actuator><motor joint="{}"/></actuator>
</mujoco>"""
BOTH = ("left", "right")
FILES = {
    "connect by bodies": (five_bar(), BOTH),
    "connect by sites": (five_bar('<connect site1="left_end" site2="right_end"/>'), BOTH),
    "weld by bodies": (
        five_bar('<weld body1="right_rod" body2="hinge" anchor="0.1 0.2 0.3"/>', left=HINGE),
        BOTH,
    ),
    "weld by sites": (five_bar('<weld site1="left_end" site2="hinge_end"/>', right=HINGE), BOTH),
    "weld without torque": (
        five_bar('<weld body1="right_rod" body2="left_rod" anchor="0 -.25 -.25" torquescale="0"/>'),
        BOTH,
    ),
    "to the world": (FOUR_BAR.format('<connect body1="rocker" anchor="-0.1 0 -0.3"/>'), ("crank",)),
    "to a fixed body": (FOUR_BAR.format('<connect site1="foot" site2="toe"/>'), ("crank",)),
    "a joint follows": (GEARED.format("first"), ("first",)),
    "the follower has the drive": (GEARED.format("second"), ("second",)),
}


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "closed.xml").write_text(text)
        return tmp_path / "closed.xml"

    return write


@pytest.mark.parametrize(("text", "driven"), FILES.values(), ids=FILES)
def test_our_motions_keep_mujocos_equalities_and_take_its_forces(written, text, driven):
    ours, model = ClosedChain.from_urdf(written(text)), mujoco.MjModel.from_xml_string(text)
    assert (ours.joint_names, ours.warnings) == (driven, ())
    order = [model.joint(joint.name).id for joint in ours.members]
    assert sorted(order) == list(range(model.nv))
    data, model.opt.jacobian = mujoco.MjData(model), mujoco.mjtJacobian.mjJAC_DENSE
    model.opt.disableflags = mujoco.mjtDisableBit.mjDSBL_CONTACT
    for q, qd, qdd in states(ours):
        data.qpos[order], data.qvel[order], accelerations = ours.member_motion(q, qd, qdd)
        mujoco.mj_forward(model, data)
        rows, rates = data.efc_J.reshape(-1, model.nv)[: data.ne, order], ours.member_rates(q)
        assert abs(data.efc_pos[: data.ne]).max() < 1e-9
        assert abs(rows @ rates).max() < 1e-9
        assert np.linalg.matrix_rank(rows, 1e-8) == model.nv - len(driven)
        data.qacc[order], inertial = accelerations, np.zeros(model.nv)
        mujoco.mj_mulM(model, data, inertial, data.qacc)
        expected = (inertial + data.qfrc_bias)[order] @ rates
        assert error(ours.inverse_dynamics(q, qd, qdd), expected) < 1e-9


def test_the_keyframe_home_chooses_the_branch_and_else_the_drawing_does(written):
    def height(more):
        robot = load_robot(written(five_bar(more=more)))
        return build_model(robot).pose(robot.per_joint("home"), "left_end").position[2]

    assert height("") == pytest.approx(0.51, abs=0.02)
    assert height('<keyframe><key name="home" qpos="0.17 -2.1 0 1.57"/></keyframe>') > 0.95


def test_a_bare_closed_mjcf_finds_its_tool_and_moves_it(written):
    path = written(five_bar())
    assert load_robot(path).settings.tool == "attachment"
    with Lockstep(path) as arm:
        arm.enable()
        home = arm.state().pose.position
        arm.move_joints(arm.state().q + np.array([0.2, -0.2]))
        assert arm.state().pose.position[2] - home[2] > 0.05


def test_init_writes_one_arm_for_a_closed_mjcf(written, tmp_path):
    report = controlsvc("init", written(five_bar()), "--json").json
    assert (report["joints"], report["groups"], report["shapes"]) == (list(BOTH), {}, 0)
    assert "closed chain gets no collision shapes" in report["notes"][0]
    model = build_model(load_robot(tmp_path / "robot.toml"))
    assert (model.joint_names, len(model.members)) == (BOTH, 4)


def test_a_closed_mjcf_can_be_a_group(written, tmp_path):
    controlsvc("init", written(five_bar()))
    groups = "".join(f'[groups.{name}]\nrobot = "robot.toml"\n' for name in "ab")
    (tmp_path / "pair.toml").write_text(f'format = 1\nname = "pair"\n{groups}')
    model = build_model(load_robot(tmp_path / "pair.toml"))
    assert (len(model.joints), len(model.members), len(model.loops)) == (4, 8, 2)


def test_friction_in_a_passive_joint_is_left_out_and_told(written):
    text = five_bar().replace('name="right_elbow"', 'name="right_elbow" damping="0.1"')
    (warning,) = ClosedChain.from_urdf(written(text)).warnings
    assert "['right_elbow'] friction or damping, which is left out" in warning


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('<motor joint="right" ctrlrange="-20 20"/>', "", "too few drives, by 1"),
        ("</actuator>", '<motor joint="left_elbow"/></actuator>', "would fight"),
        ('name="right_elbow"', 'name="right_elbow" type="ball"', "'right_elbow'.*three hinges"),
    ],
)
def test_a_closed_mjcf_that_cannot_be_controlled_is_refused_by_name(written, old, new, words):
    with pytest.raises(ModelError, match=words):
        load_robot(written(five_bar().replace(old, new)))


def test_a_grippers_loops_stay_parked_and_change_neither_tool_nor_inertia(written):
    def arm(equalities):
        fingers = "".join(
            f"""<body pos="0 {y} 0"><joint name="driver{i}"/><geom fromto="0 0 0 0 0 0.05"/>
            <body pos="0 0 0.05"><joint/><geom fromto="0 0 0 0 {y} 0"/>
            <body name="link{i}" pos="0 {y} 0"><joint/><geom fromto="0 0 0 0 0 -0.05"/>
            </body></body></body>"""
            for i, y in enumerate((0.02, -0.02))
        )
        body = f'<body name="hand"><site name="tip" pos="0 0 0.1"/>{fingers}</body>'
        for axis in ("0 1 0", "1 0 0") * 2:
            own = f'<joint axis="{axis}"/><geom fromto="0 0 0 0 0 0.2"/>'
            body = f'<body pos="0 0 0.2">{own}{body}</body>'
        defaults = '<default><joint axis="1 0 0"/><geom type="capsule" size="0.01"/></default>'
        text = f"{defaults}<worldbody>{body}</worldbody><equality>{equalities}</equality>"
        return written(f"<mujoco>{text}</mujoco>")

    plain = Model.from_urdf(arm(""))
    path = arm("".join(f'<connect body1="link{i}" body2="hand" anchor="0 0 -.05"/>' for i in "01"))
    assert len(read_urdf(path).loops) == 2
    for looped in Model.from_urdf(path), build_model(load_robot(path)):
        assert (type(looped), looped.tool, len(looped.members)) == (Model, "tip", 4)
        assert error(looped.mass_matrix(np.ones(4)), plain.mass_matrix(np.ones(4))) < 1e-12


def test_a_curved_tie_is_refused_only_where_it_closes_the_chain(written):
    """Release 0.4.0 took such a joint for one with a drive, if its leader was off the chain."""
    curved = GEARED.format("first").replace("-0.5 0 0 0", "-0.5 0.2 0 0")
    curved = curved.replace('joint1="second" joint2="first"', 'joint1="first" joint2="second"')
    curved = curved.replace("<body>", '<body name="upper">').replace(
        "<body p", '<body name="end" p'
    )
    assert Model.from_urdf(written(curved), "upper").joint_names == ("first",)
    with pytest.raises(ModelError, match="straight line"):
        ClosedChain.from_urdf(written(curved), "end")
