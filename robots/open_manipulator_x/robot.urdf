<?xml version="1.0"?>
<!--
  ROBOTIS OpenMANIPULATOR-X. `tool` is the maker's end-effector frame, x out of the gripper.
  link1 here is the maker's link2, and link4 includes the gripper. Effort and velocity are the
  drives' stall torque and no-load speed at 12 V.

  Figures: ROBOTIS-GIT/open_manipulator 4.1.1, with joint1's height from 2.0.1 (Apache-2.0).
  The visuals are a sketch. robot.toml has the shapes that are kept apart.
-->
<robot name="open_manipulator_x">
  <material name="shell"><color rgba="0.88 0.89 0.9 1"/></material>
  <material name="drive"><color rgba="0.2 0.22 0.25 1"/></material>

  <link name="base">
    <visual>
      <origin xyz="0 0 0.018" rpy="0 0 0"/>
      <geometry><box size="0.046 0.028 0.036"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="joint1" type="revolute">
    <parent link="base"/>
    <child link="link1"/>
    <origin xyz="0.012 0 0.017" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.141592" upper="3.141592" effort="4.1" velocity="4.8"/>
  </joint>
  <link name="link1">
    <inertial>
      <origin xyz="-0.0003018487 0.0005404368 0.04743346"/>
      <mass value="0.09840684"/>
      <inertia ixx="3.454342e-05" iyy="3.268933e-05" izz="1.885032e-05"
               ixy="-1.60311e-08" ixz="-3.837515e-07" iyz="2.851193e-08"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.03925" rpy="0 0 0"/>
      <geometry><box size="0.028 0.034 0.0405"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.0595" rpy="0 1.5708 1.5708"/>
      <geometry><cylinder radius="0.02" length="0.034"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="joint2" type="revolute">
    <parent link="link1"/>
    <child link="link2"/>
    <origin xyz="0 0 0.0595" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.5" upper="1.5" effort="4.1" velocity="4.8"/>
  </joint>
  <link name="link2">
    <inertial>
      <origin xyz="0.01030839 0.0003774336 0.101702"/>
      <mass value="0.1385092"/>
      <inertia ixx="0.0003305538" iyy="0.0003429045" izz="6.03465e-05"
               ixy="-9.794098e-08" ixz="-3.850571e-05" iyz="-1.571752e-06"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="0 1.5708 1.5708"/>
      <geometry><cylinder radius="0.018" length="0.048"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.064" rpy="0 0 0"/>
      <geometry><cylinder radius="0.011" length="0.128"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.012 0 0.128" rpy="0 0 0"/>
      <geometry><box size="0.046 0.034 0.028"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="joint3" type="revolute">
    <parent link="link2"/>
    <child link="link3"/>
    <origin xyz="0.024 0 0.128" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.5" upper="1.4" effort="4.1" velocity="4.8"/>
  </joint>
  <link name="link3">
    <inertial>
      <origin xyz="0.09090959 0.0003892982 0.0002241328"/>
      <mass value="0.1327456"/>
      <inertia ixx="3.065418e-05" iyy="0.0002423029" izz="0.0002515506"
               ixy="-1.276416e-06" ixz="-2.687442e-07" iyz="1.155955e-08"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="0 1.5708 1.5708"/>
      <geometry><cylinder radius="0.018" length="0.048"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0.062 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.011" length="0.124"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.112 0 0" rpy="0 0 0"/>
      <geometry><box size="0.046 0.034 0.028"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="joint4" type="revolute">
    <parent link="link3"/>
    <child link="link4"/>
    <origin xyz="0.124 0 0" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.7" upper="1.97" effort="4.1" velocity="4.8"/>
  </joint>
  <link name="link4">
    <inertial>
      <origin xyz="0.04472292 3.633281e-07 0.0087915"/>
      <mass value="0.1452757"/>
      <inertia ixx="8.390949e-05" iyy="8.090999e-05" izz="9.878213e-05"
               ixy="2.72447e-11" ixz="-3.565459e-07" iyz="-6.477575e-12"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="0 1.5708 1.5708"/>
      <geometry><cylinder radius="0.018" length="0.048"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0.031 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.011" length="0.062"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.0445 0 0.012" rpy="0 0 0"/>
      <geometry><box size="0.035 0.028 0.046"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="tool_joint" type="fixed">
    <parent link="link4"/>
    <child link="tool"/>
    <origin xyz="0.126 0 0" rpy="0 0 0"/>
  </joint>
  <link name="tool">
    <visual>
      <origin xyz="-0.0185 -0.015 0" rpy="0 0 0"/>
      <geometry><box size="0.079 0.006 0.02"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="-0.0185 0.015 0" rpy="0 0 0"/>
      <geometry><box size="0.079 0.006 0.02"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="-0.061 0 0" rpy="0 0 0"/>
      <geometry><box size="0.006 0.128 0.036"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
</robot>
