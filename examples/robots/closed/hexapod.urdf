<?xml version="1.0"?>
<!--
  A platform on six prismatic legs, after Gough and Stewart. A leg's q is its length, from the
  universal joint on the floor to the ball on the platform. The tree holds the platform by leg 1,
  whose ball is three hinges; hexapod.toml joins the other five. All figures are made up, the
  masses too.
-->
<robot name="hexapod">
  <material name="frame"><color rgba="0.75 0.77 0.8 1"/></material>
  <material name="rod"><color rgba="0.2 0.2 0.22 1"/></material>

  <link name="floor">
    <visual>
      <origin xyz="0 0 0.02"/>
      <geometry><cylinder radius="0.34" length="0.04"/></geometry>
      <material name="frame"/>
    </visual>
  </link>

  <joint name="tilt1" type="revolute">
    <parent link="floor"/>
    <child link="cross1"/>
    <origin xyz="0.295 -0.052 0.05" rpy="0 0.34177554754 -2.61756512763"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.45" upper="0.45" effort="0" velocity="0"/>
  </joint>
  <link name="cross1"/>

  <joint name="swing1" type="revolute">
    <parent link="cross1"/>
    <child link="cylinder1"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.45" upper="0.45" effort="0" velocity="0"/>
  </joint>
  <link name="cylinder1">
    <inertial>
      <origin xyz="0 0 0.18"/>
      <mass value="1.0"/>
      <inertia ixx="0.0109" iyy="0.0109" izz="0.000242" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.18"/>
      <geometry><cylinder radius="0.022" length="0.36"/></geometry>
      <material name="frame"/>
    </visual>
  </link>

  <joint name="leg1" type="prismatic">
    <parent link="cylinder1"/>
    <child link="piston1"/>
    <axis xyz="0 0 1"/>
    <limit lower="0.41" upper="0.67" effort="400" velocity="0.5"/>
  </joint>
  <link name="piston1">
    <inertial>
      <origin xyz="0 0 -0.175"/>
      <mass value="0.4"/>
      <inertia ixx="0.00409" iyy="0.00409" izz="2e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.175"/>
      <geometry><cylinder radius="0.01" length="0.35"/></geometry>
      <material name="rod"/>
    </visual>
  </link>

  <joint name="ball_x" type="continuous">
    <parent link="piston1"/>
    <child link="ball1"/>
    <axis xyz="1 0 0"/>
  </joint>
  <link name="ball1"/>

  <joint name="ball_y" type="continuous">
    <parent link="ball1"/>
    <child link="ball2"/>
    <axis xyz="0 1 0"/>
  </joint>
  <link name="ball2"/>

  <joint name="ball_z" type="continuous">
    <parent link="ball2"/>
    <child link="socket1"/>
    <origin xyz="0 0 0" rpy="-0.176155031274 0.294420783444 2.59137805714"/>
    <axis xyz="0 0 1"/>
  </joint>
  <link name="socket1"/>

  <joint name="platform_mount" type="fixed">
    <parent link="socket1"/>
    <child link="platform"/>
    <origin xyz="-0.141 0.141 0"/>
  </joint>
  <link name="platform">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="4"/>
      <inertia ixx="0.0485" iyy="0.0485" izz="0.0968" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0"/>
      <geometry><cylinder radius="0.22" length="0.02"/></geometry>
      <material name="frame"/>
    </visual>
  </link>

  <joint name="socket2_mount" type="fixed">
    <parent link="platform"/>
    <child link="socket2"/>
    <origin xyz="0.141 0.141 0"/>
  </joint>
  <link name="socket2"/>

  <joint name="socket3_mount" type="fixed">
    <parent link="platform"/>
    <child link="socket3"/>
    <origin xyz="0.052 0.193 0"/>
  </joint>
  <link name="socket3"/>

  <joint name="socket4_mount" type="fixed">
    <parent link="platform"/>
    <child link="socket4"/>
    <origin xyz="-0.193 0.052 0"/>
  </joint>
  <link name="socket4"/>

  <joint name="socket5_mount" type="fixed">
    <parent link="platform"/>
    <child link="socket5"/>
    <origin xyz="-0.193 -0.052 0"/>
  </joint>
  <link name="socket5"/>

  <joint name="socket6_mount" type="fixed">
    <parent link="platform"/>
    <child link="socket6"/>
    <origin xyz="0.052 -0.193 0"/>
  </joint>
  <link name="socket6"/>

  <joint name="tilt2" type="revolute">
    <parent link="floor"/>
    <child link="cross2"/>
    <origin xyz="0.295 0.052 0.05" rpy="0 0.34177554754 2.61756512763"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.45" upper="0.45" effort="0" velocity="0"/>
  </joint>
  <link name="cross2"/>

  <joint name="swing2" type="revolute">
    <parent link="cross2"/>
    <child link="cylinder2"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.45" upper="0.45" effort="0" velocity="0"/>
  </joint>
  <link name="cylinder2">
    <inertial>
      <origin xyz="0 0 0.18"/>
      <mass value="1.0"/>
      <inertia ixx="0.0109" iyy="0.0109" izz="0.000242" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.18"/>
      <geometry><cylinder radius="0.022" length="0.36"/></geometry>
      <material name="frame"/>
    </visual>
  </link>

  <joint name="leg2" type="prismatic">
    <parent link="cylinder2"/>
    <child link="piston2"/>
    <axis xyz="0 0 1"/>
    <limit lower="0.41" upper="0.67" effort="400" velocity="0.5"/>
  </joint>
  <link name="piston2">
    <inertial>
      <origin xyz="0 0 -0.175"/>
      <mass value="0.4"/>
      <inertia ixx="0.00409" iyy="0.00409" izz="2e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.175"/>
      <geometry><cylinder radius="0.01" length="0.35"/></geometry>
      <material name="rod"/>
    </visual>
  </link>

  <joint name="tilt3" type="revolute">
    <parent link="floor"/>
    <child link="cross3"/>
    <origin xyz="-0.103 0.282 0.05" rpy="0 0.343313052792 -0.521227998817"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.45" upper="0.45" effort="0" velocity="0"/>
  </joint>
  <link name="cross3"/>

  <joint name="swing3" type="revolute">
    <parent link="cross3"/>
    <child link="cylinder3"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.45" upper="0.45" effort="0" velocity="0"/>
  </joint>
  <link name="cylinder3">
    <inertial>
      <origin xyz="0 0 0.18"/>
      <mass value="1.0"/>
      <inertia ixx="0.0109" iyy="0.0109" izz="0.000242" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.18"/>
      <geometry><cylinder radius="0.022" length="0.36"/></geometry>
      <material name="frame"/>
    </visual>
  </link>

  <joint name="leg3" type="prismatic">
    <parent link="cylinder3"/>
    <child link="piston3"/>
    <axis xyz="0 0 1"/>
    <limit lower="0.41" upper="0.67" effort="400" velocity="0.5"/>
  </joint>
  <link name="piston3">
    <inertial>
      <origin xyz="0 0 -0.175"/>
      <mass value="0.4"/>
      <inertia ixx="0.00409" iyy="0.00409" izz="2e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.175"/>
      <geometry><cylinder radius="0.01" length="0.35"/></geometry>
      <material name="rod"/>
    </visual>
  </link>

  <joint name="tilt4" type="revolute">
    <parent link="floor"/>
    <child link="cross4"/>
    <origin xyz="-0.193 0.23 0.05" rpy="0 0.34200999907 -1.5707963268"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.45" upper="0.45" effort="0" velocity="0"/>
  </joint>
  <link name="cross4"/>

  <joint name="swing4" type="revolute">
    <parent link="cross4"/>
    <child link="cylinder4"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.45" upper="0.45" effort="0" velocity="0"/>
  </joint>
  <link name="cylinder4">
    <inertial>
      <origin xyz="0 0 0.18"/>
      <mass value="1.0"/>
      <inertia ixx="0.0109" iyy="0.0109" izz="0.000242" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.18"/>
      <geometry><cylinder radius="0.022" length="0.36"/></geometry>
      <material name="frame"/>
    </visual>
  </link>

  <joint name="leg4" type="prismatic">
    <parent link="cylinder4"/>
    <child link="piston4"/>
    <axis xyz="0 0 1"/>
    <limit lower="0.41" upper="0.67" effort="400" velocity="0.5"/>
  </joint>
  <link name="piston4">
    <inertial>
      <origin xyz="0 0 -0.175"/>
      <mass value="0.4"/>
      <inertia ixx="0.00409" iyy="0.00409" izz="2e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.175"/>
      <geometry><cylinder radius="0.01" length="0.35"/></geometry>
      <material name="rod"/>
    </visual>
  </link>

  <joint name="tilt5" type="revolute">
    <parent link="floor"/>
    <child link="cross5"/>
    <origin xyz="-0.193 -0.23 0.05" rpy="0 0.34200999907 1.5707963268"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.45" upper="0.45" effort="0" velocity="0"/>
  </joint>
  <link name="cross5"/>

  <joint name="swing5" type="revolute">
    <parent link="cross5"/>
    <child link="cylinder5"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.45" upper="0.45" effort="0" velocity="0"/>
  </joint>
  <link name="cylinder5">
    <inertial>
      <origin xyz="0 0 0.18"/>
      <mass value="1.0"/>
      <inertia ixx="0.0109" iyy="0.0109" izz="0.000242" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.18"/>
      <geometry><cylinder radius="0.022" length="0.36"/></geometry>
      <material name="frame"/>
    </visual>
  </link>

  <joint name="leg5" type="prismatic">
    <parent link="cylinder5"/>
    <child link="piston5"/>
    <axis xyz="0 0 1"/>
    <limit lower="0.41" upper="0.67" effort="400" velocity="0.5"/>
  </joint>
  <link name="piston5">
    <inertial>
      <origin xyz="0 0 -0.175"/>
      <mass value="0.4"/>
      <inertia ixx="0.00409" iyy="0.00409" izz="2e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.175"/>
      <geometry><cylinder radius="0.01" length="0.35"/></geometry>
      <material name="rod"/>
    </visual>
  </link>

  <joint name="tilt6" type="revolute">
    <parent link="floor"/>
    <child link="cross6"/>
    <origin xyz="-0.103 -0.282 0.05" rpy="0 0.343313052792 0.521227998817"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.45" upper="0.45" effort="0" velocity="0"/>
  </joint>
  <link name="cross6"/>

  <joint name="swing6" type="revolute">
    <parent link="cross6"/>
    <child link="cylinder6"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.45" upper="0.45" effort="0" velocity="0"/>
  </joint>
  <link name="cylinder6">
    <inertial>
      <origin xyz="0 0 0.18"/>
      <mass value="1.0"/>
      <inertia ixx="0.0109" iyy="0.0109" izz="0.000242" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.18"/>
      <geometry><cylinder radius="0.022" length="0.36"/></geometry>
      <material name="frame"/>
    </visual>
  </link>

  <joint name="leg6" type="prismatic">
    <parent link="cylinder6"/>
    <child link="piston6"/>
    <axis xyz="0 0 1"/>
    <limit lower="0.41" upper="0.67" effort="400" velocity="0.5"/>
  </joint>
  <link name="piston6">
    <inertial>
      <origin xyz="0 0 -0.175"/>
      <mass value="0.4"/>
      <inertia ixx="0.00409" iyy="0.00409" izz="2e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.175"/>
      <geometry><cylinder radius="0.01" length="0.35"/></geometry>
      <material name="rod"/>
    </visual>
  </link>
</robot>
