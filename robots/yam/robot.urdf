<?xml version="1.0"?>
<!--
  i2rt YAM (the standard model) with the linear_4310 gripper. `tool` is the grasp point, z out of
  the gripper. Every link frame is parallel to `base` at q = 0; angles and signs are the maker's.
  Effort and velocity are the drives' peak torque and no-load speed.

  Figures: i2rt-robotics/i2rt at 5d47b35 (MIT). Drive ratings: the manual in enactic/openarm
  (Apache-2.0).
  The visuals are a sketch. robot.toml has the shapes that are kept apart.
-->
<robot name="yam">
  <material name="shell"><color rgba="0.88 0.89 0.9 1"/></material>
  <material name="drive"><color rgba="0.2 0.22 0.25 1"/></material>

  <link name="base">
    <visual>
      <origin xyz="0 0 0.005" rpy="0 0 0"/>
      <geometry><box size="0.07 0.2 0.01"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.034" rpy="0 0 0"/>
      <geometry><cylinder radius="0.032" length="0.068"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="joint1" type="revolute">
    <parent link="base"/>
    <child link="link1"/>
    <origin xyz="0 0 0.068" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.61799" upper="3.14159" effort="27" velocity="5.445"/>
  </joint>
  <link name="link1">
    <inertial>
      <origin xyz="0.007278 0.001725 0.023364"/>
      <mass value="0.101218"/>
      <inertia ixx="0.000125996" iyy="4.766e-05" izz="0.000114689"
               ixy="-2.587e-06" ixz="-1.3427e-05" iyz="-4.628e-06"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.0075" rpy="0 0 0"/>
      <geometry><box size="0.038 0.08 0.015"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.02 0.002 0.0455" rpy="0 1.5708 1.5708"/>
      <geometry><cylinder radius="0.0175" length="0.086"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.0095 0 0.03025" rpy="0 0 0"/>
      <geometry><box size="0.019 0.08 0.0305"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="joint2" type="revolute">
    <parent link="link1"/>
    <child link="link2"/>
    <origin xyz="0.02 0.0339 0.0455" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="0" upper="3.66519" effort="27" velocity="5.445"/>
  </joint>
  <link name="link2">
    <inertial>
      <origin xyz="-0.129165 -0.033126 0.000134"/>
      <mass value="1.46908"/>
      <inertia ixx="0.000800089" iyy="0.014599" izz="0.0146686"
               ixy="-3.176e-06" ixz="3.82e-07" iyz="-1.1e-08"/>
    </inertial>
    <visual>
      <origin xyz="0 -0.033 0" rpy="0 1.5708 1.5708"/>
      <geometry><cylinder radius="0.031" length="0.066"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="-0.132 -0.0335 0" rpy="0 1.5708 3.1416"/>
      <geometry><cylinder radius="0.024" length="0.264"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="-0.264 -0.033 0" rpy="0 1.5708 1.5708"/>
      <geometry><cylinder radius="0.031" length="0.066"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="joint3" type="revolute">
    <parent link="link2"/>
    <child link="link3"/>
    <origin xyz="-0.264 -0.0688 0" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit lower="0" upper="3.14159" effort="27" velocity="5.445"/>
  </joint>
  <link name="link3">
    <inertial>
      <origin xyz="0.135083 0.034052 0.055605"/>
      <mass value="0.982553"/>
      <inertia ixx="0.000937611" iyy="0.00763097" izz="0.007589445"
               ixy="-1.1026e-05" ixz="-0.000640714" iyz="4.358e-06"/>
    </inertial>
    <visual>
      <origin xyz="0 0.0345 0" rpy="0 1.5708 1.5708"/>
      <geometry><cylinder radius="0.028" length="0.089"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.0125 0.0345 0.0425" rpy="0 0 0"/>
      <geometry><box size="0.035 0.089 0.085"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.13 0.0344 0.06" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.024" length="0.23"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.245 0.0345 0.06" rpy="0 1.5708 1.5708"/>
      <geometry><cylinder radius="0.028" length="0.065"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="joint4" type="revolute">
    <parent link="link3"/>
    <child link="link4"/>
    <origin xyz="0.245 0.0688 0.06" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-1.69297" upper="1.5708" effort="7" velocity="20.94"/>
  </joint>
  <link name="link4">
    <inertial>
      <origin xyz="0.057553 -0.032725 0.055096"/>
      <mass value="0.462165"/>
      <inertia ixx="0.000604494" iyy="0.000764023" izz="0.000473592"
               ixy="2.9259e-05" ixz="-0.000238801" iyz="3.008e-05"/>
    </inertial>
    <visual>
      <origin xyz="0 -0.033 0" rpy="0 1.5708 1.5708"/>
      <geometry><cylinder radius="0.0175" length="0.08"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.019 -0.034 0" rpy="0 0 0"/>
      <geometry><box size="0.038 0.034 0.034"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.0345 -0.034 0.0385" rpy="0 0 0"/>
      <geometry><box size="0.007 0.034 0.043"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.074 -0.0339 0.0695" rpy="0 0 0"/>
      <geometry><cylinder radius="0.028" length="0.057"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0.056 -0.034 0.0505" rpy="0 0 0"/>
      <geometry><box size="0.036 0.034 0.019"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="joint5" type="revolute">
    <parent link="link4"/>
    <child link="link5"/>
    <origin xyz="0.074 -0.0339 0.0405" rpy="0 0 0"/>
    <axis xyz="0 0 -1"/>
    <limit lower="-1.5708" upper="1.5708" effort="7" velocity="20.94"/>
  </joint>
  <link name="link5">
    <inertial>
      <origin xyz="0.000826 3.5e-05 -0.037585"/>
      <mass value="0.403307"/>
      <inertia ixx="0.000181053" iyy="0.000219791" izz="0.000184284"
               ixy="-3.5e-07" ixz="1.2917e-05" iyz="2.1e-07"/>
    </inertial>
    <visual>
      <origin xyz="-0.007 0 -0.006" rpy="0 0 0"/>
      <geometry><box size="0.052 0.034 0.012"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0.006 0 -0.0405" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.028" length="0.058"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="joint6" type="revolute">
    <parent link="link5"/>
    <child link="link6"/>
    <origin xyz="0.0356 0 -0.0405" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-2.0944" upper="2.0944" effort="7" velocity="20.94"/>
  </joint>
  <link name="link6">
    <inertial>
      <origin xyz="0.039412 -0.000199 2.9e-05"/>
      <mass value="0.692533"/>
      <inertia ixx="0.000477987" iyy="0.000717571" izz="0.000793559"
               ixy="-6.234e-06" ixz="9.9e-07" iyz="2.5238e-05"/>
    </inertial>
    <visual>
      <origin xyz="0.023 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.0285" length="0.046"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="tool_joint" type="fixed">
    <parent link="link6"/>
    <child link="tool"/>
    <origin xyz="0.1347 0 0" rpy="0 1.570796326795 0"/>
  </joint>
  <link name="tool">
    <visual>
      <origin xyz="0 -0.015 -0.025" rpy="0 0 0"/>
      <geometry><box size="0.02 0.01 0.07"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0.015 -0.025" rpy="0 0 0"/>
      <geometry><box size="0.02 0.01 0.07"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0 -0.0745" rpy="0 0 0"/>
      <geometry><box size="0.064 0.102 0.029"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
</robot>
