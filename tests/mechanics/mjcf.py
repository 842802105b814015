"""MJCF files for tests, with made-up figures."""

import trimesh

ARM = """<mujoco model="odd arm">
  <compiler meshdir="meshes" eulerseq="zyx"/>
  <default>
    <joint armature="0.02" damping="0.3" frictionloss="0.1"/>
    <default class="strong"><joint armature="0.2" range="-120 150"/></default>
    <default class="finger"><joint type="slide" axis="0 1 0" armature="0"/></default>
  </default>
  <asset><mesh name="block" file="block.stl" scale="0.1 0.05 0.2"/></asset>
  <worldbody>
    <geom name="foot" type="cylinder" size="0.08 0.04" pos="0.1 0 0.04"/>
    <body name="shoulder" pos="0.1 0 0.1" euler="20 0 5" childclass="strong">
      <joint name="pan" axis="0 0 1" ref="30"/>
      <geom type="box" size="0.04 0.05 0.06" euler="10 20 30"/>
      <body pos="0 0.05 0.1" xyaxes="0 0 -1 0 1 0">
        <joint name="lift" axis="0 1 0" pos="0.02 0 0.03" ref="-40"/>
        <geom type="capsule" fromto="0 0 0 -0.3 0 0.02" size="0.03"/>
        <body name="forearm" pos="-0.3 0 0" childclass="main">
          <joint name="elbow" axis="0 1 0.1" pos="0 0.01 0.02" range="-150 150"/>
          <joint name="reach" type="slide" axis="-1 0 0" pos="1 2 3" ref="0.05" range="0 0.2"/>
          <joint axis="1 0 0" pos="-0.1 0.02 0"/>
          <geom type="mesh" mesh="block" pos="-0.1 0 0" density="400"/>
          <body name="hand" pos="-0.2 0 0">
            <inertial pos="0 0.01 0.02" mass="0.4" fullinertia="3e-3 4e-3 5e-3 2e-4 -3e-4 1e-4"/>
            <joint name="wrist" axis="0 0 1" range="-100 100"/>
            <site name="attachment_site" pos="-0.05 0 0.01" quat="1 2 3 4"/>
            <site name="hand" pos="0 0.1 0"/>
            <site pos="0 0.2 0"/>
            <body name="pad_a" pos="-0.04 0.01 0" childclass="finger">
              <joint name="a" range="0 0.04"/><geom type="ellipsoid" size="0.03 0.005 0.01"/>
            </body>
            <body name="pad_b" pos="-0.04 -0.01 0" childclass="finger">
              <joint name="b" range="-0.04 0.04" ref="0.002"/><geom size="0.01"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <equality><joint joint1="b" joint2="a" polycoef="0.001 -1 0 0 0"/></equality>
  <actuator>
    <motor joint="pan" gear="40" ctrlrange="-1 1" armature="1e-4" damping="1e-3"/>
    <position joint="lift" kp="100" ctrlrange="-1 1" forcerange="-50 50"/>
    <motor joint="elbow" ctrlrange="-25 25"/>
    <motor joint="reach" ctrlrange="-80 80"/>
    <motor joint="wrist" ctrlrange="-6 6"/>
  </actuator>
  <keyframe><key name="home" qpos="0.1 0.2 1.1 0.1 0.4 0.5 0 0.003"/></keyframe>
</mujoco>"""
JOINTS = "pan", "lift", "elbow", "reach", "joint5", "wrist"
HOME = 0.1, 0.2, 1.1, 0.1, 0.4, 0.5

# Its loose cube comes first, so that the arm's positions are not the first of qpos.
SCENE = """<mujoco>
  <option gravity="1 2 -9"/>
  <worldbody>
    <geom type="plane" size="2 2 0.1"/>
    <geom name="table" type="box" size="0.6 0.4 0.02" pos="0.4 0 -0.02"/>
    <body name="cube" pos="0.4 0 0.02"><freejoint/><geom type="box" size="0.02 0.02 0.02"/></body>
    <body name="post" pos="0.5 0.2 0.05"><geom type="cylinder" size="0.01 0.05"/></body>
    <body name="target" mocap="true" pos="0.1 0 0.1"><geom size="0.02"/></body>
  </worldbody>
  <include file="arm.xml"/>
  <equality><weld body1="target" body2="hand"/></equality>
</mujoco>"""


def write_arm(folder, text=ARM):
    """The path of arm.xml, written with its mesh."""
    (folder / "meshes").mkdir(parents=True, exist_ok=True)
    corners = [(0, 0, 0), (2, 0, 0.1), (0.3, 1, 0), (0.1, 0.2, 0.5), (1, 1, 0.4)]
    faces = [(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 4), (1, 4, 3), (2, 3, 4)]
    trimesh.Trimesh(corners, faces).export(folder / "meshes" / "block.stl")
    (folder / "arm.xml").write_text(text, encoding="utf-8")
    return folder / "arm.xml"


def write_scene(folder):
    write_arm(folder, ARM.replace('qpos="', 'qpos="0.4 0 0.02 1 0 0 0 '))
    (folder / "scene.xml").write_text(SCENE)
    return folder / "scene.xml"
