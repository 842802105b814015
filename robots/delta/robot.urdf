<?xml version="1.0"?>
<!--
  A delta robot: the Autonox RL5-1450-6kg, reduced to three axes. At q = 0 the upper arms are
  level, and a positive q lowers one. The tree holds the platform by one rod; robot.toml joins the
  other five to it. Each rod has a universal joint at its top, so that it cannot spin.

  Lengths, masses and inertias: Alikoc et al., 2023 (testbedCIIRC/delta-robot-public). An upper arm
  is their 3.47 kg and its 0.226 kg pin, with 0.208 kg m² about the drive; its 5.33° bend is left out.
  Ours: the height, the rods' spacing, the ranges, and the moments that no motion brings into play.
  The visuals are a sketch.
-->
<robot name="delta">
  <material name="frame"><color rgba="0.75 0.77 0.8 1"/></material>
  <material name="rod"><color rgba="0.2 0.2 0.22 1"/></material>

  <link name="floor">
    <visual>
      <origin xyz="0 0 1.59" rpy="0 0 0"/>
      <geometry><cylinder radius="0.36" length="0.06"/></geometry>
      <material name="frame"/>
    </visual>
  </link>

  <joint name="joint1" type="revolute">
    <parent link="floor"/>
    <child link="arm1"/>
    <origin xyz="0.33 0 1.5" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.7" upper="1.5" effort="300" velocity="8"/>
  </joint>
  <link name="arm1">
    <inertial>
      <origin xyz="0.18739 0 0"/>
      <mass value="3.696"/>
      <inertia ixx="0.003" iyy="0.07843" izz="0.079" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.21 0 0" rpy="0 1.5707963268 0"/>
      <geometry><cylinder radius="0.03" length="0.42"/></geometry>
      <material name="frame"/>
    </visual>
    <visual>
      <origin xyz="0 0 0" rpy="1.5707963268 0 0"/>
      <geometry><cylinder radius="0.07" length="0.12"/></geometry>
      <material name="rod"/>
    </visual>
    <visual>
      <origin xyz="0.42 0 0" rpy="1.5707963268 0 0"/>
      <geometry><cylinder radius="0.015" length="0.15"/></geometry>
      <material name="frame"/>
    </visual>
  </link>
  <joint name="elbow1a" type="continuous">
    <parent link="arm1"/>
    <child link="cross1a"/>
    <origin xyz="0.42 0.075 0" rpy="0 2.20485207746 0"/>
    <axis xyz="0 1 0"/>
  </joint>
  <link name="cross1a"/>
  <joint name="swing1a" type="revolute">
    <parent link="cross1a"/>
    <child link="rod1a"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.8" upper="0.8" effort="0" velocity="0"/>
  </joint>
  <link name="rod1a">
    <inertial>
      <origin xyz="0.5275 0 0"/>
      <mass value="0.525"/>
      <inertia ixx="5.23e-05" iyy="0.043009" izz="0.043009" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.5275 0 0" rpy="0 1.5707963268 0"/>
      <geometry><cylinder radius="0.009" length="1.055"/></geometry>
      <material name="rod"/>
    </visual>
  </link>
  <joint name="elbow1b" type="continuous">
    <parent link="arm1"/>
    <child link="cross1b"/>
    <origin xyz="0.42 -0.075 0" rpy="0 2.20485207746 0"/>
    <axis xyz="0 1 0"/>
  </joint>
  <link name="cross1b"/>
  <joint name="swing1b" type="continuous">
    <parent link="cross1b"/>
    <child link="rod1b"/>
    <axis xyz="0 0 1"/>
  </joint>
  <link name="rod1b">
    <inertial>
      <origin xyz="0.5275 0 0"/>
      <mass value="0.525"/>
      <inertia ixx="5.23e-05" iyy="0.043009" izz="0.043009" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.5275 0 0" rpy="0 1.5707963268 0"/>
      <geometry><cylinder radius="0.009" length="1.055"/></geometry>
      <material name="rod"/>
    </visual>
  </link>
  <joint name="rod1b_tip" type="fixed">
    <parent link="rod1b"/>
    <child link="rod1b_end"/>
    <origin xyz="1.055 0 0" rpy="0 0 0"/>
  </joint>
  <link name="rod1b_end"/>

  <joint name="joint2" type="revolute">
    <parent link="floor"/>
    <child link="arm2"/>
    <origin xyz="-0.165 0.285788383249 1.5" rpy="0 0 2.09439510239"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.7" upper="1.5" effort="300" velocity="8"/>
  </joint>
  <link name="arm2">
    <inertial>
      <origin xyz="0.18739 0 0"/>
      <mass value="3.696"/>
      <inertia ixx="0.003" iyy="0.07843" izz="0.079" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.21 0 0" rpy="0 1.5707963268 0"/>
      <geometry><cylinder radius="0.03" length="0.42"/></geometry>
      <material name="frame"/>
    </visual>
    <visual>
      <origin xyz="0 0 0" rpy="1.5707963268 0 0"/>
      <geometry><cylinder radius="0.07" length="0.12"/></geometry>
      <material name="rod"/>
    </visual>
    <visual>
      <origin xyz="0.42 0 0" rpy="1.5707963268 0 0"/>
      <geometry><cylinder radius="0.015" length="0.15"/></geometry>
      <material name="frame"/>
    </visual>
  </link>
  <joint name="elbow2a" type="continuous">
    <parent link="arm2"/>
    <child link="cross2a"/>
    <origin xyz="0.42 0.075 0" rpy="0 2.20485207746 0"/>
    <axis xyz="0 1 0"/>
  </joint>
  <link name="cross2a"/>
  <joint name="swing2a" type="revolute">
    <parent link="cross2a"/>
    <child link="rod2a"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.8" upper="0.8" effort="0" velocity="0"/>
  </joint>
  <link name="rod2a">
    <inertial>
      <origin xyz="0.5275 0 0"/>
      <mass value="0.525"/>
      <inertia ixx="5.23e-05" iyy="0.043009" izz="0.043009" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.5275 0 0" rpy="0 1.5707963268 0"/>
      <geometry><cylinder radius="0.009" length="1.055"/></geometry>
      <material name="rod"/>
    </visual>
  </link>
  <joint name="rod2a_tip" type="fixed">
    <parent link="rod2a"/>
    <child link="rod2a_end"/>
    <origin xyz="1.055 0 0" rpy="0 0 0"/>
  </joint>
  <link name="rod2a_end"/>
  <joint name="elbow2b" type="continuous">
    <parent link="arm2"/>
    <child link="cross2b"/>
    <origin xyz="0.42 -0.075 0" rpy="0 2.20485207746 0"/>
    <axis xyz="0 1 0"/>
  </joint>
  <link name="cross2b"/>
  <joint name="swing2b" type="continuous">
    <parent link="cross2b"/>
    <child link="rod2b"/>
    <axis xyz="0 0 1"/>
  </joint>
  <link name="rod2b">
    <inertial>
      <origin xyz="0.5275 0 0"/>
      <mass value="0.525"/>
      <inertia ixx="5.23e-05" iyy="0.043009" izz="0.043009" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.5275 0 0" rpy="0 1.5707963268 0"/>
      <geometry><cylinder radius="0.009" length="1.055"/></geometry>
      <material name="rod"/>
    </visual>
  </link>
  <joint name="rod2b_tip" type="fixed">
    <parent link="rod2b"/>
    <child link="rod2b_end"/>
    <origin xyz="1.055 0 0" rpy="0 0 0"/>
  </joint>
  <link name="rod2b_end"/>

  <joint name="joint3" type="revolute">
    <parent link="floor"/>
    <child link="arm3"/>
    <origin xyz="-0.165 -0.285788383249 1.5" rpy="0 0 4.18879020479"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.7" upper="1.5" effort="300" velocity="8"/>
  </joint>
  <link name="arm3">
    <inertial>
      <origin xyz="0.18739 0 0"/>
      <mass value="3.696"/>
      <inertia ixx="0.003" iyy="0.07843" izz="0.079" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.21 0 0" rpy="0 1.5707963268 0"/>
      <geometry><cylinder radius="0.03" length="0.42"/></geometry>
      <material name="frame"/>
    </visual>
    <visual>
      <origin xyz="0 0 0" rpy="1.5707963268 0 0"/>
      <geometry><cylinder radius="0.07" length="0.12"/></geometry>
      <material name="rod"/>
    </visual>
    <visual>
      <origin xyz="0.42 0 0" rpy="1.5707963268 0 0"/>
      <geometry><cylinder radius="0.015" length="0.15"/></geometry>
      <material name="frame"/>
    </visual>
  </link>
  <joint name="elbow3a" type="continuous">
    <parent link="arm3"/>
    <child link="cross3a"/>
    <origin xyz="0.42 0.075 0" rpy="0 2.20485207746 0"/>
    <axis xyz="0 1 0"/>
  </joint>
  <link name="cross3a"/>
  <joint name="swing3a" type="revolute">
    <parent link="cross3a"/>
    <child link="rod3a"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.8" upper="0.8" effort="0" velocity="0"/>
  </joint>
  <link name="rod3a">
    <inertial>
      <origin xyz="0.5275 0 0"/>
      <mass value="0.525"/>
      <inertia ixx="5.23e-05" iyy="0.043009" izz="0.043009" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.5275 0 0" rpy="0 1.5707963268 0"/>
      <geometry><cylinder radius="0.009" length="1.055"/></geometry>
      <material name="rod"/>
    </visual>
  </link>
  <joint name="rod3a_tip" type="fixed">
    <parent link="rod3a"/>
    <child link="rod3a_end"/>
    <origin xyz="1.055 0 0" rpy="0 0 0"/>
  </joint>
  <link name="rod3a_end"/>
  <joint name="elbow3b" type="continuous">
    <parent link="arm3"/>
    <child link="cross3b"/>
    <origin xyz="0.42 -0.075 0" rpy="0 2.20485207746 0"/>
    <axis xyz="0 1 0"/>
  </joint>
  <link name="cross3b"/>
  <joint name="swing3b" type="continuous">
    <parent link="cross3b"/>
    <child link="rod3b"/>
    <axis xyz="0 0 1"/>
  </joint>
  <link name="rod3b">
    <inertial>
      <origin xyz="0.5275 0 0"/>
      <mass value="0.525"/>
      <inertia ixx="5.23e-05" iyy="0.043009" izz="0.043009" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.5275 0 0" rpy="0 1.5707963268 0"/>
      <geometry><cylinder radius="0.009" length="1.055"/></geometry>
      <material name="rod"/>
    </visual>
  </link>
  <joint name="rod3b_tip" type="fixed">
    <parent link="rod3b"/>
    <child link="rod3b_end"/>
    <origin xyz="1.055 0 0" rpy="0 0 0"/>
  </joint>
  <link name="rod3b_end"/>

  <!-- The ball joint at the end of rod1a, as three hinges, of which the middle one stays at zero. -->
  <joint name="ball_z" type="continuous">
    <parent link="rod1a"/>
    <child link="ball1"/>
    <origin xyz="1.055 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
  </joint>
  <link name="ball1"/>
  <joint name="ball_x" type="continuous">
    <parent link="ball1"/>
    <child link="ball2"/>
    <axis xyz="1 0 0"/>
  </joint>
  <link name="ball2"/>
  <joint name="ball_y" type="continuous">
    <parent link="ball2"/>
    <child link="platform"/>
    <origin xyz="0 0 0" rpy="0 -2.20485207746 0"/>
    <axis xyz="0 1 0"/>
  </joint>
  <link name="platform">
    <inertial>
      <origin xyz="-0.125 -0.075 0"/>
      <mass value="2.916"/>
      <inertia ixx="0.015" iyy="0.015" izz="0.029" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="-0.125 -0.075 0" rpy="0 0 0"/>
      <geometry><cylinder radius="0.14" length="0.02"/></geometry>
      <material name="frame"/>
    </visual>
  </link>
  <joint name="socket1b_mount" type="fixed">
    <parent link="platform"/>
    <child link="socket1b"/>
    <origin xyz="0 -0.15 0" rpy="0 0 0"/>
  </joint>
  <link name="socket1b"/>
  <joint name="socket2a_mount" type="fixed">
    <parent link="platform"/>
    <child link="socket2a"/>
    <origin xyz="-0.252451905284 -0.004246824527 0" rpy="0 0 0"/>
  </joint>
  <link name="socket2a"/>
  <joint name="socket2b_mount" type="fixed">
    <parent link="platform"/>
    <child link="socket2b"/>
    <origin xyz="-0.122548094716 0.070753175473 0" rpy="0 0 0"/>
  </joint>
  <link name="socket2b"/>
  <joint name="socket3a_mount" type="fixed">
    <parent link="platform"/>
    <child link="socket3a"/>
    <origin xyz="-0.122548094716 -0.220753175473 0" rpy="0 0 0"/>
  </joint>
  <link name="socket3a"/>
  <joint name="socket3b_mount" type="fixed">
    <parent link="platform"/>
    <child link="socket3b"/>
    <origin xyz="-0.252451905284 -0.145753175473 0" rpy="0 0 0"/>
  </joint>
  <link name="socket3b"/>
  <joint name="tool_mount" type="fixed">
    <parent link="platform"/>
    <child link="tool"/>
    <origin xyz="-0.125 -0.075 -0.01" rpy="3.14159265359 0 0"/>
  </joint>
  <link name="tool"/>
</robot>
