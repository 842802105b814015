<?xml version="1.0"?>
<!--
  Franka Emika Panda with the Franka Hand. `tool` lies between the fingertips, z out of the hand.
  link7 includes the hand and two closed fingers. The link figures are an identified set that fits
  the arm as a whole, so single entries are not measurements of a part.

  Link figures: Gaz, Cognetti, Oliva, Robuffo Giordano and De Luca, IEEE RA-L 4(4), 2019.
  Geometry, limits and hand: frankaemika/franka_ros at c11f000 (Apache-2.0).
  The visuals are a sketch. robot.toml has the shapes that are kept apart.
-->
<robot name="panda">
  <material name="shell"><color rgba="0.88 0.89 0.9 1"/></material>
  <material name="drive"><color rgba="0.2 0.22 0.25 1"/></material>

  <link name="base">
    <visual>
      <origin xyz="-0.0525 0 0.006" rpy="0 0 0"/>
      <geometry><box size="0.195 0.13 0.012"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.07" rpy="0 0 0"/>
      <geometry><cylinder radius="0.055" length="0.14"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="joint1" type="revolute">
    <parent link="base"/>
    <child link="link1"/>
    <origin xyz="0 0 0.333" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.8973" upper="2.8973" effort="87" velocity="2.175"/>
  </joint>
  <link name="link1">
    <inertial>
      <origin xyz="0.003875 0.002081 -0.04762"/>
      <mass value="4.970684"/>
      <inertia ixx="0.70337" iyy="0.70661" izz="0.009117"
               ixy="-0.000139" ixz="0.006772" iyz="0.019169"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.161" rpy="0 0 0"/>
      <geometry><cylinder radius="0.05" length="0.062"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0 -0.0325 -0.07" rpy="0 0.3743 -1.5708"/>
      <geometry><cylinder radius="0.045" length="0.1504"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0 -0.05 0" rpy="0 1.5708 1.5708"/>
      <geometry><cylinder radius="0.05" length="0.1"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="joint2" type="revolute">
    <parent link="link1"/>
    <child link="link2"/>
    <origin xyz="0 0 0" rpy="-1.570796326795 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-1.7628" upper="1.7628" effort="87" velocity="2.175"/>
  </joint>
  <link name="link2">
    <inertial>
      <origin xyz="-0.003141 -0.02872 0.003495"/>
      <mass value="0.646926"/>
      <inertia ixx="0.007962" iyy="0.02811" izz="0.025995"
               ixy="-0.003925" ixz="0.010254" iyz="0.000704"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.05" rpy="0 0 0"/>
      <geometry><cylinder radius="0.05" length="0.1"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 -0.07 0.0325" rpy="0 1.9451 -1.5708"/>
      <geometry><cylinder radius="0.045" length="0.1504"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0 -0.162 0" rpy="0 1.5708 -1.5708"/>
      <geometry><cylinder radius="0.05" length="0.064"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="joint3" type="revolute">
    <parent link="link2"/>
    <child link="link3"/>
    <origin xyz="0 -0.316 0" rpy="1.570796326795 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.8973" upper="2.8973" effort="87" velocity="2.175"/>
  </joint>
  <link name="link3">
    <inertial>
      <origin xyz="0.027518 0.039252 -0.066502"/>
      <mass value="3.228604"/>
      <inertia ixx="0.037242" iyy="0.036155" izz="0.01083"
               ixy="-0.004761" ixz="-0.011396" iyz="-0.012805"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.098" rpy="0 0 0"/>
      <geometry><cylinder radius="0.05" length="0.046"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.04125 0.03 -0.036" rpy="0 0.9296 0.5449"/>
      <geometry><cylinder radius="0.045" length="0.1204"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.0825 0.0425 0" rpy="0 1.5708 1.5708"/>
      <geometry><cylinder radius="0.05" length="0.085"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="joint4" type="revolute">
    <parent link="link3"/>
    <child link="link4"/>
    <origin xyz="0.0825 0 0" rpy="1.570796326795 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.0718" upper="-0.0698" effort="87" velocity="2.175"/>
  </joint>
  <link name="link4">
    <inertial>
      <origin xyz="-0.05317 0.104419 0.027454"/>
      <mass value="3.587895"/>
      <inertia ixx="0.025853" iyy="0.019552" izz="0.028323"
               ixy="0.007796" ixz="-0.001332" iyz="0.008641"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.0425" rpy="0 0 0"/>
      <geometry><cylinder radius="0.05" length="0.085"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="-0.04125 0.0375 0.03" rpy="0 1.9924 2.4038"/>
      <geometry><cylinder radius="0.045" length="0.1222"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="-0.0825 0.0995 0" rpy="0 1.5708 1.5708"/>
      <geometry><cylinder radius="0.05" length="0.049"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="joint5" type="revolute">
    <parent link="link4"/>
    <child link="link5"/>
    <origin xyz="-0.0825 0.384 0" rpy="-1.570796326795 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.8973" upper="2.8973" effort="12" velocity="2.61"/>
  </joint>
  <link name="link5">
    <inertial>
      <origin xyz="-0.011953 0.041065 -0.038437"/>
      <mass value="1.225946"/>
      <inertia ixx="0.035549" iyy="0.029474" izz="0.008627"
               ixy="-0.002117" ixz="-0.004037" iyz="0.000229"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.225" rpy="0 0 0"/>
      <geometry><cylinder radius="0.05" length="0.07"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0 0.0425 -0.1" rpy="0 0.3142 1.5708"/>
      <geometry><cylinder radius="0.038" length="0.2103"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0 0.0675 0" rpy="0 1.5708 1.5708"/>
      <geometry><cylinder radius="0.045" length="0.075"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="joint6" type="revolute">
    <parent link="link5"/>
    <child link="link6"/>
    <origin xyz="0 0 0" rpy="1.570796326795 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.0175" upper="3.7525" effort="12" velocity="2.61"/>
  </joint>
  <link name="link6">
    <inertial>
      <origin xyz="0.060149 -0.014117 -0.010517"/>
      <mass value="1.666555"/>
      <inertia ixx="0.001964" iyy="0.004354" izz="0.005433"
               ixy="0.000109" ixz="-0.001158" iyz="0.000341"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.009" rpy="0 0 0"/>
      <geometry><cylinder radius="0.044" length="0.042"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0.044 0 0.01" rpy="0 1.6162 0"/>
      <geometry><cylinder radius="0.036" length="0.0881"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.088 0.005 0" rpy="0 1.5708 1.5708"/>
      <geometry><cylinder radius="0.042" length="0.11"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="joint7" type="revolute">
    <parent link="link6"/>
    <child link="link7"/>
    <origin xyz="0.088 0 0" rpy="1.570796326795 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.8973" upper="2.8973" effort="12" velocity="2.61"/>
  </joint>
  <link name="link7">
    <inertial>
      <origin xyz="0.001720874 0.001360354 0.1004853"/>
      <mass value="1.495522"/>
      <inertia ixx="0.01652985" iyy="0.01410725" izz="0.006676956"
               ixy="0.0003948923" ixz="-0.0007066957" iyz="-0.001051105"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.0795" rpy="0 0 0"/>
      <geometry><cylinder radius="0.04" length="0.055"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="tool_joint" type="fixed">
    <parent link="link7"/>
    <child link="tool"/>
    <origin xyz="0 0 0.2104" rpy="0 0 -0.785398163397"/>
  </joint>
  <link name="tool">
    <visual>
      <origin xyz="0 -0.015 -0.0175" rpy="0 0 0"/>
      <geometry><box size="0.02 0.01 0.055"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0.015 -0.0175" rpy="0 0 0"/>
      <geometry><box size="0.02 0.01 0.055"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0 -0.075" rpy="0 0 0"/>
      <geometry><box size="0.036 0.19 0.06"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
</robot>
