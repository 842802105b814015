<?xml version="1.0"?>
<!--
  A five-bar that hangs in the y-z plane. Its motors are 0.30 m apart, its cranks 0.25 m long and
  its rods 0.35 m. At q = 0 a crank points down, and a positive q swings it outward.
  five_bar.toml joins the two rods. All figures are made up, the masses too.
-->
<robot name="five_bar">
  <material name="frame"><color rgba="0.75 0.77 0.8 1"/></material>
  <material name="rod"><color rgba="0.2 0.2 0.22 1"/></material>

  <link name="wall">
    <visual>
      <origin xyz="-0.06 0 0.8"/>
      <geometry><box size="0.02 0.46 0.14"/></geometry>
      <material name="frame"/>
    </visual>
  </link>

  <joint name="left" type="revolute">
    <parent link="wall"/>
    <child link="left_crank"/>
    <origin xyz="0 0.15 0.8"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.15" upper="1.4" effort="20" velocity="6"/>
  </joint>
  <link name="left_crank">
    <inertial>
      <origin xyz="0 0 -0.125"/>
      <mass value="0.5"/>
      <inertia ixx="0.00263" iyy="0.00263" izz="5.62e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.125"/>
      <geometry><cylinder radius="0.015" length="0.25"/></geometry>
      <material name="frame"/>
    </visual>
    <visual>
      <origin xyz="-0.02 0 0" rpy="0 1.5707963268 0"/>
      <geometry><cylinder radius="0.045" length="0.06"/></geometry>
      <material name="rod"/>
    </visual>
  </link>

  <joint name="left_elbow" type="continuous">
    <parent link="left_crank"/>
    <child link="left_rod"/>
    <origin xyz="0 0 -0.25"/>
    <axis xyz="-1 0 0"/>
  </joint>
  <link name="left_rod">
    <inertial>
      <origin xyz="0 0 -0.175"/>
      <mass value="0.3"/>
      <inertia ixx="0.00307" iyy="0.00307" izz="1.5e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.175"/>
      <geometry><cylinder radius="0.01" length="0.35"/></geometry>
      <material name="rod"/>
    </visual>
  </link>

  <joint name="left_end_mount" type="fixed">
    <parent link="left_rod"/>
    <child link="left_end"/>
    <origin xyz="0 0 -0.35"/>
  </joint>
  <link name="left_end"/>

  <joint name="right" type="revolute">
    <parent link="wall"/>
    <child link="right_crank"/>
    <origin xyz="0 -0.15 0.8"/>
    <axis xyz="-1 0 0"/>
    <limit lower="-0.15" upper="1.4" effort="20" velocity="6"/>
  </joint>
  <link name="right_crank">
    <inertial>
      <origin xyz="0 0 -0.125"/>
      <mass value="0.5"/>
      <inertia ixx="0.00263" iyy="0.00263" izz="5.62e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.125"/>
      <geometry><cylinder radius="0.015" length="0.25"/></geometry>
      <material name="frame"/>
    </visual>
    <visual>
      <origin xyz="-0.02 0 0" rpy="0 1.5707963268 0"/>
      <geometry><cylinder radius="0.045" length="0.06"/></geometry>
      <material name="rod"/>
    </visual>
  </link>

  <joint name="right_elbow" type="continuous">
    <parent link="right_crank"/>
    <child link="right_rod"/>
    <origin xyz="0 0 -0.25"/>
    <axis xyz="1 0 0"/>
  </joint>
  <link name="right_rod">
    <inertial>
      <origin xyz="0 0 -0.175"/>
      <mass value="0.3"/>
      <inertia ixx="0.00307" iyy="0.00307" izz="1.5e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.175"/>
      <geometry><cylinder radius="0.01" length="0.35"/></geometry>
      <material name="rod"/>
    </visual>
  </link>

  <joint name="right_end_mount" type="fixed">
    <parent link="right_rod"/>
    <child link="right_end"/>
    <origin xyz="0 0 -0.35"/>
  </joint>
  <link name="right_end"/>

  <joint name="tool_mount" type="fixed">
    <parent link="left_end"/>
    <child link="tool"/>
  </joint>
  <link name="tool">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.2"/>
      <inertia ixx="3.2e-05" iyy="3.2e-05" izz="3.2e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0"/>
      <geometry><sphere radius="0.02"/></geometry>
      <material name="frame"/>
    </visual>
  </link>
</robot>
