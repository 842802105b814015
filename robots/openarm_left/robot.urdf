<?xml version="1.0"?>
<!--
  Enactic OpenArm 1.0, left arm, with the parallel gripper. It fits neither the right arm nor 2.0.
  `base` is the foot of the maker's stand; `tool` is the grasp point, z out of the gripper.
  link7 includes the hand and two closed fingers. The position limits are the mechanical stops;
  effort and velocity are the drives' peak torque and no-load speed.

  Figures: enactic/openarm_description, v1.urdf at f37cb21 (Apache-2.0). The mount is the
  mirror image of `openarm`'s, which is from 0b126fd and differs from f37cb21 by 1 mm in y and z.
  The visuals are a sketch. robot.toml has the shapes that are kept apart.
-->
<robot name="openarm_left">
  <material name="shell"><color rgba="0.88 0.89 0.9 1"/></material>
  <material name="drive"><color rgba="0.2 0.22 0.25 1"/></material>

  <link name="base">
    <visual>
      <origin xyz="-0.03 0 0.004" rpy="0 0 0"/>
      <geometry><box size="0.25 0.19 0.008"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.375" rpy="0 0 0"/>
      <geometry><box size="0.06 0.06 0.75"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="mount" type="fixed">
    <parent link="base"/>
    <child link="link0"/>
    <origin xyz="0 0.03 0.697" rpy="-1.5708 0 0"/>
  </joint>
  <link name="link0">
    <inertial>
      <origin xyz="-0.0009483363 -0.0001580207 0.0307686"/>
      <mass value="1.143228"/>
      <inertia ixx="0.001128" iyy="0.000962" izz="0.00147"
               ixy="4e-06" ixz="-3.3e-05" iyz="7e-06"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.0312" rpy="0 0 0"/>
      <geometry><cylinder radius="0.036" length="0.0625"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="joint1" type="revolute">
    <parent link="link0"/>
    <child link="link1"/>
    <origin xyz="0 0 0.0625" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.490659" upper="1.396263" effort="40" velocity="16.754666"/>
  </joint>
  <link name="link1">
    <inertial>
      <origin xyz="0.001146766 -3.319988e-05 0.05395284"/>
      <mass value="1.141668"/>
      <inertia ixx="0.001567" iyy="0.001273" izz="0.001016"
               ixy="1e-06" ixz="-2.9e-05" iyz="-1e-06"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.0055" rpy="0 0 0"/>
      <geometry><cylinder radius="0.046" length="0.011"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.01 0 0.06" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.046" length="0.07"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="joint2" type="revolute">
    <parent link="link1"/>
    <child link="link2"/>
    <origin xyz="-0.0301 0 0.06" rpy="-1.570796326795 0 0"/>
    <axis xyz="-1 0 0"/>
    <limit lower="-3.316125" upper="0.174533" effort="40" velocity="16.754666"/>
  </joint>
  <link name="link2">
    <inertial>
      <origin xyz="0.008396292 2.01451e-08 0.03256649"/>
      <mass value="0.2775093"/>
      <inertia ixx="0.000359" iyy="0.000376" izz="0.000232"
               ixy="-1e-06" ixz="-0.000109" iyz="-1e-06"/>
    </inertial>
    <visual>
      <origin xyz="-0.008 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.044" length="0.016"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="-0.008 0 0.033" rpy="0 0 0"/>
      <geometry><box size="0.016 0.056 0.066"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.03 0 0.0585" rpy="0 0 0"/>
      <geometry><cylinder radius="0.032" length="0.015"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="joint3" type="revolute">
    <parent link="link2"/>
    <child link="link3"/>
    <origin xyz="0.0301 0 0.06625" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-1.570796" upper="1.570796" effort="27" velocity="5.445426"/>
  </joint>
  <link name="link3">
    <inertial>
      <origin xyz="-0.002104752 0.0005549085 0.09047471"/>
      <mass value="1.073863"/>
      <inertia ixx="0.004372" iyy="0.004319" izz="0.000661"
               ixy="1e-06" ixz="1.1e-05" iyz="-3.6e-05"/>
    </inertial>
    <visual>
      <origin xyz="-0.002 0 0.065" rpy="0 0 0"/>
      <geometry><cylinder radius="0.028" length="0.13"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.15375" rpy="0 1.5708 1.5708"/>
      <geometry><cylinder radius="0.028" length="0.064"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="joint4" type="revolute">
    <parent link="link3"/>
    <child link="link4"/>
    <origin xyz="0 0.0315 0.15375" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="0" upper="2.443461" effort="27" velocity="5.445426"/>
  </joint>
  <link name="link4">
    <inertial>
      <origin xyz="-0.002900683 -0.03030576 0.06339637"/>
      <mass value="0.6348535"/>
      <inertia ixx="0.000623" iyy="0.000511" izz="0.000334"
               ixy="-1e-06" ixz="-1.9e-05" iyz="3.8e-05"/>
    </inertial>
    <visual>
      <origin xyz="0 -0.0315 0" rpy="0 1.5708 1.5708"/>
      <geometry><cylinder radius="0.028" length="0.077"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 -0.0315 0.058" rpy="0 0 0"/>
      <geometry><cylinder radius="0.031" length="0.076"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="joint5" type="revolute">
    <parent link="link4"/>
    <child link="link5"/>
    <origin xyz="0 -0.0315 0.0955" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-1.570796" upper="1.570796" effort="7" velocity="20.943946"/>
  </joint>
  <link name="link5">
    <inertial>
      <origin xyz="-0.003049665 -0.0008866902 0.0430798"/>
      <mass value="0.6156588"/>
      <inertia ixx="0.000423" iyy="0.000445" izz="0.000324"
               ixy="8e-06" ixz="6e-06" iyz="6e-06"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.0385" rpy="0 0 0"/>
      <geometry><cylinder radius="0.033" length="0.073"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.1015" rpy="0 0 0"/>
      <geometry><box size="0.07 0.02 0.053"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="joint6" type="revolute">
    <parent link="link5"/>
    <child link="link6"/>
    <origin xyz="0.0375 0 0.1205" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.785398" upper="0.785398" effort="7" velocity="20.943946"/>
  </joint>
  <link name="link6">
    <inertial>
      <origin xyz="-0.03713659 -0.0003323053 -9.498375e-05"/>
      <mass value="0.4752028"/>
      <inertia ixx="0.000143" iyy="0.000157" izz="0.000159"
               ixy="-1e-06" ixz="1e-06" iyz="-1e-06"/>
    </inertial>
    <visual>
      <origin xyz="-0.0375 0 0" rpy="0 1.5708 1.5708"/>
      <geometry><cylinder radius="0.028" length="0.056"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="joint7" type="revolute">
    <parent link="link6"/>
    <child link="link7"/>
    <origin xyz="-0.0375 0 0" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-1.570796" upper="1.570796" effort="7" velocity="20.943946"/>
  </joint>
  <link name="link7">
    <inertial>
      <origin xyz="0.0007474804 -0.008871937 0.08166621"/>
      <mass value="0.665028"/>
      <inertia ixx="0.001119613" iyy="0.0007748556" izz="0.000576951"
               ixy="-3.004538e-06" ixz="-1.651349e-05" iyz="-0.0001586669"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.0205" rpy="0 0 0"/>
      <geometry><cylinder radius="0.01" length="0.041"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.0675" rpy="0 0 0"/>
      <geometry><cylinder radius="0.028" length="0.053"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="tool_joint" type="fixed">
    <parent link="link7"/>
    <child link="tool"/>
    <origin xyz="0 0 0.186" rpy="0 0 0"/>
  </joint>
  <link name="tool">
    <visual>
      <origin xyz="0 -0.015 -0.03" rpy="0 0 0"/>
      <geometry><box size="0.02 0.01 0.08"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0.015 -0.03" rpy="0 0 0"/>
      <geometry><box size="0.02 0.01 0.08"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0 -0.081" rpy="0 0 0"/>
      <geometry><box size="0.02 0.166 0.022"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
</robot>
