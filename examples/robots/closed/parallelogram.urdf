<?xml version="1.0"?>
<!--
  An arm whose upper arm and a rod beside it, both 0.4 m long, form a parallelogram. That keeps the
  elbow's bracket level, so the elbow's angle is the forearm's slope whatever the shoulder does.
  parallelogram.toml joins the rod to the bracket. All figures are made up, the masses too.
-->
<robot name="parallelogram">
  <material name="frame"><color rgba="0.75 0.77 0.8 1"/></material>
  <material name="rod"><color rgba="0.2 0.2 0.22 1"/></material>

  <link name="floor">
    <visual>
      <origin xyz="0 0 0.05"/>
      <geometry><cylinder radius="0.1" length="0.1"/></geometry>
      <material name="rod"/>
    </visual>
  </link>

  <joint name="turn" type="revolute">
    <parent link="floor"/>
    <child link="turret"/>
    <origin xyz="0 0 0.1"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.8" upper="2.8" effort="30" velocity="3"/>
  </joint>
  <link name="turret">
    <inertial>
      <origin xyz="-0.03 0 0.06"/>
      <mass value="2.5"/>
      <inertia ixx="0.007" iyy="0.012" izz="0.012" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="-0.04 0 0.07"/>
      <geometry><box size="0.22 0.12 0.14"/></geometry>
      <material name="frame"/>
    </visual>
  </link>

  <joint name="shoulder" type="revolute">
    <parent link="turret"/>
    <child link="upper_arm"/>
    <origin xyz="0 0 0.12"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.8" upper="1.2" effort="60" velocity="3"/>
  </joint>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0 0 0.2"/>
      <mass value="1.2"/>
      <inertia ixx="0.0162" iyy="0.0162" izz="0.000375" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.2"/>
      <geometry><cylinder radius="0.025" length="0.4"/></geometry>
      <material name="frame"/>
    </visual>
  </link>

  <joint name="level" type="continuous">
    <parent link="upper_arm"/>
    <child link="bracket"/>
    <origin xyz="0 0 0.4"/>
    <axis xyz="0 1 0"/>
  </joint>
  <link name="bracket">
    <inertial>
      <origin xyz="-0.02 0 0"/>
      <mass value="0.9"/>
      <inertia ixx="0.0009" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="-0.05 0 0"/>
      <geometry><box size="0.18 0.07 0.06"/></geometry>
      <material name="rod"/>
    </visual>
  </link>

  <joint name="socket_mount" type="fixed">
    <parent link="bracket"/>
    <child link="socket"/>
    <origin xyz="-0.12 0 0" rpy="1.5707963268 0 0"/>
  </joint>
  <link name="socket"/>

  <joint name="elbow" type="revolute">
    <parent link="bracket"/>
    <child link="forearm"/>
    <origin xyz="0 0 0" rpy="0 1.5707963268 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1" upper="1.2" effort="30" velocity="3"/>
  </joint>
  <link name="forearm">
    <inertial>
      <origin xyz="0 0 0.2"/>
      <mass value="0.8"/>
      <inertia ixx="0.0107" iyy="0.0107" izz="0.00016" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.2"/>
      <geometry><cylinder radius="0.02" length="0.4"/></geometry>
      <material name="frame"/>
    </visual>
  </link>

  <joint name="tool_mount" type="fixed">
    <parent link="forearm"/>
    <child link="tool"/>
    <origin xyz="0 0 0.4"/>
  </joint>
  <link name="tool"/>

  <joint name="rod_pivot" type="continuous">
    <parent link="turret"/>
    <child link="rod"/>
    <origin xyz="-0.12 0 0.12"/>
    <axis xyz="0 1 0"/>
  </joint>
  <link name="rod">
    <inertial>
      <origin xyz="0 0 0.2"/>
      <mass value="0.25"/>
      <inertia ixx="0.00334" iyy="0.00334" izz="8e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.2"/>
      <geometry><cylinder radius="0.008" length="0.4"/></geometry>
      <material name="rod"/>
    </visual>
  </link>

  <joint name="rod_end_mount" type="fixed">
    <parent link="rod"/>
    <child link="rod_end"/>
    <origin xyz="0 0 0.4" rpy="1.5707963268 0 0"/>
  </joint>
  <link name="rod_end"/>
</robot>
