<?xml version="1.0"?>
<!--
  Enactic OpenArm 2.0, both arms, with pinch grippers. It does not fit 1.0, whose joints 6 and 7
  turn about the other's axis. `base` is the foot of the maker's stand, and every link frame is
  parallel to it at q = 0. link7 includes the hand and two closed fingers. The position limits are
  the mechanical stops; effort and velocity are the drives' peak torque and no-load speed.
  The maker names no grasp point: each `tool` is 10 mm short of the closed fingertips, z out.

  Figures: enactic/openarm_description, v2.urdf at 466af78. Fingertips: the meshes in
  enactic/openarm_mujoco 2.3.0. Both are Apache-2.0.
  The visuals are a sketch. robot.toml has the shapes that are kept apart.
-->
<robot name="openarm2_bimanual">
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

  <joint name="left_mount" type="fixed">
    <parent link="base"/>
    <child link="left_link0"/>
    <origin xyz="0 0.03 0.697" rpy="0 0 0"/>
  </joint>
  <link name="left_link0">
    <inertial>
      <origin xyz="0.002531237 0.02581855 2.706583e-05"/>
      <mass value="1.143228"/>
      <inertia ixx="0.001136078" iyy="0.001599352" izz="0.000750542"
               ixy="-3.81488e-07" ixz="1.091612e-08" iyz="-2.752142e-08"/>
    </inertial>
    <visual>
      <origin xyz="0 0.03125 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.049" length="0.0625"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="left_joint1" type="revolute">
    <parent link="left_link0"/>
    <child link="left_link1"/>
    <origin xyz="0 0.0625 0" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-3.4907" upper="1.3963" effort="40" velocity="16.755"/>
  </joint>
  <link name="left_link1">
    <inertial>
      <origin xyz="0.0009003504 0.04446597 2.88441e-05"/>
      <mass value="1.141668"/>
      <inertia ixx="0.001094321" iyy="0.0007591997" izz="0.0006706592"
               ixy="-9.416287e-06" ixz="4.534222e-08" iyz="-6.667557e-08"/>
    </inertial>
    <visual>
      <origin xyz="0 0.03 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.036" length="0.06"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="left_joint2" type="revolute">
    <parent link="left_link1"/>
    <child link="left_link2"/>
    <origin xyz="0 0.06 0" rpy="0 0 0"/>
    <axis xyz="-1 0 0"/>
    <limit lower="-3.3161" upper="0.17453" effort="40" velocity="16.755"/>
  </joint>
  <link name="left_link2">
    <inertial>
      <origin xyz="-0.02471849 -7.605784e-08 -0.03126431"/>
      <mass value="0.2775093"/>
      <inertia ixx="0.0001535888" iyy="0.0001130622" izz="8.229994e-05"
               ixy="2.944226e-10" ixz="5.210561e-06" iyz="-3.758169e-10"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.049" length="0.07"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0 -0.0331" rpy="0 0 0"/>
      <geometry><cylinder radius="0.032" length="0.0662"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="left_joint3" type="revolute">
    <parent link="left_link2"/>
    <child link="left_link3"/>
    <origin xyz="0 0 -0.06625" rpy="0 0 0"/>
    <axis xyz="0 0 -1"/>
    <limit lower="-1.5708" upper="1.5708" effort="27" velocity="5.4454"/>
  </joint>
  <link name="left_link3">
    <inertial>
      <origin xyz="-0.003008618 -0.0005148133 -0.1093682"/>
      <mass value="1.073863"/>
      <inertia ixx="0.001289396" iyy="0.00114019" izz="0.0005597655"
               ixy="-2.29951e-07" ixz="-6.761619e-05" iyz="-1.062608e-05"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.0769" rpy="0 0 0"/>
      <geometry><cylinder radius="0.03" length="0.1538"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="left_joint4" type="revolute">
    <parent link="left_link3"/>
    <child link="left_link4"/>
    <origin xyz="0 0 -0.15375" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit lower="0" upper="2.4435" effort="27" velocity="5.4454"/>
  </joint>
  <link name="left_link4">
    <inertial>
      <origin xyz="-0.003103262 -0.00136539 -0.05746014"/>
      <mass value="0.6348535"/>
      <inertia ixx="0.0004690036" iyy="0.0004339263" izz="0.0002452114"
               ixy="5.636269e-06" ixz="-1.77878e-06" iyz="3.417578e-06"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.03" length="0.07"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0 -0.0478" rpy="0 0 0"/>
      <geometry><cylinder radius="0.028" length="0.0955"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="left_joint5" type="revolute">
    <parent link="left_link4"/>
    <child link="left_link5"/>
    <origin xyz="0 0 -0.0955" rpy="0 0 0"/>
    <axis xyz="0 0 -1"/>
    <limit lower="-1.5708" upper="1.5708" effort="7" velocity="20.944"/>
  </joint>
  <link name="left_link5">
    <inertial>
      <origin xyz="-0.0007371886 0.0004124065 -0.04709383"/>
      <mass value="0.6156588"/>
      <inertia ixx="0.0002796534" iyy="0.0003345996" izz="0.0001766625"
               ixy="-3.317453e-06" ixz="7.680973e-07" iyz="1.499344e-07"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.0602" rpy="0 0 0"/>
      <geometry><cylinder radius="0.026" length="0.1205"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="left_joint6" type="revolute">
    <parent link="left_link5"/>
    <child link="left_link6"/>
    <origin xyz="0 0 -0.1205" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-0.7854" upper="0.7854" effort="7" velocity="20.944"/>
  </joint>
  <link name="left_link6">
    <inertial>
      <origin xyz="2.274384e-05 -0.000686496 5.440005e-05"/>
      <mass value="0.4752028"/>
      <inertia ixx="0.0001792759" iyy="0.0001362475" izz="0.0001353407"
               ixy="-6.584393e-08" ixz="-3.371012e-08" iyz="-3.322536e-08"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.028" length="0.06"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="left_joint7" type="revolute">
    <parent link="left_link6"/>
    <child link="left_link7"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-1.5708" upper="1.5708" effort="7" velocity="20.944"/>
  </joint>
  <link name="left_link7">
    <inertial>
      <origin xyz="0.005095035 -0.006061512 -0.07000141"/>
      <mass value="0.768019"/>
      <inertia ixx="0.0005850831" iyy="0.0005471626" izz="0.0004318718"
               ixy="3.104593e-05" ixz="-0.0001406828" iyz="4.981884e-05"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.02" rpy="0 0 0"/>
      <geometry><cylinder radius="0.02" length="0.04"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0 0 -0.07" rpy="0 0 0"/>
      <geometry><box size="0.07 0.09 0.06"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="left_tool_joint" type="fixed">
    <parent link="left_link7"/>
    <child link="left_tool"/>
    <origin xyz="-0.00143 0 -0.16" rpy="3.14159265359 0 0"/>
  </joint>
  <link name="left_tool">
    <visual>
      <origin xyz="0 -0.012 -0.03" rpy="0 0 0"/>
      <geometry><box size="0.05 0.016 0.08"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0.012 -0.03" rpy="0 0 0"/>
      <geometry><box size="0.05 0.016 0.08"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="right_mount" type="fixed">
    <parent link="base"/>
    <child link="right_link0"/>
    <origin xyz="0 -0.03 0.697" rpy="0 0 0"/>
  </joint>
  <link name="right_link0">
    <inertial>
      <origin xyz="0.002531237 -0.02581855 2.706583e-05"/>
      <mass value="1.143228"/>
      <inertia ixx="0.001136078" iyy="0.001599352" izz="0.000750542"
               ixy="3.81488e-07" ixz="1.091612e-08" iyz="2.752142e-08"/>
    </inertial>
    <visual>
      <origin xyz="0 -0.03125 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.049" length="0.0625"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="right_joint1" type="revolute">
    <parent link="right_link0"/>
    <child link="right_link1"/>
    <origin xyz="0 -0.0625 0" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-1.3963" upper="3.4907" effort="40" velocity="16.755"/>
  </joint>
  <link name="right_link1">
    <inertial>
      <origin xyz="0.0009003504 -0.04446597 2.88441e-05"/>
      <mass value="1.141668"/>
      <inertia ixx="0.001094321" iyy="0.0007591997" izz="0.0006706592"
               ixy="9.416287e-06" ixz="4.534222e-08" iyz="6.667557e-08"/>
    </inertial>
    <visual>
      <origin xyz="0 -0.03 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.036" length="0.06"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="right_joint2" type="revolute">
    <parent link="right_link1"/>
    <child link="right_link2"/>
    <origin xyz="0 -0.06 0" rpy="0 0 0"/>
    <axis xyz="-1 0 0"/>
    <limit lower="-0.17453" upper="3.3161" effort="40" velocity="16.755"/>
  </joint>
  <link name="right_link2">
    <inertial>
      <origin xyz="-0.02471849 7.605784e-08 -0.03126431"/>
      <mass value="0.2775093"/>
      <inertia ixx="0.0001535888" iyy="0.0001130622" izz="8.229994e-05"
               ixy="-2.944226e-10" ixz="5.210561e-06" iyz="3.758169e-10"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.049" length="0.07"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0 -0.0331" rpy="0 0 0"/>
      <geometry><cylinder radius="0.032" length="0.0662"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="right_joint3" type="revolute">
    <parent link="right_link2"/>
    <child link="right_link3"/>
    <origin xyz="0 0 -0.06625" rpy="0 0 0"/>
    <axis xyz="0 0 -1"/>
    <limit lower="-1.5708" upper="1.5708" effort="27" velocity="5.4454"/>
  </joint>
  <link name="right_link3">
    <inertial>
      <origin xyz="-0.003008618 -0.0005148133 -0.1093682"/>
      <mass value="1.073863"/>
      <inertia ixx="0.001289396" iyy="0.00114019" izz="0.0005597655"
               ixy="-2.29951e-07" ixz="-6.761619e-05" iyz="-1.062608e-05"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.0769" rpy="0 0 0"/>
      <geometry><cylinder radius="0.03" length="0.1538"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="right_joint4" type="revolute">
    <parent link="right_link3"/>
    <child link="right_link4"/>
    <origin xyz="0 0 -0.15375" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit lower="0" upper="2.4435" effort="27" velocity="5.4454"/>
  </joint>
  <link name="right_link4">
    <inertial>
      <origin xyz="-0.003103262 -0.00136539 -0.05746014"/>
      <mass value="0.6348535"/>
      <inertia ixx="0.0004690036" iyy="0.0004339263" izz="0.0002452114"
               ixy="5.636269e-06" ixz="-1.77878e-06" iyz="3.417578e-06"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.03" length="0.07"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0 -0.0478" rpy="0 0 0"/>
      <geometry><cylinder radius="0.028" length="0.0955"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="right_joint5" type="revolute">
    <parent link="right_link4"/>
    <child link="right_link5"/>
    <origin xyz="0 0 -0.0955" rpy="0 0 0"/>
    <axis xyz="0 0 -1"/>
    <limit lower="-1.5708" upper="1.5708" effort="7" velocity="20.944"/>
  </joint>
  <link name="right_link5">
    <inertial>
      <origin xyz="-0.0007371886 -0.0004124065 -0.04709383"/>
      <mass value="0.6156588"/>
      <inertia ixx="0.0002796534" iyy="0.0003345996" izz="0.0001766625"
               ixy="3.317453e-06" ixz="7.680973e-07" iyz="-1.499344e-07"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.0602" rpy="0 0 0"/>
      <geometry><cylinder radius="0.026" length="0.1205"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="right_joint6" type="revolute">
    <parent link="right_link5"/>
    <child link="right_link6"/>
    <origin xyz="0 0 -0.1205" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.7854" upper="0.7854" effort="7" velocity="20.944"/>
  </joint>
  <link name="right_link6">
    <inertial>
      <origin xyz="2.274384e-05 0.000686496 5.440005e-05"/>
      <mass value="0.4752028"/>
      <inertia ixx="0.0001792759" iyy="0.0001362475" izz="0.0001353407"
               ixy="6.584393e-08" ixz="-3.371012e-08" iyz="3.322536e-08"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.028" length="0.06"/></geometry>
      <material name="drive"/>
    </visual>
  </link>

  <joint name="right_joint7" type="revolute">
    <parent link="right_link6"/>
    <child link="right_link7"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-1.5708" upper="1.5708" effort="7" velocity="20.944"/>
  </joint>
  <link name="right_link7">
    <inertial>
      <origin xyz="0.005095035 0.006061512 -0.07000141"/>
      <mass value="0.768019"/>
      <inertia ixx="0.0005850831" iyy="0.0005471626" izz="0.0004318718"
               ixy="-3.104593e-05" ixz="-0.0001406828" iyz="-4.981884e-05"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.02" rpy="0 0 0"/>
      <geometry><cylinder radius="0.02" length="0.04"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0 0 -0.07" rpy="0 0 0"/>
      <geometry><box size="0.07 0.09 0.06"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <joint name="right_tool_joint" type="fixed">
    <parent link="right_link7"/>
    <child link="right_tool"/>
    <origin xyz="-0.00143 0 -0.16" rpy="3.14159265359 0 0"/>
  </joint>
  <link name="right_tool">
    <visual>
      <origin xyz="0 -0.012 -0.03" rpy="0 0 0"/>
      <geometry><box size="0.05 0.016 0.08"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0 0.012 -0.03" rpy="0 0 0"/>
      <geometry><box size="0.05 0.016 0.08"/></geometry>
      <material name="drive"/>
    </visual>
  </link>
</robot>
