<?xml version="1.0"?>
<!--
  Unimation PUMA 560. At q = 0 the upper arm lies along +x and the forearm points up; a positive
  q2 lowers the arm. `tool` is the bare flange. Corke's `p560` has other zeros and signs.

  Frames, link figures and efforts: Armstrong, Khatib and Burdick, IEEE ICRA 1986, as quoted in
  petercorke/robotics-toolbox-matlab. Ranges and speeds: Corke, Visual Control of Robots, 1996, as
  quoted in public code. Pedestal height and flange distance: rtb-data 2.0.0.

  So that each link is a possible body, with the joint-space dynamics unchanged: link1's mass, ixx
  and iyy are fillers, and 0.005 of ixx and of iyy is moved from link2 to link3.
  The visuals are a sketch. robot.toml has the shapes that are kept apart.
-->
<robot name="puma560">
  <material name="shell"><color rgba="0.85 0.82 0.72 1"/></material>
  <material name="drive"><color rgba="0.3 0.24 0.2 1"/></material>

  <link name="base">
    <visual>
      <origin xyz="0 0 0.01" rpy="0 0 0"/>
      <geometry><cylinder radius="0.2" length="0.02"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.3" rpy="0 0 0"/>
      <geometry><cylinder radius="0.08" length="0.56"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="joint1" type="revolute">
    <parent link="base"/>
    <child link="link1"/>
    <origin xyz="0 0 0.6718" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.792527" upper="2.792527" effort="97.6" velocity="1.92"/>
  </joint>
  <link name="link1">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="10"/>
      <inertia ixx="0.35" iyy="0.35" izz="0.35" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="0 0 0"/>
      <geometry><cylinder radius="0.09" length="0.19"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0.095 0" rpy="1.570796326795 0 0"/>
      <geometry><cylinder radius="0.075" length="0.19"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="joint2" type="revolute">
    <parent link="link1"/>
    <child link="link2"/>
    <origin xyz="0 0.2435 0" rpy="-1.570796326795 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.926991" upper="0.785398" effort="186.4" velocity="1.51"/>
  </joint>
  <link name="link2">
    <inertial>
      <origin xyz="0.068 0.006 -0.016"/>
      <mass value="17.4"/>
      <inertia ixx="0.125" iyy="0.519" izz="0.539" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="0 0 0"/>
      <geometry><cylinder radius="0.13" length="0.106"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.2159 0 0" rpy="0 0 0"/>
      <geometry><box size="0.4318 0.17 0.1"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.4318 0 0" rpy="0 0 0"/>
      <geometry><cylinder radius="0.085" length="0.106"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="joint3" type="revolute">
    <parent link="link2"/>
    <child link="link3"/>
    <origin xyz="0.4318 0 -0.0934" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.785398" upper="3.926991" effort="89.4" velocity="2.4"/>
  </joint>
  <link name="link3">
    <inertial>
      <origin xyz="0 -0.07 0.014"/>
      <mass value="4.8"/>
      <inertia ixx="0.071" iyy="0.0175" izz="0.086" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="0 0 0"/>
      <geometry><cylinder radius="0.08" length="0.08"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="-0.01 -0.175 0" rpy="0 0 0"/>
      <geometry><box size="0.11 0.35 0.075"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="joint4" type="revolute">
    <parent link="link3"/>
    <child link="link4"/>
    <origin xyz="-0.0203 -0.4331 0" rpy="1.570796326795 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-1.919862" upper="2.96706" effort="24.2" velocity="5.34"/>
  </joint>
  <link name="link4">
    <inertial>
      <origin xyz="0 0 -0.019"/>
      <mass value="0.82"/>
      <inertia ixx="0.0018" iyy="0.0018" izz="0.0013" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.05" rpy="0 0 0"/>
      <geometry><cylinder radius="0.04" length="0.07"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="joint5" type="revolute">
    <parent link="link4"/>
    <child link="link5"/>
    <origin xyz="0 0 0" rpy="-1.570796326795 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-1.745329" upper="1.745329" effort="20.1" velocity="5.09"/>
  </joint>
  <link name="link5">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.34"/>
      <inertia ixx="0.0003" iyy="0.0003" izz="0.0004" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="0 0 0"/>
      <geometry><cylinder radius="0.035" length="0.07"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="joint6" type="revolute">
    <parent link="link5"/>
    <child link="link6"/>
    <origin xyz="0 0 0" rpy="1.570796326795 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-4.642576" upper="4.642576" effort="21.3" velocity="5.74"/>
  </joint>
  <link name="link6">
    <inertial>
      <origin xyz="0 0 0.032"/>
      <mass value="0.09"/>
      <inertia ixx="0.00015" iyy="0.00015" izz="0.00004" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.0429" rpy="0 0 0"/>
      <geometry><cylinder radius="0.025" length="0.0258"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="tool_joint" type="fixed">
    <parent link="link6"/>
    <child link="tool"/>
    <origin xyz="0 0 0.0558" rpy="0 0 0"/>
  </joint>
  <link name="tool"/>
</robot>
