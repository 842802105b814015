<robot name="arm">
  <link name="base">
    <inertial><mass value="2"/><inertia ixx="0.002" iyy="0.002" izz="0.001" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0.05" rpy="0 0 1.287"/><geometry><box size="0.2 0.1 0.1"/></geometry></collision>
  </link>
  <joint name="turn" type="revolute">
    <parent link="base"/><child link="turret"/><origin xyz="0 0 0.1"/>
    <axis xyz="0 0 1"/><limit lower="-3" upper="3" effort="40" velocity="2"/>
  </joint>
  <link name="turret">
    <inertial><mass value="1"/><inertia ixx="0.002" iyy="0.002" izz="0.001" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0.05" rpy="0 0 0"/><geometry><sphere radius="0.05"/></geometry></collision>
  </link>
  <joint name="lift" type="revolute">
    <parent link="turret"/><child link="upper"/><origin xyz="0 0 0.1"/>
    <axis xyz="0 1 0"/><limit lower="-1.2" upper="1.2" effort="40" velocity="2"/>
  </joint>
  <link name="upper">
    <inertial><mass value="0.8"/><inertia ixx="0.002" iyy="0.002" izz="0.001" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0.15" rpy="0 0 0"/><geometry><cylinder radius="0.03" length="0.3"/></geometry></collision>
  </link>
  <joint name="bend" type="revolute">
    <parent link="upper"/><child link="fore"/><origin xyz="0 0 0.3"/>
    <axis xyz="0 1 0"/><limit lower="-2.9" upper="2.9" effort="40" velocity="2"/>
  </joint>
  <link name="fore">
    <inertial><mass value="0.5"/><inertia ixx="0.002" iyy="0.002" izz="0.001" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0.15" rpy="0 0 0"/><geometry><cylinder radius="0.02" length="0.3"/></geometry></collision>
  </link>
  <joint name="mount" type="fixed">
    <parent link="fore"/><child link="hand"/><origin xyz="0 0 0.3"/>
  </joint>
  <link name="hand"/>
  <joint name="finger_a" type="prismatic">
    <parent link="hand"/><child link="jaw_a"/><origin xyz="0 0 0"/>
    <axis xyz="0 1 0"/><limit lower="0" upper="0.03" effort="40" velocity="2"/>
  </joint>
  <link name="jaw_a">
    <inertial><mass value="0.02"/><inertia ixx="0.002" iyy="0.002" izz="0.001" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0.005 0.02" rpy="0 0 0"/><geometry><box size="0.02 0.01 0.04"/></geometry></collision>
  </link>
  <joint name="finger_b" type="prismatic">
    <parent link="hand"/><child link="jaw_b"/><origin xyz="0 0 0"/>
    <axis xyz="0 1 0"/><limit lower="-0.03" upper="0" effort="40" velocity="2"/><mimic joint="finger_a" multiplier="-1"/>
  </joint>
  <link name="jaw_b">
    <inertial><mass value="0.02"/><inertia ixx="0.002" iyy="0.002" izz="0.001" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 -0.005 0.02" rpy="0 0 0"/><geometry><box size="0.02 0.01 0.04"/></geometry></collision>
  </link>
</robot>
